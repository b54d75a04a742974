"""The tool loop, with real MCP servers and a scripted model."""

import asyncio
import json

import pytest

from sparkx.core.events import Answer, Reset, Token, ToolStep

pytestmark = pytest.mark.slow

LOOK_UP = ("desk_look_up_order", {"order_id": "A-1001"})


async def test_a_call_shows_as_a_step_and_its_result_reaches_the_model(acting, chat_server):
    chat_server.call(LOOK_UP, said="Let me look.")
    chat_server.reply("It has shipped.")
    events = [event async for event in await acting.turn("Where is order A-1001?")]
    reply = events[-1]
    assert [event.status for event in events if isinstance(event, ToolStep)] == ["ready", "running", "done"]
    assert (reply.text, reply.status, reply.route, reply.usage.model_calls) == (
        "It has shipped.",
        "answered",
        "tool",
        2,
    )
    assert (reply.steps[0].tool, reply.steps[0].arguments) == ("desk.look_up_order", LOOK_UP[1])
    assert "Standing desk" in chat_server.results[0] == reply.steps[0].result
    assert (await acting.run(f"run show {reply.run_id}")).data["status"] == "finished"
    assert await acting.db.value("SELECT count(*) FROM model_calls") == 2


async def test_a_door_that_cannot_take_text_back_gets_all_of_it(acting, chat_server):
    chat_server.call(LOOK_UP, said="Let me look.")
    chat_server.reply("It has shipped.")
    events = [event async for event in await acting.turn("Where is order A-1001?", resettable=False)]
    assert not any(isinstance(event, Reset) for event in events)
    assert (
        "".join(e.text for e in events if isinstance(e, Token)) == events[-1].text == "Let me look.\n\nIt has shipped."
    )


async def test_an_answer_that_needs_no_tool_costs_one_call_and_makes_no_run(acting, chat_server):
    await acting.add("hr", {"leave.md": "# Leave\n\nStaff get 10 days of annual leave."})
    chat_server.reply("Staff get 10 days of annual leave [1].")
    reply = await acting.ask("How many days of annual leave do staff get?")
    assert (reply.route, reply.run_id, [each.document for each in reply.citations]) == ("knowledge", None, ["leave.md"])


async def test_the_calls_of_one_reply_run_side_by_side(acting, chat_server, lab):
    chat_server.call(*[("lab_slow_read", {"seconds": 60})] * 3)
    asking = asyncio.create_task(acting.ask("Read three times"))
    await lab.until(lambda: len(lab.events("read")) == 3)
    asking.cancel()
    await lab.until(lambda: len(lab.events("cancelled")) == 3)


async def test_errors_timeouts_and_bad_calls_go_back_to_the_model(acting, chat_server, lab):
    await acting.run("mcp set lab timeout=1")
    bad = [("lab_fail", {}), ("lab_slow_read", {"seconds": 30}), ("lab_nothing", {}), ("desk_look_up_order", {})]
    chat_server.call(*bad, ("lab_write", '{"text": "cut of'))
    chat_server.reply("Nothing worked.")
    reply = await acting.ask("Try everything")
    causes = ["on fire", "within 1 seconds", "no tool named", "'order_id' is a required", "one JSON object"]
    assert all(cause in result for cause, result in zip(causes, chat_server.results, strict=True)), chat_server.results
    assert (reply.status, {step.status for step in reply.steps}, lab.writes) == ("answered", {"failed"}, [])


async def test_a_huge_result_is_stored_and_only_that_file_can_be_read(acting, chat_server):
    await acting.run("files add", files={"private.txt": "My own notes"})
    chat_server.call(("lab_huge", {}))

    def read_on(request):
        path = chat_server.results[0].split("in the file ")[1].split(";")[0]
        chat_server.call(("files_read", {"path": path, "offset": 300_000}), ("files_read", {"path": "private.txt"}))
        chat_server.reply("It is long.")
        chat_server.steps.popleft()(request)

    chat_server.steps.append(read_on)
    reply = await acting.ask("Get the huge thing")
    excerpt, middle, refused = chat_server.results
    assert (len(excerpt) < 4500, "Line 1 " in excerpt, "Line 20000 " in excerpt) == (True, True, True)
    assert ("Line 10100 " in middle, "may read only" in refused, "files_read" in chat_server.offered) == (True,) * 3
    stored = await (await acting.client()).get(f"/api/v1/files/{reply.steps[0].files[0]}")
    assert stored.text.count("\n") == 19_999


async def test_of_many_tools_the_relevant_are_offered_and_the_rest_can_be_found(acting, chat_server):
    await acting.run("agent set default max_tools=2")
    chat_server.call(("tools_find", {"query": "append a line of text"}))
    chat_server.reply("好的。")
    await acting.ask("请取消订单 A-1002")
    first = [tool["function"]["name"] for tool in chat_server.requests[0]["tools"]]
    assert (len(first), "desk_cancel_order" in first, "lab_write" in chat_server.offered) == (3, True, True)


async def test_a_dead_server_costs_only_its_own_tools(acting, chat_server, new_desk):
    gone = new_desk()
    await gone.add_to(acting, "旧系统")
    await acting.run("agent set default tools=旧系统,desk")
    chat_server.reply("Ask away.")
    await acting.ask("What can you do about orders?")
    assert len(set(chat_server.offered)) == 8
    gone.kill()
    other = await acting.run("mcp set 旧系统 timeout=5")
    chat_server.call(LOOK_UP)
    chat_server.reply("It has shipped.")
    reply = await acting.ask("Where is order A-1001?")
    assert (other.tone != "error", reply.steps[0].status, len(chat_server.offered)) == (True, "done", 4)
    assert "“旧系统” is not available" in reply.notices[0].text.en


async def test_a_member_gets_a_server_only_by_a_grant_or_through_a_publication(acting, chat_server):
    await acting.run("user create ann --role member")
    await acting.run("agent create own", user="ann")
    with pytest.raises(Exception, match="nothing named “desk”"):
        await acting.run("agent set own tools=desk", user="ann")
    assert "not shared with you" in (await acting.ask("Where is order A-1001?", "ann")).notices[0].text.en
    await acting.run("mcp publish desk --agent default")
    chat_server.reply("Which order?")
    await acting.ask("Where is my order?", "ann")
    assert {name.split("_")[0] for name in chat_server.offered} == {"desk"}
    with pytest.raises(Exception, match="nothing named “desk”"):
        await acting.run("agent set own tools=desk", user="ann")
    await acting.run("mcp share desk --user ann")
    assert (await acting.run("agent set own tools=DESK.list_orders", user="ann")).tone == "success"


async def test_the_agent_asks_the_person_and_goes_on_with_their_answer(acting, chat_server):
    await acting.run("agent set default tools=desk,person")
    chat_server.call(("person_ask", {"question": "Shall I look it up?", "choices": ["OK", "No"]}))
    asked = await acting.ask("Something about my order")
    assert (asked.status, asked.text, len(asked.replies)) == ("needs_input", "Shall I look it up?", 2)
    chat_server.call(LOOK_UP)
    chat_server.reply("It has shipped.")
    reply = await acting.ask("OK", conversation_id=asked.conversation_id)
    assert (chat_server.results[0], reply.run_id, reply.text) == ("OK", asked.run_id, "It has shipped.")


async def test_a_model_that_fails_after_a_call_leaves_its_result(acting, chat_server):
    chat_server.call(LOOK_UP)
    chat_server.fail(401)
    reply = await acting.ask("Where is order A-1001?")
    assert (reply.status, "Standing desk" in reply.text, reply.notices[-1].is_error) == ("stopped", True, True)


async def test_b16_calls_that_share_an_index_or_an_id_are_run_apart(acting, chat_server):
    def call(order, **fields):
        function = {"name": "desk_look_up_order", "arguments": json.dumps({"order_id": order})}
        return {"tool_calls": [{"type": "function", "function": function, **fields}]}

    chat_server.reply([call("A-1001", index=0, id="a"), call("A-1002", index=0, id="b"), call("A-1003")])
    chat_server.reply([call("A-1001", index=0, id="a")])
    chat_server.reply("All three are known.")
    await acting.ask("Look up my three orders")
    assert [json.loads(each)["order_id"][-1] for each in chat_server.results] == ["1", "2", "3", "1"]


async def test_b17_a_call_that_ends_with_stop_runs_and_the_providers_fields_go_back(acting, chat_server, lab):
    signature = {"google": {"thought_signature": "c2lnbmVk"}}
    function = {"name": "lab_write", "arguments": '{"text": "x"}'}
    call = {"index": 0, "id": "a", "type": "function", "function": function, "extra_content": signature}
    chat_server.reply([{"reasoning_content": "I should write."}, {"tool_calls": [call]}])
    waiting = await acting.ask("Write x")
    chat_server.reply("Written.")
    assert isinstance(await acting.decide(waiting.steps[0]), Answer)
    sent = chat_server.requests[-1]["messages"][-2]
    assert (sent["tool_calls"][0]["extra_content"], sent["reasoning_content"]) == (signature, "I should write.")
    assert lab.writes == ["x"]


async def test_an_intent_calls_its_tool_with_no_model_and_still_needs_approval(new_product, desk):
    product = await new_product()
    await desk.add_to(product, "desk")
    tree = """
    - name: Cancel
      kind: mcp
      tool: desk.cancel_order
      arguments: [{name: order_id, type: code}]
      examples: [Cancel my order, Please cancel order B-12, I want to cancel the order, Call off my order]
    - name: Hours
      kind: system
      reply: Nine to five.
      examples: [When are you open, What are your opening hours, What time do you close]
    """
    await product.run("intent import default", files={"tree.yaml": tree})
    asked = await product.ask("Cancel my order")
    waiting = await product.ask("A-1002", conversation_id=asked.conversation_id)
    assert (waiting.status, waiting.steps[0].arguments, desk.cancelled) == ("needs_input", {"order_id": "A-1002"}, [])
    reply = await product.decide(waiting.steps[0])
    assert ("Cancelled order A-1002." in reply.text, reply.status, desk.cancelled) == (True, "answered", ["A-1002"])


async def test_real_llama_cpp_completes_a_round_trip(new_product, llama_server, desk):
    product = await new_product(llm_base_url=llama_server.base_url, llm_model=llama_server.model)
    await desk.add_to(product, "desk")
    await product.run("tool set desk.look_up_order safe=on")
    await product.run("agent set default tools=desk.look_up_order")
    reply = await product.ask("What is the status of order A-1001?")
    assert [(step.arguments, step.status) for step in reply.steps] == [({"order_id": "A-1001"}, "done")], reply.text
    assert (reply.status, "shipped" in reply.text.lower()) == ("answered", True), reply.text
