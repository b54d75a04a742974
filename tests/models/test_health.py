import asyncio
from dataclasses import replace

from sparkx.core.text import Text
from sparkx.models.breaker import Breaker
from sparkx.models.endpoint import Endpoint
from sparkx.models.health import HealthReport

ENDPOINT = Endpoint("main", "http://127.0.0.1/v1", "model")
DOWN = Text("Down.", "宕机。")


def fail(breaker, **how):
    with breaker.admit() as permit:
        permit.failed(DOWN, **how)


def succeed(breaker):
    with breaker.admit() as permit:
        permit.succeeded(0.25)


def test_two_failures_in_a_row_open_the_breaker_for_thirty_seconds():
    now = 0
    breaker = Breaker(ENDPOINT, clock=lambda: now)
    for step in (fail, succeed, fail, fail):
        step(breaker)
    now = 29
    assert (breaker.state, breaker.admit()) == ("open", None)
    now = 30
    with breaker.admit():
        assert (breaker.state, breaker.admit()) == ("half-open", None)
    fail(breaker)
    assert breaker.seconds_left == 30
    now = 60
    succeed(breaker)
    assert breaker.state == "closed"


def test_a_call_begun_earlier_does_not_end_a_cooldown():
    breaker = Breaker(ENDPOINT)
    with breaker.admit() as earlier:
        fail(breaker, retry_after=60)
        earlier.succeeded(1)
    assert breaker.state == "open"


async def test_other_processes_see_the_reports_and_add_to_them(open_models):
    server, worker, shell = (open_models().health for _ in range(3))
    succeed(worker.breaker(ENDPOINT))
    await worker.aclose()
    fail(server.breaker(ENDPOINT), needs_admin=True)
    async with asyncio.timeout(20):
        while (await shell.reports())["main"].calls < 2:
            await asyncio.sleep(0.1)
    assert await shell.reports() == {"main": HealthReport("open", 250, DOWN, needs_admin=True, calls=2)}
    await server.forget("main")
    assert await shell.reports() == {}


async def test_a_model_with_a_new_key_starts_afresh(health):
    fail(health.breaker(ENDPOINT), needs_admin=True)
    assert health.breaker(replace(ENDPOINT, key="sk-new")).state == "closed"
