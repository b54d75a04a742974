import asyncio
import socket
import traceback
from dataclasses import replace

import pytest

from sparkx.core.errors import ModelFailure
from sparkx.models.endpoint import Endpoint


@pytest.fixture
def open_llm(chat_server, route, monkeypatch):
    """One model, tried once."""
    monkeypatch.setattr("sparkx.models.router.plan.TRIES", 1)
    endpoint = Endpoint("main", chat_server.base_url, chat_server.model, chat_server.api_key)
    return lambda **changes: route(replace(endpoint, **changes))


async def failure_of(llm):
    with pytest.raises(ModelFailure) as caught:
        await llm.ainvoke("hello")
    for line in (caught.value.message.en, caught.value.message.zh):
        assert "main" in line
        assert "\n" not in line
    assert llm.candidates[0].endpoint.key not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


async def test_streams_text_then_usage(chat_server, open_llm):
    chat_server.reply(["十天", " a year."])
    chunks = [chunk async for chunk in open_llm().astream([("system", "Be brief."), ("user", "Leave?")])]
    assert [chunk.content for chunk in chunks] == ["十天", " a year.", ""]
    assert (chunks[-1].usage_metadata["input_tokens"], chunks[-1].usage_metadata["output_tokens"]) == (120, 12)
    assert chunks[-1].response_metadata["finish_reason"] == "stop"


async def test_reasoning_never_reaches_the_text(chat_server, open_llm):
    chat_server.reply([{"reasoning_content": "hm"}, {"reasoning": "hm"}, "<thi", "nk>hm</th", "ink>\n\n", "Ten."])
    assert (await open_llm().ainvoke("Leave?")).content == "Ten."


async def test_a_tool_call_is_an_answer(chat_server, open_llm):
    call = {"index": 0, "id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    chat_server.reply([{"tool_calls": [call]}])
    assert (await open_llm().ainvoke("Add")).tool_calls[0]["args"] == {"a": 1}


@pytest.mark.parametrize(
    ("status", "message", "code", "expected"),
    [
        (429, "Slow down", None, "too many requests"),
        (429, "You exceeded your quota", "insufficient_quota", "no credit"),
        (402, "Insufficient Balance", None, "no credit"),
        (500, "out of\nmemory for sk-scripted-0123456789", None, "HTTP 500: out of memory for ***"),
        (503, "Loading model", None, "HTTP 503"),
        (400, "Too long", "context_length_exceeded", "this much text"),
        (400, "the request exceeds the available context size", None, "this much text"),
        (400, "Range of input length should be [1, 6000]", None, "this much text"),
        (400, "Model Not Exist", None, "Check the model id"),
        (400, "Input may be inappropriate", "DataInspectionFailed", "Input may be inappropriate"),
    ],
)
async def test_a_refusal_is_one_line_and_the_sdk_does_not_retry_it(
    chat_server, open_llm, status, message, code, expected
):
    chat_server.fail(status, message, code)
    assert expected in await failure_of(open_llm())
    assert len(chat_server.requests) == 1


async def test_wrong_key_model_and_address(chat_server, open_llm):
    assert "refused the API key" in await failure_of(open_llm(key="sk-wrong-one"))
    assert "model id other" in await failure_of(open_llm(model="other"))
    assert "/v1" in await failure_of(open_llm(base_url=chat_server.base_url.removesuffix("/v1")))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert f"cannot be reached at {address}" in await failure_of(open_llm(base_url=f"http://{address}/v1"))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (lambda server: server.reply("Half an", finish=False), "middle of its answer"),
        (lambda server: server.send('data: {"choices": [{"delta": {"content": "Half"}}]}\n\n'), "middle of its answer"),
        (lambda server: server.reply([]), "no answer"),
        (lambda server: server.reply("<think>on and on"), "no answer"),
        (lambda server: server.send("data: [DONE]\n\n"), "no answer"),
        (lambda server: server.send("<html>Welcome</html>", "text/html"), "OpenAI-compatible"),
        (lambda server: server.send("data: {broken\n\n"), "cannot be read"),
        (lambda server: server.send('data: {"error": {"message": "GPU lost"}}\n\n'), "GPU lost"),
    ],
)
async def test_a_broken_stream_is_a_failure(chat_server, open_llm, script, expected):
    script(chat_server)
    assert expected in await failure_of(open_llm())


@pytest.mark.parametrize("script", [lambda server: server.hang(), lambda server: server.reply("late", delay=60)])
async def test_silence_times_out(chat_server, open_llm, script):
    script(chat_server)
    assert "in time" in await failure_of(open_llm(timeout_seconds=1))
    await asyncio.to_thread(chat_server.wait_for_disconnect)


async def test_closing_the_stream_closes_the_connection(chat_server, open_llm):
    chat_server.reply_endlessly()
    stream = open_llm().astream("Go on")
    assert (await anext(stream)).content == "more "
    await stream.aclose()
    await asyncio.to_thread(chat_server.wait_for_disconnect)


async def test_cancelling_the_consumer_closes_the_connection(chat_server, open_llm):
    chat_server.reply_endlessly()
    first = asyncio.Event()

    async def consume():
        async for _ in open_llm().astream("Go on"):
            first.set()

    task = asyncio.create_task(consume())
    await first.wait()
    task.cancel()
    await asyncio.to_thread(chat_server.wait_for_disconnect)
    await asyncio.wait([task])
    assert task.cancelled()


async def test_variables_meant_for_other_programs_are_ignored(chat_server, open_llm, monkeypatch):
    from langchain_core.tracers.context import _tracing_v2_is_enabled

    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "LANGSMITH_API_KEY"):
        monkeypatch.setenv(name, "leaked")
    elsewhere = chat_server.base_url + "/elsewhere"
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_PROXY", "LANGSMITH_ENDPOINT", "LANGSMITH_GATEWAY"):
        monkeypatch.setenv(name, elsewhere)
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "LANGCHAIN_TRACING"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: leaked\nAuthorization: Bearer leaked")
    chat_server.api_key = None
    chat_server.reply("Hi")
    assert (await open_llm(key=None).ainvoke("hello")).content == "Hi"
    (headers,) = chat_server.headers
    assert "authorization" not in headers
    assert "leaked" not in str(headers)
    assert not _tracing_v2_is_enabled()


@pytest.mark.parametrize("base_url", ["http://127.0.0.1:port/v1", "http://[::1/v1"])
async def test_a_malformed_address_is_one_line(open_llm, base_url):
    with pytest.raises(ModelFailure, match="Check its base URL"):
        open_llm(base_url=base_url)
