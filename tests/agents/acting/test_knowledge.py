"""The tools that read documents, under the asker's rights and the agent's knowledge."""

import pytest

pytestmark = pytest.mark.slow

PAY = "# Pay\n\nThe kiln master earns 4217 crowns a month."
LEAVE = "# Leave\n\nPotters get 12 days of leave."


@pytest.fixture
async def reading(product_with_model):
    await product_with_model.add("pay", {"pay.md": PAY, "pay.csv": "name,crowns\nkiln master,4217\n"})
    await product_with_model.add("hr", {"leave.md": LEAVE})
    await product_with_model.run("agent set default tools=knowledge,tables,files")
    await product_with_model.run("user create ann --role member")
    return product_with_model


async def test_what_a_tool_finds_is_numbered_cited_and_checked(reading, chat_server):
    chat_server.call(("knowledge_read", {"document": "leave"}), ("knowledge_read", {"document": "leave.md"}))
    chat_server.reply("Potters get 12 days of leave [1]. Potters get 99 days of leave [1].")
    await reading.run("agent set default evidence=strict")
    reply = await reading.ask("Zxqv?")
    assert all("[1] leave.md" in result for result in chat_server.results)
    assert ([each.document for each in reply.citations], len(reply.unsupported)) == (["leave.md"], 1)


@pytest.mark.parametrize("limit", ["agent", "user"])
async def test_b23_built_in_tools_read_no_more_than_the_chat(reading, chat_server, limit):
    await reading.run("agent set default kbs=hr" if limit == "agent" else "kb share hr --user ann --role reader")
    attempts = [("knowledge_search", {"query": "kiln master pay"}), ("knowledge_read", {"document": "pay/pay.md"})]
    attempts += [("tables_list", {}), ("tables_query", {"sql": "SELECT * FROM pay"})]
    chat_server.call(*attempts)
    chat_server.reply("I do not know.")
    await reading.ask("What does the kiln master earn?", "admin" if limit == "agent" else "ann")
    assert "4217" not in str(chat_server.requests)
    await reading.run("agent set default knowledge=all")
    chat_server.call(*attempts)
    chat_server.reply("4217 crowns.")
    await reading.ask("What does the kiln master earn?")
    assert all("4217" in result for result in chat_server.results), chat_server.results


async def test_a_run_that_has_read_a_document_ends_with_the_right_to_read_it(reading, chat_server):
    await reading.run("kb share pay --user ann --role reader")
    chat_server.call(("knowledge_read", {"document": "pay.md"}))
    chat_server.call(("files_write", {"path": "a.txt", "content": "a"}))
    waiting = await reading.ask("Zxqv?", "ann")
    assert "4217" in waiting.steps[0].result
    await reading.run("kb unshare pay --user ann")
    assert "4217" not in repr(await reading.run(f"run show {waiting.run_id}", user="ann"))
    reply = await reading.decide(waiting.steps[1], user="ann")
    assert (reply.status, reply.steps[1].status, "4217" in repr(reply)) == ("stopped", "stopped", False)


async def test_deleting_a_document_erases_what_tools_read_of_it(reading, chat_server):
    chat_server.call(("knowledge_read", {"document": "pay.md"}))
    chat_server.call(("files_write", {"path": "a.txt", "content": "a"}))
    await reading.ask("What does the kiln master earn?")
    kept = "SELECT (SELECT string_agg(result, '') FROM tool_calls) || (SELECT state::text FROM runs)"
    assert (await reading.db.value(kept)).count("4217 crowns") == 2
    await reading.run("kb delete pay --yes")
    assert "4217 crowns" not in await reading.db.value(kept)
