"""A flow as a model, a tool and something shared. It runs with its caller's rights."""

import json

import pytest

from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from tests.support.flows import answer, flow_of, node, nodes_of, publish

LOOKUP = flow_of("find", find=node("search", "say"), say=answer("{{ find.passages | join(' ', 'text') }}."))


async def test_a_flow_is_a_model_and_a_run_of_the_api(product, chat_server):
    text = flow_of(
        "w", {"title": "Echo"}, w=node("llm", "say", prompt="{{ input }}", history=True), say=answer("{{ w.text }}!")
    )
    await publish(product, "echo", text)
    client = await product.client()
    assert "Echo" in [each["name"] for each in (await client.get("/v1/models")).json()["data"]]
    chat_server.reply("Hello")
    messages = [{"role": role, "content": said} for role, said in (("user", "a"), ("assistant", "b"), ("user", "c"))]
    streamed = await client.post("/v1/chat/completions", json={"model": "echo", "messages": messages, "stream": True})
    chunks = [json.loads(line[6:]) for line in streamed.text.splitlines() if line.startswith("data: {")]
    assert "".join(each["choices"][0]["delta"].get("content") or "" for each in chunks) == "Hello!"
    assert chat_server.requests[0]["messages"] == messages

    body = {"question": "Hotel 900", "agent": "expense-approval"}
    run = (await client.post("/api/v1/runs", json=body)).json()
    await product.until("SELECT 1 FROM runs WHERE status = 'needs_input'")
    again = await client.post("/api/v1/runs", json={"question": "approve", "conversation_id": run["conversation_id"]})
    assert again.json()["run_id"] == run["run_id"]
    assert "event: done" in (await client.get(f"/api/v1/runs/{run['run_id']}/events")).text
    shown = (await client.get(f"/api/v1/runs/{run['run_id']}")).json()
    assert (shown["output"], shown["nodes"][3]["port"]) == ("Approved: 900", "Approve 批准")


async def test_b23_a_flow_used_as_a_tool_reads_only_its_agents_bases(product, chat_server):
    await product.add("hr", {"a.md": "The canteen opens at noon"})
    await product.add("board", {"b.md": "The canteen will close"})
    await publish(product, "lookup", LOOKUP)
    for line in ("agent create clerk --kb hr", "agent set clerk tools=flows.lookup"):
        await product.run(line)
    chat_server.call(("flows_lookup", {"input": "canteen"}))
    [step] = (await product.ask("Run the lookup", agent="clerk")).steps
    chat_server.reply("At noon.")
    assert (await product.decide(step)).text == "At noon."
    assert chat_server.results == ["The canteen opens at noon."]


async def test_drafts_versions_and_sharing(product):
    for line in ("user create eve --role editor", "user create mia --role member"):
        await product.run(line)
    await product.run("flow create copy --copy expense-approval", user="eve")
    shared = await product.run("flow share copy --user mia", user="eve")
    assert shared.data == {"name": "copy", "role": "reader", "users": ["mia"], "groups": []}
    with pytest.raises(NotFound):
        await product.ask("Taxi 5", "mia", agent="copy")
    with pytest.raises(Conflict, match="not a published flow"):
        await product.ask("Taxi 5", "eve", agent="copy")
    await product.run("flow publish copy", user="eve")
    await publish(product, "copy", flow_of("say", say=answer("two")), "eve")
    await product.run("flow rollback copy --to 1", user="eve")
    assert (await product.ask("Taxi 5", "mia", agent="copy")).text == "two"
    assert (await product.run("flow publish copy", user="eve")).data["version"] == 3
    assert (await product.ask("Taxi 5", "mia", agent="copy")).text == "Approved: 5"
    for line in ("flow export copy", "flow publish copy", "flow delete copy --yes", "flow unpublish handbook-answer"):
        with pytest.raises(Forbidden):
            await product.run(line, user="mia")
    with pytest.raises(Forbidden, match="is a flow"):
        await product.run("agent set copy top_k=3")
    await product.run("flow delete copy --yes", user="eve")
    assert "copy" not in str((await product.run("flow list")).data)


async def test_an_editors_flow_cannot_send_away_what_its_caller_reads_unasked(product, service):
    await product.run("user create eve --role editor")
    send = node("http", "say", url=service.url + "/?q={{ input }}")
    await publish(product, "sender", flow_of("send", send=send, say=answer("sent")), "eve")
    [step] = (await product.ask("a secret", agent="sender")).steps
    assert (step.status, step.arguments, service.requests) == ("waiting", {"url": f"{service.url}/?q=a%20secret"}, [])
    with pytest.raises(InvalidInput, match="cannot be edited"):
        await product.decide(step, arguments={"url": f"{service.url}/other"})
    assert (await product.decide(step)).text == "sent"
    assert (await product.ask("mine", "eve", agent="sender")).text == "sent"


@pytest.mark.parametrize("loss", ["restrict hr a.md --user admin", "delete hr a.md --yes"])
async def test_b25_a_lost_document_leaves_the_record_and_ends_the_run_that_waits(product, loss):
    await product.add("hr", {"a.md": "The canteen serves zephyrquill"})
    for line in ("user create mia --role member", "kb share hr --user mia"):
        await product.run(line)
    nodes = {
        "find": node("search", "ask"),
        "ask": node("ask", "say", question="Go on?"),
        "say": answer("{{ find.text }}"),
    }
    await publish(product, "slow", flow_of("find", **nodes))
    await product.run("flow share slow --user mia")
    waiting = await product.ask("canteen", "mia", agent="slow")
    assert "zephyrquill" in str(await nodes_of(product, waiting, "mia"))
    await product.run(f"doc {loss}")
    assert "zephyrquill" not in str(await nodes_of(product, waiting, "mia"))
    ended = await product.ask("yes", "mia", agent="slow", conversation_id=waiting.conversation_id)
    assert (ended.status, ended.notices[0].code, "zephyrquill" in str(ended)) == ("stopped", "forbidden", False)
    for table in ("flow_steps", "checkpoints", "checkpoint_blobs", "checkpoint_writes") * loss.startswith("delete"):
        assert not await product.db.value(f"SELECT 1 FROM {table} t WHERE t::text LIKE '%zephyrquill%'")


async def test_a_persons_brackets_are_no_citations_in_a_flow_that_has_searched(product):
    await product.add("hr", {"leave.md": "Staff get 25 days of leave."})
    await publish(product, "echo", flow_of("find", find=node("search", "say"), say=answer("You wrote: {{ input }}")))
    reply = await product.ask("leave rows[1] or [7]", agent="echo")
    assert (reply.text, reply.citations, reply.unsupported) == (r"You wrote: leave rows\[1] or \[7]", (), ())
