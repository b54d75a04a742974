import asyncio
import email.utils
import time

import pytest

from sparkx.core.errors import ModelFailure
from sparkx.core.metering import ModelCall
from sparkx.models.router.chunks import answered_by
from sparkx.models.store import ModelRecord
from tests.support.fault_server import HEALTHY_TEXT
from tests.support.router import endpoint_of


async def test_the_last_model_is_tried_three_times(chat_server, route):
    llm = route(endpoint_of(chat_server))
    chat_server.fail(503, times=2)
    chat_server.reply("Ten.")
    assert (await llm.ainvoke("Leave?")).content == "Ten."
    chat_server.fail(503, times=3)
    with pytest.raises(ModelFailure, match="HTTP 503"):
        await llm.ainvoke("Leave?")


async def test_when_all_fail_the_error_is_the_first_models(fault_server, route):
    main, backup = fault_server("401"), fault_server("500")
    with pytest.raises(ModelFailure, match=r"None of the 2 models could answer\. The model main refused the API key"):
        await route(endpoint_of(main), endpoint_of(backup, "backup")).ainvoke("Leave?")
    assert (main.requests, backup.requests) == (1, 3)


async def test_with_every_breaker_open_the_likeliest_model_gets_one_try(fault_server, route, health):
    main, backup = fault_server("401"), fault_server("500")
    llm = route(endpoint_of(main), endpoint_of(backup, "backup"))
    for _ in range(2):
        with pytest.raises(ModelFailure):
            await llm.ainvoke("Leave?")
    assert (main.requests, backup.requests) == (1, 4)
    backup.fault = "healthy"
    assert (await llm.ainvoke("Leave?")).content == HEALTHY_TEXT
    assert (await health.reports())["backup"].state == "closed"


async def test_a_silent_model_is_not_waited_for_again(fault_server, route):
    llm = route(endpoint_of(fault_server("hang"), first_token_seconds=0.1))
    for _ in range(4):
        with pytest.raises(ModelFailure, match="in time"):
            await llm.ainvoke("Leave?")
    assert llm.candidates[0].breaker.calls == 2


@pytest.mark.parametrize("as_date", [False, True])
async def test_a_429_cools_the_model_down_for_its_retry_after(fault_server, route, as_date):
    server = fault_server("429")
    server.retry_after = email.utils.formatdate(time.time() + 300, usegmt=True) if as_date else "300"
    llm = route(endpoint_of(server))
    for _ in range(2):
        with pytest.raises(ModelFailure, match="too many requests"):
            await llm.ainvoke("Leave?")
    assert server.requests == 1
    assert 280 < llm.candidates[0].breaker.seconds_left <= 300


async def test_the_last_model_waits_out_a_short_retry_after(fault_server, route):
    server, ended = fault_server("429"), []
    server.retry_after = "0.3"

    def recover(_):
        ended.append(time.monotonic())
        server.fault = "healthy"

    assert (await route(endpoint_of(server), meter=recover).ainvoke("Leave?")).content == HEALTHY_TEXT
    assert ended[1] - ended[0] >= 0.3


@pytest.mark.parametrize(("status", "code"), [(402, None), (429, "insufficient_quota"), (400, "Arrearage")])
async def test_an_unpaid_bill_opens_the_breaker_and_needs_an_admin(chat_server, route, health, status, code):
    chat_server.fail(status, "Pay first", code)
    with pytest.raises(ModelFailure, match="no credit"):
        await route(endpoint_of(chat_server)).ainvoke("Leave?")
    report = (await health.reports())["main"]
    assert (report.state, report.needs_admin) == ("open", True)


async def test_a_refused_request_moves_on_and_is_not_held_against_the_model(chat_server, fault_server, route, health):
    llm = route(endpoint_of(chat_server, failures_to_open=1), endpoint_of(fault_server(), "backup"))
    chat_server.fail(400, "Input may be inappropriate", "DataInspectionFailed")
    assert answered_by(await llm.ainvoke("Leave?")) == "backup"
    report = (await health.reports())["main"]
    assert report.state == "closed"
    assert "inappropriate" in report.last_error.en


async def test_overflow_trims_and_retries_and_is_not_held_against_the_model(chat_server, route, health):
    chat_server.fail(400, "This model's maximum context length is 512 tokens")
    chat_server.reply("Ten.")
    messages = [("system", "Be brief."), ("user", "Earlier " * 200), ("assistant", "Yes."), ("user", "Leave?")]
    assert (await route(endpoint_of(chat_server, failures_to_open=1)).ainvoke(messages)).content == "Ten."
    assert [message["content"] for message in chat_server.requests[1]["messages"]] == ["Be brief.", "Leave?"]
    assert (await health.reports())["main"].last_error is None


async def test_calls_beyond_the_cap_wait_and_those_beyond_the_queue_move_on(fault_server, route):
    main, backup = fault_server(delay=0.3), fault_server()
    llm = route(endpoint_of(main, concurrency=2, queue=3), endpoint_of(backup, "backup"))
    replies = await asyncio.gather(*(llm.ainvoke("Leave?") for _ in range(8)))
    assert {reply.content for reply in replies} == {HEALTHY_TEXT}
    assert (main.most_active, main.requests, backup.requests) == (2, 5, 3)
    assert llm.candidates[0].breaker.last_error is None


async def test_a_full_queue_with_no_backup_says_so(fault_server, route):
    llm = route(endpoint_of(fault_server(delay=0.3), concurrency=1, queue=0))
    results = await asyncio.gather(llm.ainvoke("One"), llm.ainvoke("Two"), return_exceptions=True)
    (refusal,) = (result for result in results if isinstance(result, ModelFailure))
    assert "too many calls waiting" in str(refusal)


async def test_every_request_is_metered_with_its_cost(fault_server, route):
    calls = []
    priced = endpoint_of(fault_server(), "backup", input_price=2, output_price=10)
    await route(endpoint_of(fault_server("500")), priced, meter=calls.append).ainvoke("Leave?")
    assert calls == [ModelCall("main", succeeded=False), ModelCall("backup", 100, 8, pytest.approx(280e-6))]


async def test_tokens_are_estimated_when_the_server_gives_none(chat_server, route):
    calls, chat_server.usage = [], None
    chat_server.reply("word " * 50)
    await route(endpoint_of(chat_server), meter=calls.append).ainvoke("word " * 200)
    assert calls[0].input_tokens == pytest.approx(200, rel=0.2)
    assert calls[0].output_tokens == pytest.approx(50, rel=0.2)


async def test_the_gateway_routes_by_kind_name_and_priority(open_models, fault_server):
    models, server = open_models(), fault_server()
    for name, kind, priority in [("small", "chat", 2), ("large", "chat", 1), ("eyes", "vision", 1)]:
        await models.store.add(ModelRecord(name, kind, server.base_url, server.model, priority))

    async def order(*name, **kind):
        return [candidate.endpoint.name for candidate in (await models.chats.get(*name, **kind)).llm.candidates]

    assert await order() == await order("deleted") == ["large", "small"]
    assert await order("small") == ["small", "large"]
    assert await order(kind="vision") == [await models.chats.describe("vision")] == ["eyes"]


async def test_a_key_that_cannot_be_read_costs_only_its_model(open_models, fault_server):
    models, server = open_models(), fault_server()
    await models.store.add(ModelRecord("main", "chat", server.base_url, server.model, 1, key_env="UNSET_API_KEY"))
    await models.store.add(ModelRecord("backup", "chat", server.base_url, server.model, 2))
    assert answered_by(await (await models.chats.get()).llm.ainvoke("Leave?")) == "backup"
    report = (await models.health.reports())["main"]
    assert report.needs_admin
    assert "UNSET_API_KEY" in report.last_error.en
