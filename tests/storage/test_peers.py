"""What two processes share through a real Valkey, and what they do without it."""

import asyncio
import signal

import pytest

from sparkx.access import rates
from sparkx.core.errors import InvalidInput, TooFrequent
from sparkx.core.text import Text
from sparkx.storage.peers import open_peers
from tests.support.flows import until

CAUSE = Text("Too many.", "太多。")


@pytest.fixture
async def pair(new_product, valkey, chat_server):
    model = {"llm_base_url": chat_server.base_url, "llm_model": chat_server.model, "llm_api_key": chat_server.api_key}
    return [await new_product(redis_url=valkey.url, worker=not number, **model) for number in range(2)]


async def test_a_breaker_that_opens_in_one_process_opens_and_closes_in_the_other(pair):
    async def breaker_of(product):
        return (await product.services.models.chats.get()).llm.candidates[0].breaker

    here = await breaker_of(pair[0])
    with here.admit() as permit:
        permit.failed(Text("Slow down.", "请放慢。"), retry_after=600)
    there = await breaker_of(pair[1])
    await until(lambda: there.state == "open")
    assert (there.last_error.en, there.seconds_left > 500) == ("Slow down.", True)
    with there.insist() as permit:
        permit.succeeded(0.1)
    await until(lambda: here.state == "closed")


async def test_rates_are_counted_in_redis_and_in_postgres_while_it_is_frozen(pair, valkey):
    first, second = (each.db for each in pair)
    await rates.admit(first, "door", 1, 600, CAUSE)
    await rates.refund(first, "door")
    await rates.admit(first, "door", 1, 600, CAUSE)
    with pytest.raises(TooFrequent, match="10 minutes"):
        await rates.admit(second, "door", 1, 600, CAUSE)
    assert not await first.value("SELECT count(*) FROM rate_counts")

    valkey.process.send_signal(signal.SIGSTOP)
    await rates.admit(first, "window", 1, 600, CAUSE)
    with pytest.raises(TooFrequent):
        await rates.admit(second, "window", 1, 600, CAUSE)
    valkey.process.send_signal(signal.SIGCONT)
    await until(lambda: first.peers.is_up and second.peers.is_up)


async def test_a_questions_vector_is_shared_only_within_one_scope_and_index(pair):
    async def kept():
        await asyncio.sleep(0.05)
        return set(await pair[0].db.peers.ask("KEYS", "*:vector:*"))

    for kb in ("hr", "law"):
        await pair[0].add(kb, {"leave.md": f"Staff in {kb} get 25 days of leave."})
    for product in pair:
        await product.search("to load the embedder")
    before = await kept()
    first = await pair[0].run("search annual holidays --mode vector")
    [key] = await kept() - before
    assert (await pair[1].run("search annual holidays --mode vector")).data["results"] == first.data["results"]
    assert await kept() - before == {key}

    await pair[0].search("time off", kb="hr")
    await pair[1].search("time off", kb="law")
    assert len(await kept() - before) == 3


async def test_another_install_on_the_same_redis_hears_nothing(valkey):
    async with (
        open_peers(valkey.url, "a") as one,
        open_peers(valkey.url, "a") as same,
        open_peers(valkey.url, "b") as other,
    ):
        heard = []
        for name, peers in (("other", other), ("same", same), ("itself", one)):
            peers.listen("news", lambda _, name=name: heard.append(name))
        for _ in range(2):
            one.tell_others("news")
        await until(lambda: heard.count("same") == 2)
    assert set(heard) == {"same"}


async def test_a_bad_address_is_refused_without_its_password():
    with pytest.raises(InvalidInput, match="SPARKX_REDIS_URL") as refused:
        async with open_peers("http://:hunter2@localhost", ""):
            pass
    assert "hunter2" not in str(refused.value)
