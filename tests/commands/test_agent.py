import pytest

from sparkx.agents.settings import AgentSettings, load_agent
from sparkx.commands.agent_labels import SETTINGS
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
    assert [choice.value for choice in next(f for f in form.fields if f.name == "model").choices] == [
        "",
        "large",
        "tiny",
    ]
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


def test_every_setting_has_a_label():
    assert set(SETTINGS) == set(AgentSettings.model_fields)


async def test_the_form_saves_what_was_changed_and_pins_no_default(product):
    await product.run("agent set default depth=80 mode=Keyword")
    form = await product.run("agent set default")
    entered = {field.name: field.value for field in form.fields} | {"top_k": "8", "depth": ""}
    await product.run(form.line, values=entered)
    assert await product.db.value("SELECT settings FROM agents WHERE NOT is_example") == {"top_k": 8, "mode": "keyword"}
    await product.run("agent set default top_k=none mode=none")
    assert await load_agent(product.db, "default") == AgentSettings()


@pytest.mark.parametrize("change", ["depth=0", "mode=fuzzy", "diversity=nan", "history_turns=many"])
async def test_a_bad_value_names_its_setting_and_changes_nothing(product, change):
    with pytest.raises(InvalidInput, match=change.partition("=")[0]):
        await product.run(f"agent set default top_k=9 {change}")
    assert await load_agent(product.db, "default") == AgentSettings()


async def test_rerank_is_off_until_the_button_adds_the_local_model(product):
    before = await product.run("agent show default")
    await product.run(f"{before.buttons[-1].line} --no-check")
    after = await product.run("agent show default")
    assert (before.data["reranks"], after.data["reranks"]) == (False, True)
    assert before.buttons[-1] not in after.buttons
