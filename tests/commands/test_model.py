import pytest

from sparkx.core.errors import ModelFailure


async def test_a_model_added_in_the_form_writes_the_next_answer_and_its_key_is_stored_nowhere_plainly(
    product, chat_server
):
    await product.add("hr", {"leave.md": "Staff get ten days of leave."})
    form = await product.run("/model add")
    assert [field.name for field in form.fields if field.kind == "secret"] == ["key"]
    chat_server.reply("OK")
    values = {"name": "m", "base_url": chat_server.base_url, "model": chat_server.model, "key": chat_server.api_key}
    await product.run(form.line, values=values)

    chat_server.reply("Ten days [1].")
    assert (await product.ask("How much leave?")).text == "Ten days [1]."
    stored = await product.db.column("SELECT m::text FROM models m UNION ALL SELECT a::text FROM audit_log a")
    assert chat_server.api_key not in str(stored) + str(await product.run("model"))

    await product.run("model delete m --yes")
    assert (await product.ask("How much leave?")).usage.model_calls == 0


async def test_a_wrong_key_gives_one_line_and_saves_nothing(product, chat_server):
    with pytest.raises(ModelFailure, match="key") as failure:
        await product.run(
            f"model add m --base-url {chat_server.base_url} --model {chat_server.model}", values={"key": "no"}
        )
    assert "\n" not in str(failure.value)
    assert (await product.run("model list")).data == {"models": []}
