import asyncio
from contextlib import aclosing

import pytest
from langchain_core.callbacks import AsyncCallbackHandler

from sparkx.core.errors import ModelFailure
from sparkx.models.router.chunks import answered_by, is_reset, reasoning_of
from tests.support.fault_server import BROKEN_TEXT, FAULTS, HEALTHY_TEXT, MID_ANSWER_FAULTS
from tests.support.router import endpoint_of


@pytest.fixture
def pair(fault_server, route):
    """A router over a server with this fault and a healthy backup, and the two servers."""

    def make(fault, meter=None, **options):
        main, backup = fault_server(fault), fault_server()
        if fault in ("hang", "keep-alives") and not options:
            options = {"first_token_seconds": 0.5}
        return route(endpoint_of(main, **options), endpoint_of(backup, "backup"), meter=meter), main, backup

    return make


async def shown(llm, **options):
    return "".join(["<reset>" if is_reset(chunk) else chunk.text async for chunk in llm.astream("Leave?", **options)])


@pytest.mark.parametrize("fault", FAULTS)
async def test_each_fault_gives_one_whole_answer_and_opens_the_breaker(pair, health, fault):
    llm, main, _ = pair(fault)
    taken_back = f"{BROKEN_TEXT}<reset>" if fault in MID_ANSWER_FAULTS else ""
    assert await shown(llm, resettable=True) == taken_back + HEALTHY_TEXT
    for _ in range(2):
        reply = await llm.ainvoke("Leave?")
        assert (reply.content, answered_by(reply), is_reset(reply)) == (HEALTHY_TEXT, "backup", False)
    reports = await health.reports()
    assert reports["main"].calls == (1 if fault in ("401", "429") else 2)
    assert (reports["main"].state, reports["main"].needs_admin) == ("open", fault == "401")
    assert "main" in reports["main"].last_error.zh
    assert (reports["backup"].state, reports["backup"].calls) == ("closed", 3)
    await main.until(lambda server: server.active == 0)


@pytest.mark.parametrize("fault", MID_ANSWER_FAULTS)
async def test_a_door_that_cannot_take_text_back_gets_an_error(pair, fault):
    llm, _, backup = pair(fault)
    stream = llm.astream("Leave?")
    assert (await anext(stream)).text == BROKEN_TEXT
    with pytest.raises(ModelFailure, match="The model main"):
        await anext(stream)
    assert backup.requests == 0


async def test_a_failure_while_reasoning_still_moves_on(chat_server, fault_server, route):
    llm = route(endpoint_of(chat_server), endpoint_of(fault_server(), "backup"))
    for _ in range(2):
        chat_server.reply([{"reasoning_content": "hm"}], finish=False)
    assert await shown(llm) == HEALTHY_TEXT
    assert await shown(llm, resettable=True) == "<reset>" + HEALTHY_TEXT


async def test_keep_alives_do_not_extend_the_wait_between_tokens(pair):
    llm, main, _ = pair("stall", timeout_seconds=0.3, first_token_seconds=20)
    assert await shown(llm, resettable=True) == f"{BROKEN_TEXT}<reset>{HEALTHY_TEXT}"
    await main.until(lambda server: server.abandoned == 1)


async def test_reasoning_counts_as_a_first_token(chat_server, route):
    chat_server.reply([{"reasoning": "hm"}] * 12 + ["Ten."], delay=0.1)
    reply = await route(endpoint_of(chat_server, first_token_seconds=1)).ainvoke("Leave?")
    assert (reply.content, reasoning_of(reply)) == ("Ten.", "hm" * 12)


async def test_ainvoke_shows_a_token_listener_one_answer(pair):
    heard = []

    class Listener(AsyncCallbackHandler):
        async def on_llm_new_token(self, token, **_):
            heard.append(token)

    reply = await pair("cut")[0].ainvoke("Leave?", {"callbacks": [Listener()]}, stream=True)
    assert reply.content == "".join(heard) == HEALTHY_TEXT


async def test_a_half_open_breaker_lets_one_probe_through_and_closes(pair, health):
    llm, main, backup = pair("500", failures_to_open=1, open_seconds=0.1)
    await llm.ainvoke("Leave?")
    main.fault, main.delay = "healthy", 0.5
    await asyncio.sleep(0.15)
    assert (await health.reports())["main"].state == "half-open"
    assert await asyncio.gather(*(shown(llm) for _ in range(10))) == [HEALTHY_TEXT] * 10
    assert (main.requests, backup.requests) == (2, 10)
    assert (await health.reports())["main"].state == "closed"


async def test_hedging_takes_the_faster_answer_and_cancels_the_loser(pair, health):
    calls = []
    llm, main, backup = pair("healthy", meter=calls.append, hedge=True)
    llm.candidates[0].breaker.latencies.append(0.3)
    assert answered_by(await llm.ainvoke("Leave?")) == "main"
    assert backup.requests == 0
    main.delay = 60
    assert await shown(llm) == HEALTHY_TEXT
    await main.until(lambda server: server.abandoned == 1)
    assert sorted((call.model, call.succeeded) for call in calls[1:]) == [("backup", True), ("main", False)]
    assert (await health.reports())["main"].last_error is None


@pytest.mark.parametrize("fault", ["500", "cut"])
async def test_a_hedge_that_fails_leaves_the_answer_to_the_slow_model(pair, fault):
    llm, main, backup = pair("healthy", hedge=True)
    llm.candidates[0].breaker.latencies.append(0.01)
    main.delay, backup.fault = 0.8, fault
    reply = await llm.ainvoke("Leave?")
    assert (reply.content, answered_by(reply), backup.requests) == (HEALTHY_TEXT, "main", 1)


async def test_b26_closing_the_stream_closes_the_connection_and_starts_no_call(pair, health):
    calls = []
    llm, main, backup = pair("stall", meter=calls.append)
    async with aclosing(llm.bind_tools([]).astream("Leave?", resettable=True)) as stream:
        await anext(stream)
    (call,) = calls
    assert call.output_tokens > 0
    await main.until(lambda server: server.abandoned == 1)
    assert (main.requests, backup.requests) == (1, 0)
    assert (await health.reports())["main"].last_error is None


async def test_b26_cancelling_before_the_first_token_closes_both_hedged_calls(pair):
    llm, main, backup = pair("hang", hedge=True)
    llm.candidates[0].breaker.latencies.append(0.01)
    backup.fault = "keep-alives"
    task = asyncio.create_task(llm.ainvoke("Leave?"))
    await backup.until(lambda server: server.active == 1)
    task.cancel()
    for server in (main, backup):
        await server.until(lambda server: (server.requests, server.abandoned) == (1, 1))


async def test_b26_cancelling_during_backoff_starts_no_retry(fault_server, route, monkeypatch):
    monkeypatch.setattr("sparkx.models.router.plan.BACKOFF_SECONDS", 0.4)
    server, failed = fault_server("500"), asyncio.Event()
    task = asyncio.create_task(shown(route(endpoint_of(server), meter=lambda _: failed.set())))
    await failed.wait()
    await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.sleep(0.6)
    assert server.requests == 1


async def test_a_model_that_keeps_losing_races_in_silence_is_left_alone(pair, health):
    llm, _, _ = pair("hang", hedge=True)
    llm.candidates[0].breaker.latencies.append(0.01)
    for _ in range(5):
        assert answered_by(await llm.ainvoke("Leave?")) == "backup"
    report = (await health.reports())["main"]
    assert (report.state, report.calls) == ("open", 3)
    assert "in time" in report.last_error.en
