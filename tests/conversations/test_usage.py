from dataclasses import replace
from uuid import uuid4

import pytest

from sparkx.access import keys, quotas, users
from sparkx.access.quotas import Quota
from sparkx.conversations import usage
from sparkx.core.metering import ModelCall
from sparkx.storage.database import open_database


@pytest.fixture
async def db(database_url):
    async with open_database(database_url) as opened:
        yield opened


@pytest.fixture
async def mia(db):
    return (await users.create(db, "mia", "member", "long enough")).principal


async def with_key(db, owner, name):
    return (await keys.admitted(db, await keys.create(db, owner, name))).holder


async def test_a_users_quota_covers_all_their_keys_and_nobody_else(db, mia):
    await quotas.save(db, Quota(daily_tokens=100), mia)
    await usage.record(db, [ModelCall("m", 60, 39, 0.5)], principal=await with_key(db, mia, "a"), trace_id=uuid4())
    await usage.record(db, [ModelCall("m", 900, 900)], principal=await users.operator(db))
    await usage.record(db, [ModelCall("m", 900, 900)])
    await usage.check_quota(db, mia)

    await usage.record(db, [ModelCall("m", 1, 0, 1), ModelCall("m")], principal=mia, agent="default")
    for caller in (mia, await with_key(db, mia, "fresh")):
        with pytest.raises(usage.QuotaExceeded, match=r"Your daily quota of 100 tokens .* resets at 00:00 UTC") as no:
            await usage.check_quota(db, caller)
        assert no.value.status == 429


async def test_a_keys_quota_stops_that_key_alone_until_the_next_day(db, mia):
    bot = await with_key(db, mia, "bot")
    await quotas.save(db, Quota(daily_calls=1), mia, "bot")
    await usage.record(db, [ModelCall("m")], principal=mia)
    await usage.check_quota(db, bot)
    await usage.record(db, [ModelCall("m")], principal=bot)
    with pytest.raises(usage.QuotaExceeded, match="“bot” has used up its daily quota of 1 model call"):
        await usage.check_quota(db, bot)
    await usage.check_quota(db, mia)

    await db.execute("UPDATE model_calls SET at = %s - interval '1 second'", [usage.start_of(usage.today())])
    await usage.check_quota(db, bot)


async def test_a_providers_failure_costs_no_call_but_a_stopped_answer_does(db, mia):
    await quotas.save(db, Quota(daily_calls=1), mia)
    await usage.record(db, [ModelCall("m", succeeded=False)], principal=mia)
    await usage.check_quota(db, mia)
    await usage.record(db, [ModelCall("m", 10, 3, succeeded=False)], principal=mia)
    with pytest.raises(usage.QuotaExceeded):
        await usage.check_quota(db, mia)


async def test_a_key_revoked_in_mid_turn_and_wild_counts_are_still_recorded(db, mia):
    await usage.record(db, [ModelCall("m", 10**15, -4)], principal=replace(mia, key_id=404))
    stored = await db.row("SELECT user_id, key_id, input_tokens, output_tokens FROM model_calls")
    assert stored == {"user_id": mia.id, "key_id": None, "input_tokens": 2**31 - 1, "output_tokens": 0}
