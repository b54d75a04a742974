import time

import pytest

from sparkx.access import keys, users
from sparkx.core.errors import Forbidden, InvalidInput, Unauthenticated


@pytest.mark.parametrize("password", ["", "admin", "password"])
async def test_there_is_no_default_password(product, password):
    with pytest.raises(Unauthenticated):
        await users.log_in(product.db, "admin", password)


async def test_the_first_password_is_set_once(product):
    assert await users.set_first_password(product.db, "first")
    assert not await users.set_first_password(product.db, "second")
    assert (await users.log_in(product.db, "Admin ", "first")).is_admin


async def test_a_reset_ends_the_old_password_and_its_logins(product):
    old = (await product.run("user create ann")).secret
    ann, logged_in = await users.log_in(product.db, "ann", old), time.time()
    assert await users.current(product.db, ann.id, logged_in) == ann
    new = (await product.run("user reset-password ann", door="shell")).secret
    with pytest.raises(Unauthenticated):
        await users.log_in(product.db, "ann", old)
    with pytest.raises(Unauthenticated):
        await users.current(product.db, ann.id, logged_in)
    assert await users.log_in(product.db, "ann", new) == ann
    assert (await product.db.value("SELECT password_hash FROM users WHERE name = 'ann'")).startswith("$argon2id$")


async def test_role_and_status_apply_at_once_to_logins_and_keys(product):
    await product.run("user create ann")
    key, logged_in = (await product.run("key create k", user="ann")).secret, time.time()
    await product.run("user set ann role=editor")
    ann = (await keys.admitted(product.db, key)).holder
    assert ann.role == (await users.current(product.db, ann.id, logged_in)).role == "editor"
    await product.run("user disable ann")
    with pytest.raises(Unauthenticated):
        await keys.admitted(product.db, key)
    await product.run("user enable ann")
    assert (await keys.admitted(product.db, key)).holder == ann
    with pytest.raises(Unauthenticated):
        await users.current(product.db, ann.id, logged_in)


async def test_keys_are_hashed_and_can_be_revoked(product):
    key = (await product.run("key create k")).data["key"]
    assert key not in await product.db.value("SELECT k::text FROM api_keys k")
    await product.run("key revoke k --yes")
    with pytest.raises(Unauthenticated):
        await keys.admitted(product.db, key)


async def test_a_member_manages_only_their_own_keys(product):
    await product.run("user create ann")
    await product.run("key create k")
    assert (await product.run("key list", user="ann")).data == {"keys": []}
    for line in ("key create x --user admin", "key revoke k --user admin --yes"):
        with pytest.raises(Forbidden):
            await product.run(line, user="ann")


async def test_a_short_password_is_refused(product):
    with pytest.raises(InvalidInput, match="at least 8"):
        await product.run("user create ann", values={"password": "short"})
