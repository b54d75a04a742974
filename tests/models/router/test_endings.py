import json

import pytest

from sparkx.core.errors import ModelFailure
from sparkx.models.router.chunks import was_cut_short
from tests.support.router import endpoint_of


def end_with(server, text, reason):
    choices = [{"delta": {"content": text}}, {"delta": {}, "finish_reason": reason}]
    server.send("".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices) + "data: [DONE]\n\n")


@pytest.mark.parametrize(("reason", "cut"), [("length", True), ("content_filter", True), ("stop", False)])
async def test_the_last_chunk_tells_whether_the_answer_was_cut_short(chat_server, route, reason, cut):
    end_with(chat_server, "Hm.</think>Ten", reason)
    chunks = [chunk async for chunk in route(endpoint_of(chat_server, starts_thinking=True)).astream("Leave?")]
    assert [(chunk.text, was_cut_short(chunk)) for chunk in chunks] == [("Ten", False), ("", cut)]


async def test_reasoning_that_uses_up_the_output_limit_is_no_answer(chat_server, route):
    end_with(chat_server, "Let me see, the policy", "length")
    with pytest.raises(ModelFailure, match="output limit"):
        await route(endpoint_of(chat_server, starts_thinking=True)).ainvoke("Leave?")


async def test_a_stream_that_cannot_take_reasoning_back_ends_with_the_fix(chat_server, route):
    chat_server.reply(["Let me see.", "</think>Ten."])
    stream = route(endpoint_of(chat_server)).astream("Leave?")
    assert (await anext(stream)).text == "Let me see."
    with pytest.raises(ModelFailure, match="/model set main --starts-thinking on"):
        await anext(stream)


async def test_a_refused_request_is_reported_and_not_counted(chat_server, route, health):
    chat_server.fail(400, "No such parameter", times=3)
    llm = route(endpoint_of(chat_server))
    for _ in range(3):
        with pytest.raises(ModelFailure):
            await llm.ainvoke("Leave?")
    report = (await health.reports())["main"]
    assert report.state == "closed"
    assert "No such parameter" in report.last_error.en
