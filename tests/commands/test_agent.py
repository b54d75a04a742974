import pytest

from sparkx.agents.settings import load_agent
from sparkx.core.errors import Forbidden, InvalidInput, NotFound


@pytest.fixture
async def product(new_product):
    product = await new_product(worker=False)
    for name, kind in [("large", "chat"), ("tiny", "chat"), ("eyes", "vision")]:
        await product.run(f"model add {name} --kind {kind} --base-url http://127.0.0.1:1/v1 --model m --no-check")
    return product


async def models_of(product):
    agent = await load_agent(product.db, "default")
    return agent.model, agent.small_model


async def test_models_are_named_on_the_line_and_cleared_in_the_form(product):
    await product.run("agent set default model=large small_model=tiny", door="shell")
    assert (await product.run("agent")).data == {
        "agents": [{"name": "default", "model": "large", "small_model": "tiny"}]
    }
    form = await product.run("agent set default")
    assert [choice.value for choice in form.fields[0].choices] == ["", "large", "tiny"]
    await product.run(form.line, values={"model": "", "small_model": "tiny"})
    assert await models_of(product) == (None, "tiny")
    await product.run("agent set default small_model=none")
    assert await models_of(product) == (None, None)


async def test_deleting_a_model_warns_of_its_agents_and_frees_them(product):
    await product.run("agent set default model=large small_model=tiny")
    question = await product.run("model delete large")
    assert "default" in question.text.en
    await product.run(question.line)
    assert await models_of(product) == (None, "tiny")


async def test_only_an_admin_names_models_and_only_chat_models(product):
    await product.run("user create mia")
    with pytest.raises(Forbidden):
        await product.run("agent set default model=large", user="mia")
    with pytest.raises(InvalidInput, match="Did you mean “large”"):
        await product.run("agent set default model=lagre")
    with pytest.raises(InvalidInput, match="no chat model named “eyes”"):
        await product.run("agent set default model=large small_model=eyes")
    with pytest.raises(NotFound):
        await product.run("agent set nobody model=large")
    assert (await product.run("agent show default", user="mia")).data["settings"]["model"] is None
