import asyncio
import time

import pytest

from sparkx.access import logins, users
from sparkx.commands.redacting import redacted
from sparkx.core.errors import Forbidden, InvalidInput, TooFrequent, Unauthenticated
from sparkx.storage.database import open_database

RIGHT = "the right password"


@pytest.fixture
async def db(database_url):
    async with open_database(database_url) as opened:
        yield opened


@pytest.fixture
async def ann(db, monkeypatch):
    for name, most in {"MOST_BY_ONE": 2, "MOST_FOR_A_NAME": 4, "MOST_FROM_AN_ADDRESS": 5}.items():
        monkeypatch.setattr(logins, name, most)
    return (await users.create(db, "ann", "member", RIGHT)).principal


async def fail(db, name, *addresses):
    for address in addresses:
        with pytest.raises(Unauthenticated):
            await logins.attempt(db, name, "wrong", address)


async def refused(db, name, address):
    with pytest.raises(TooFrequent) as raised:
        await logins.attempt(db, name, RIGHT, address)
    assert raised.value.retry_after <= 300


async def test_one_address_locks_out_only_itself_and_only_for_a_while(db, ann):
    await fail(db, " ANN", "2001:db8::1", "2001:db8::2")
    for _ in range(6):
        await refused(db, "ann", "2001:db8::3")
    await fail(db, "bob", "2001:db8::3")
    assert await logins.attempt(db, "ann", RIGHT, "192.0.2.1") == ann
    await db.execute("UPDATE rate_counts SET ends_at = now()")
    assert await logins.attempt(db, "ann", RIGHT, "2001:db8::3") == ann


@pytest.mark.parametrize("name", ["ann", "nobody"])
async def test_many_addresses_lock_a_name_but_not_its_known_browser_nor_after_a_reset(db, ann, name):
    await fail(db, name, *(f"192.0.2.{n}" for n in range(4)))
    await refused(db, name, "192.0.2.9")
    assert await logins.attempt(db, "ann", RIGHT, "192.0.2.9", known_as=ann.id) == ann
    await users.set_password(db, ann.id, RIGHT, by=await users.operator(db))
    assert await logins.attempt(db, "ann", RIGHT, "192.0.2.9") == ann


async def test_an_address_cannot_try_name_after_name(db, ann):
    for number in range(5):
        await fail(db, f"user{number}", "192.0.2.1")
    await refused(db, "ann", "::ffff:192.0.2.1")


async def test_right_passwords_count_for_nothing_and_wrong_ones_also_when_sent_at_once(db, ann):
    assert await asyncio.gather(*(logins.attempt(db, "ann", RIGHT, "192.0.2.1") for _ in range(8))) == [ann] * 8
    tries = (logins.attempt(db, "ann", "wrong", f"192.0.2.{n}") for n in range(8))
    assert sum(type(each) is Unauthenticated for each in await asyncio.gather(*tries, return_exceptions=True)) == 4


async def test_a_password_change_needs_the_old_one_and_ends_the_other_logins(product):
    old, elsewhere = (await product.run("user create ann")).secret, time.time()
    here = await users.current(product.db, (await product.principal("ann")).id, time.time())
    form = await product.run("/password", user=here)
    assert [field.kind for field in form.fields] == ["secret"] * 3
    typed = {"old": old, "new": RIGHT, "again": RIGHT}
    for mistake, message in [
        ({"old": "x"}, "wrong"),
        ({"again": "x"}, "differ"),
        ({"new": "x", "again": "x"}, "short"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            await product.run(form.line, user=here, values=typed | mistake)
    with pytest.raises(Forbidden, match="only from the chat"):
        await product.run(form.line, user=here, values=typed, door="api")
    await product.run(form.line, user=here, values=typed)
    assert await users.log_in(product.db, "ann", RIGHT) == await users.current(product.db, here.id, here.logged_in_at)
    with pytest.raises(Unauthenticated):
        await users.current(product.db, here.id, elsewhere)
    await product.run("user reset-password ann --yes")
    with pytest.raises(Unauthenticated):
        await users.current(product.db, here.id, here.logged_in_at)
    assert RIGHT not in await product.db.value("SELECT array_agg(a)::text FROM audit_log a")
    assert [redacted(line) for line in ("/password", "/password a b")] == ["/password", "/password ***"]


async def test_the_old_password_cannot_be_guessed_at(db, ann):
    for error in (InvalidInput, InvalidInput, TooFrequent):
        with pytest.raises(error):
            await logins.change_password(db, ann, "wrong", "a new password")
