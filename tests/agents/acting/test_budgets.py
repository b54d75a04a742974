"""A model that calls tools for ever."""

import pytest

pytestmark = pytest.mark.slow

SEARCH = ("knowledge_search", {"query": "leave"})


@pytest.mark.parametrize("approving", [False, True])
@pytest.mark.parametrize(
    ("setting", "call", "notice", "made"),
    [
        ("max_model_calls=3", ("lab_write", {"text": "x"}), "3 model calls", 3),
        ("max_tool_calls=2", ("lab_write", {"text": "x"}), "2 tool calls", 2),
        ("max_run_tokens=25000", ("lab_write", {"text": "x"}), "25,000 tokens", 3),
        ("max_searches=2", SEARCH, "2 searches", 2),
        ("max_seconds=3", ("lab_write", {"text": "x", "seconds": 1.2}), "3 seconds", None),
    ],
)
async def test_it_stops_at_each_limit(acting, new_product, chat_server, approving, setting, call, notice, made):
    await acting.run(f"agent set default tools=lab.write,knowledge {setting}")
    await acting.run(f"tool set {call[0].replace('_', '.', 1)} safe={'off' if approving else 'on'}")
    chat_server.usage = {"prompt_tokens": 10_000, "completion_tokens": 10, "total_tokens": 10_010}
    for _ in range(10):
        chat_server.call(call)
    reply = await acting.ask("Go on for ever")
    # Another process takes each approval, as after a restart, and a raised limit is not this run's.
    await acting.run(f"agent set default {setting}0")
    while reply.status == "needs_input":
        model = acting.services.settings.model_dump(include={"llm_base_url", "llm_model", "llm_api_key"})
        reply = await (await new_product(worker=False, **model)).decide(reply.steps[-1])
    done = [step for step in reply.steps if step.status == "done"]
    assert (reply.status, f"limit of {notice}" in reply.notices[0].text.en) == ("stopped", True), reply.notices
    assert len(done) == made if made else len(done) <= 2
    assert not done or done[-1].result in reply.text
    chat_server.steps.clear()


async def test_a_reply_that_never_ends_is_cut_at_the_token_limit(acting, chat_server):
    await acting.run("agent set default tools=lab.write max_run_tokens=600")
    chat_server.reply_endlessly("more and more words ", 0.001)
    reply = await acting.ask("Talk for ever")
    assert (reply.status, reply.notices[-1].code, reply.text[:4]) == ("stopped", "budget_tokens", "more")
    assert chat_server.wait_for_disconnect()
