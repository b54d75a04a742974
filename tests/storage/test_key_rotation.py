import re
from pathlib import Path

import pytest

import sparkx
from sparkx.core.errors import Conflict, InvalidInput, Unavailable
from sparkx.storage import key_check
from sparkx.storage.key_check import ENCRYPTED_COLUMNS
from tests.support.installs import opened
from tests.support.postgres import run_sql

# Each module that encrypts, and how often. A new use needs its column in ENCRYPTED_COLUMNS, and a row below.
ENCRYPTING = {
    "access/widgets.py": 1,
    "commands/sso.py": 1,
    "connectors/declaring.py": 2,
    "connectors/registration.py": 1,
    "connectors/store.py": 1,
    "ingest/sync/schedule.py": 1,
    "models/registration.py": 2,
    "models/store.py": 1,
    "storage/key_rotation.py": 1,
    "storage/secrets.py": 2,
    "tools/mcp/store.py": 1,
    "tools/web/providers.py": 1,
    "workflows/secrets.py": 1,
}


@pytest.fixture
async def install(database_url, tmp_path):
    """With a secret in each encrypted column. The other columns are let off their constraints."""
    async with opened(tmp_path / "home", database_url) as product:
        for table in dict(ENCRYPTED_COLUMNS):
            await product.db.execute(f"ALTER TABLE {table} RENAME TO real_{table}")
            await product.db.execute(f"CREATE TABLE {table} AS TABLE real_{table}")
        for table, column in ENCRYPTED_COLUMNS:
            token = product.services.secrets.encrypt(f"{table}.{column}")
            await product.db.execute(f"INSERT INTO {table} ({column}) VALUES (%s), (''), (NULL)", [token])
    return lambda **settings: opened(tmp_path / "home", database_url, **settings)


async def assert_all_open(install, **settings):
    async with install(**settings) as product:
        for table, column in ENCRYPTED_COLUMNS:
            [token] = await product.db.column(f"SELECT {column} FROM {table} WHERE {column} <> ''")
            assert product.services.secrets.decrypt(token) == f"{table}.{column}"
        return product.services.secrets.key


def test_no_encrypted_column_is_missed(database_url):
    named = run_sql(
        database_url,
        "SELECT table_name::text, column_name::text FROM information_schema.columns"
        " WHERE table_schema = 'public' AND column_name ~ 'encrypt|seal|secret'",
    )
    assert sorted(named) == sorted(ENCRYPTED_COLUMNS)
    root = Path(sparkx.__file__).parent
    uses = {str(path.relative_to(root)): re.findall(r"\.encrypt\(", path.read_text()) for path in root.rglob("*.py")}
    assert {name: len(found) for name, found in uses.items() if found} == ENCRYPTING


async def test_rotation_leaves_nothing_to_the_old_key(install):
    old = await assert_all_open(install)
    async with install() as product, install() as other:
        await other.db.value("SELECT 1")
        with pytest.raises(Conflict, match="Stop every server"):
            await product.run("secret rotate --yes", door="shell")
    async with install() as product:
        assert (await product.run("secret rotate --yes", door="shell")).data["secrets"] == len(ENCRYPTED_COLUMNS)
    assert await assert_all_open(install) != old
    with pytest.raises(Unavailable, match="does not hold the key"):
        await assert_all_open(install, secret_key=old.decode())


@pytest.mark.parametrize(("step", "is_changed"), [("record", False), ("move", True)])
async def test_a_crash_before_or_after_the_commit_loses_nothing(install, monkeypatch, step, is_changed):
    old = await assert_all_open(install)
    async with install() as product:
        with monkeypatch.context() as patch:
            patch.setattr(key_check, step, lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                await product.run("secret rotate --yes", door="shell")
    assert (await assert_all_open(install) != old) == is_changed


async def test_a_key_in_a_setting_is_replaced_by_one_in_a_variable(install, monkeypatch):
    monkeypatch.setenv("NEW_KEY", "n" * 32)
    async with install(secret_key=(await assert_all_open(install)).decode()) as product:
        for options, reason in (("", "--key-env"), ("--key-env UNSET_KEY", "32 characters")):
            with pytest.raises(InvalidInput, match=reason):
                await product.run(f"secret rotate --yes {options}", door="shell")
        await product.run("secret rotate --yes --key-env NEW_KEY", door="shell")
    await assert_all_open(install, secret_key="n" * 32)


async def test_an_install_goes_on_after_its_key_is_lost_and_again_when_it_is_found(install, tmp_path):
    async def reset():
        async with install(any_key=True) as product:
            return (await product.run("secret reset --yes", door="shell")).data["reset"]

    old = await assert_all_open(install)
    assert not await reset()
    (tmp_path / "home" / "secret.key").unlink()
    assert await reset()
    with pytest.raises(Unavailable, match="enter the key again"):
        await assert_all_open(install)
    (tmp_path / "home" / "secret.key").write_bytes(old)
    assert await reset()
    await assert_all_open(install)
