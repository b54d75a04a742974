from datetime import UTC, datetime, timedelta

import pytest

from sparkx.access import keys
from sparkx.commands.plain import as_text
from sparkx.core.errors import Forbidden, InvalidInput, TooFrequent, Unauthenticated


@pytest.fixture
async def product(new_product):
    return await new_product(worker=False)


async def through_a_key(product, limits):
    """Sends lines over the API with the admin's key test-1, which has these limits."""
    client = await product.client()
    await product.run(f"key set test-1 {limits}", door="shell")
    return lambda line: client.post("/api/v1/commands", json={"line": line})


async def test_limits_are_set_shown_and_held_to(product):
    made = await product.run("key create app --scopes Ask，end_users --expires 30d --per-minute 2")
    left = datetime.fromisoformat(made.data["expires_at"]) - datetime.now(UTC)
    assert timedelta(days=29) < left <= timedelta(days=30)
    assert (await keys.admitted(product.db, made.secret)).scopes == {"ask", "end-users"}
    await keys.admitted(product.db, made.secret)
    with pytest.raises(TooFrequent):
        await keys.admitted(product.db, made.secret)
    await product.run("key set app expires=2099/1/31")
    shown = as_text(await product.run("key"), "en")
    assert all(part in shown for part in ("ask, end-users", "2099-01-31 23:59", "Requests a minute 2"))

    await product.db.execute("UPDATE api_keys SET expires_at = now()")
    assert "(expired)" in as_text(await product.run("key"), "en")
    with pytest.raises(Unauthenticated, match="expired"):
        await keys.admitted(product.db, made.secret)
    form = await product.run("key set app")
    values = {field.name: field.value for field in form.fields} | {"per_minute": "9"}
    assert (await product.run(form.line, values=values)).data["expires_at"]
    await product.run(form.line, values=values | {"expires": ""})
    assert (await keys.admitted(product.db, made.secret)).limits == keys.Limits(
        frozenset({"ask", "end-users"}), None, 9
    )


async def test_a_limit_that_cannot_be_read_makes_no_key(product):
    expiries = ("2001-01-01", "2099-02-30", "0d", "soon", "30", "9999-12-31")
    for option in ("--scopes ask,all", "--scopes ,", "--per-minute 0", *(f"--expires {each}" for each in expiries)):
        with pytest.raises(InvalidInput):
            await product.run(f"key create app {option}")
    assert (await product.run("key")).data == {"keys": []}


async def test_a_member_narrows_what_an_admin_set_and_freely_changes_the_rest(product):
    await product.run("user create ann")
    await product.run("key create app --user ann --scopes search,ask --expires 10d")
    await product.run("key set app per_minute=5", user="ann")
    await product.run("key set app per_minute=50 scopes=ask expires=5d", user="ann")
    await product.run("key set app --user ann per_minute=20 daily_calls=3")
    for change in ("scopes=ask,commands", "expires=never", "expires=11d", "per_minute=21", "daily_calls=none"):
        with pytest.raises(Forbidden, match="admin"):
            await product.run(f"key set app {change}", user="ann")
    form = await product.run("key set app", user="ann")
    saved = await product.run(form.line, user="ann", values={field.name: field.value for field in form.fields})
    assert (saved.data["scopes"], saved.data["per_minute"], saved.data["daily_calls"]) == (["ask"], 20, 3)
    await product.run("key set app --user ann expires=never")
    await product.run("key set app expires=1d", user="ann")
    await product.run("key set app expires=2d", user="ann")


async def test_a_key_hands_down_no_more_than_it_has(product):
    send = await through_a_key(product, "scopes=commands,ask expires=10d")
    child = (await send("key create child")).json()["data"]
    own = (await send("key set test-1")).json()["data"]
    assert (child["scopes"], child["expires_at"]) == (["ask", "commands"], own["expires_at"])
    assert (await send("key set child scopes=ask expires=1d")).is_success
    assert (await send("key set child scopes=ask,commands expires=2d")).is_success
    for more in ("--scopes ask,search", "--expires 11d", "--expires never", "--per-minute 6001"):
        for line in ("key create other", "key set child", "key set test-1"):
            assert (await send(f"{line} {more}")).status_code == 403, (line, more)
    await product.run("key create lasting --scopes ask")
    assert "its own expiry" in (await send("key set lasting scopes=ask,commands")).json()["error"]["message"]
    assert (await send("key set lasting per_minute=5")).is_success


@pytest.mark.parametrize("limit", ["per_minute=100", "daily_calls=5"])
async def test_a_metered_key_cannot_multiply_itself(product, limit):
    await product.run("key create other --per-minute 10")
    send = await through_a_key(product, limit)
    for line in ("key create twin --per-minute 1", "key set other per_minute=11", "key set test-1 per_minute=9000"):
        assert (await send(line)).status_code == 403, line
    assert (await send("key set other per_minute=9")).is_success


@pytest.mark.parametrize("limit", ["scopes=commands", "expires=1d", "per_minute=100", "daily_tokens=5"])
async def test_a_limited_key_gets_no_way_to_log_in(product, limit):
    send = await through_a_key(product, "")
    assert (await send("user create ann")).json()["data"]["password"]
    await product.run(f"key set test-1 {limit}")
    for line in ("user create bob", "user reset-password admin", "sso set", "sso link someone admin"):
        refused = await send(line)
        assert (refused.status_code, "cannot set passwords" in refused.text) == (403, True), line
