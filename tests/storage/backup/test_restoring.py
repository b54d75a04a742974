import asyncio
import gzip
import io
import shutil
import stat
import tarfile

import psycopg
import pytest

from sparkx.commands.line import command_line
from sparkx.core.errors import Conflict, Forbidden, InvalidInput
from sparkx.core.settings import Settings
from sparkx.storage import migrate as migrate_module
from sparkx.storage.backup import catalogue, taking
from sparkx.storage.backup.file import Reader, Writer
from sparkx.storage.migrate import MIGRATIONS, known_revisions
from sparkx.storage.startup import ready_database
from tests.formats import contents
from tests.support.installs import opened, restore
from tests.support.postgres import run_sql

QUERIES = ("how much holiday do I have", "paid leave train", "食堂几点开门", "ERR_1042 printer", "price of a hot drink")


async def results(product):
    return [(await product.run(command_line("search", each, kb="hr"))).data["results"] for each in QUERIES]


def everything_in(url):
    """Rows, and all that keeps them right."""
    with psycopg.connect(url) as connection:
        tables = catalogue.tables(connection).keys() - {"audit_log"}
        rows = {name: sorted(connection.execute(f"SELECT t::text FROM {name} t")) for name in tables}
        indexes = sorted(connection.execute("SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'"))
        return rows, indexes, sorted(catalogue.foreign_keys(connection)), sorted(catalogue.triggers(connection))


def files_in(home):
    return sorted(path.name for path in home.rglob("*") if path.is_file())


def forged(source, change=None, extra=None, **manifest):
    """Altered, and with a checksum that matches."""
    made, reader = io.BytesIO(), Reader(io.BytesIO(source), lambda _: None)
    writer = Writer(made, reader.manifest.model_copy(update=manifest), lambda _: None)
    for member in reader.members():
        if member.table:
            rows = member.rows()
            writer.add_part(member.table, 0, change(member.table, rows) if change else rows)
        else:
            writer.add(member.name, member.whole())
    for name, content in (extra or {}).items():
        writer.add(name, content)
    writer.finish()
    return made.getvalue()


@pytest.fixture
async def small(database_url, tmp_path):
    async with opened(tmp_path / "old", database_url) as product:
        await product.run("kb create hr")
        await product.run("doc add hr", door="api", files={"a.md": "Ten days of leave."})
        token = product.services.secrets.encrypt("hidden")
        await product.db.execute("INSERT INTO web_search VALUES (true, 'tavily', '', %s)", [token])
        await product.run(f"backup {tmp_path}/file", door="shell")
        yield product


async def stored_secret(home, url, **settings):
    async with opened(home, url, **settings) as product:
        return product.services.secrets.decrypt(await product.db.value("SELECT encrypted_key FROM web_search"))


@pytest.mark.slow
async def test_an_install_moves_to_a_plain_users_database_and_a_bucket_and_back(
    database_url, postgres, new_database_url, tmp_path, embedder, chat_server, s3_url, monkeypatch
):
    monkeypatch.setattr(taking, "PART_BYTES", 999)
    async with opened(tmp_path / "first", database_url, embedder, **contents.SETTINGS) as product:
        await contents.fill(product, chat_server)
    async with opened(tmp_path / "first", database_url, embedder) as product:
        before = await results(product)
        await product.run(f"backup {tmp_path}/one", door="shell")
    assert stat.S_IMODE((tmp_path / "one").stat().st_mode) == 0o600
    assert before[0][0]["document"] == "handbook.md", "only vectors link holiday to leave"

    run_sql(postgres.url(), "CREATE ROLE mover LOGIN PASSWORD 'moving'")
    run_sql(postgres.url(), "CREATE DATABASE moved OWNER mover")
    run_sql(postgres.url("moved"), "CREATE EXTENSION vector")
    plain = postgres.url("moved").replace(f"sparkx:{postgres.password}", "mover:moving")
    assert (await restore(tmp_path / "one", tmp_path / "second", plain, s3_url=s3_url)).tone == "success"
    assert everything_in(plain) == everything_in(database_url)
    assert files_in(tmp_path / "second") == ["secret.key"]
    async with opened(tmp_path / "second", plain, embedder, s3_url=s3_url) as product:
        assert await results(product) == before
        await product.run(f"backup {tmp_path}/two", door="shell")

    await restore(tmp_path / "two", tmp_path / "third", url := new_database_url())
    async with opened(tmp_path / "third", url, embedder, **contents.SETTINGS) as product:
        assert await results(product) == before
        await contents.check(product, chat_server)


async def test_a_restore_into_a_bucket_that_is_in_use_warns_of_sharing_it(small, new_database_url, tmp_path, s3_url):
    first, second = [await restore(tmp_path / "file", tmp_path / n, new_database_url(), s3_url=s3_url) for n in "ab"]
    assert (first.tone, second.tone) == ("success", "warning")
    assert "another install" in second.text.en


def test_a_compressed_backup_and_an_exported_base_are_told_from_damage():
    for content, fix in ((gzip.compress(bytes(999)), "gunzip"), (b"PK\x03\x04", "kb import")):
        with pytest.raises(InvalidInput, match=fix):
            Reader(io.BytesIO(content), lambda _: None)


async def test_what_changes_during_a_backup_is_not_in_it(small, new_database_url, tmp_path):
    loop, services, waiting = asyncio.get_running_loop(), small.services, ["kb create late", "kb delete hr --yes"]
    await small.db.execute("INSERT INTO graph_mirror (stamp) VALUES ('current')")

    def meanwhile(_):
        while waiting:
            asyncio.run_coroutine_threadsafe(small.run(waiting.pop()), loop).result()

    arguments = (small.db.pool.conninfo, tmp_path / "file", services.blobs, services.secrets)
    await asyncio.to_thread(taking.back_up, *arguments, with_key=True, advance=meanwhile)
    assert await small.db.column("SELECT name FROM knowledge_bases") == ["late"]
    await restore(tmp_path / "file", tmp_path / "new", url := new_database_url())
    assert run_sql(url, "SELECT name FROM knowledge_bases") == [("hr",)]
    assert run_sql(url, "SELECT stamp FROM graph_mirror") == [(None,)]
    async with opened(tmp_path / "new", url, worker=True) as product:
        await product.until("SELECT 1 FROM versions WHERE status = 'ready'")
        assert await product.search("leave") == ["a.md"]


async def test_a_bad_file_is_refused_and_a_good_one_then_restores(small, new_database_url, tmp_path):
    good, url, home = (tmp_path / "file").read_bytes(), new_database_url(), tmp_path / "new"
    with tarfile.open(tmp_path / "file") as archive:
        members = archive.getmembers()
    digest = next(each.name for each in members if each.name.startswith("blobs/"))[6:].encode()
    tables = Reader(io.BytesIO(good), lambda _: None).manifest.tables
    places = [place for each in members for place in (each.offset + 3, each.offset_data + 9)] + [len(good) - 1]
    bad = [good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :] for place in places]
    bad += [b"", b"text" * 999, good[:-1], good[: members[-1].offset], good + b"x"]
    bad += [forged(good, extra={name: b"x"}) for name in ("../escape", "blobs/../x", "blobs/" + "0" * 64)]
    bad += [
        forged(good, lambda table, rows: bytes(5 << 20)),
        forged(good, lambda table, rows: rows.replace(digest, b"../../secret.key")),
        forged(good, lambda table, rows: b"" if table == "documents" else rows),
        forged(good, tables=tables | {"users": ["id) FROM PROGRAM 'true' --"]}),
    ]
    before = everything_in(url)
    async with opened(home, url, any_key=True) as product:
        newer = [(forged(good, **change), "newer SparkX") for change in ({"format": 2}, {"revision": "9999"})]
        for content, reason in [(each, "not a whole SparkX backup|newer SparkX") for each in bad] + newer:
            (tmp_path / "bad").write_bytes(content)
            with pytest.raises(InvalidInput, match=reason):
                await product.run(f"restore {tmp_path}/bad", door="shell")
    assert (everything_in(url), files_in(home)) == (before, [])
    await restore(tmp_path / "file", home, url)
    assert await stored_secret(home, url) == "hidden"


async def test_only_an_empty_install_that_is_not_running_is_filled(small, new_database_url, tmp_path):
    for line in (f"backup {tmp_path}/other", f"restore {tmp_path}/file", "secret rotate --yes"):
        with pytest.raises(Forbidden, match="only from the shell"):
            await small.run(line, door="api")
    with pytest.raises(Conflict, match="already holds data"):
        await small.run(f"restore {tmp_path}/file", door="shell")
    async with opened(tmp_path / "new", url := new_database_url()) as running:
        await running.db.value("SELECT 1")
        with pytest.raises(Conflict, match="Stop every server"):
            await restore(tmp_path / "file", tmp_path / "new", url)
    run_sql(url, "CREATE TABLE theirs (n int)")
    with pytest.raises(Conflict, match="theirs, which is not SparkX's"):
        await restore(tmp_path / "file", tmp_path / "new", url)
    assert run_sql(url, "TABLE theirs") == []

    run_sql(url, "DROP TABLE theirs")
    earlier = (tmp_path / "new" / "secret.key").read_text()
    await restore(tmp_path / "file", tmp_path / "new", url)
    assert [path.read_text() for path in (tmp_path / "new").glob("secret.key.*")] == [earlier]


async def test_the_key_may_be_left_out_given_again_replaced_or_lost(small, new_database_url, tmp_path):
    key, bare = small.services.secrets.key, tmp_path / "bare"
    assert "key is left out" in (await small.run(f"backup {bare} --without-key", door="shell")).text.en
    assert key in (tmp_path / "file").read_bytes()
    assert key not in bare.read_bytes()
    with pytest.raises(InvalidInput, match=r"SPARKX_SECRET_KEY.*--lost-key"):
        await restore(bare, tmp_path / "a", url := new_database_url())
    await restore(bare, tmp_path / "a", url, secret_key=key.decode())
    assert await stored_secret(tmp_path / "a", url, secret_key=key.decode()) == "hidden"

    await restore(tmp_path / "file", tmp_path / "b", url := new_database_url(), secret_key="n" * 32)
    assert await stored_secret(tmp_path / "b", url, secret_key="n" * 32) == "hidden"

    await restore(bare, tmp_path / "c", url := new_database_url(), "--lost-key")
    async with opened(tmp_path / "c", url) as product:
        assert await product.db.column("SELECT name FROM documents") == ["a.md"]


async def test_a_backup_replaces_only_with_yes_and_tells_of_a_lost_original(small, tmp_path):
    with pytest.raises(Conflict, match="--yes"):
        await small.run(f"backup {tmp_path}/file", door="shell")
    for place, reason in ((tmp_path, "is not a file"), (tmp_path / "no" / "file", "Cannot write")):
        with pytest.raises(InvalidInput, match=reason):
            await small.run(f"backup {place}", door="shell")
    [blob] = small.services.blobs.stored()
    small.services.blobs.path(blob.digest).write_text("rotten")
    result = await small.run(f"backup {tmp_path}/file --yes", door="shell")
    assert (result.tone, result.data["lost"]) == ("warning", [blob.digest])


@pytest.mark.slow
async def test_an_upgrade_leaves_a_copy_for_going_back_that_later_releases_read_too(
    database_url, tmp_path, monkeypatch
):
    home, present = tmp_path / "home", known_revisions()[-1]
    later = shutil.copytree(MIGRATIONS, tmp_path / "later")
    (later / "versions" / "9999_later.py").write_text(
        f"from alembic import op\nrevision = '9999'\ndown_revision = '{present}'\n"
        "def upgrade(): op.execute('ALTER TABLE documents RENAME name TO renamed')\n"
    )
    copy = home / "backups" / f"before-upgrade-{present}.sparkx"
    async with opened(home) as product:
        await product.run("kb create hr")
        await product.run("doc add hr", door="api", files={"a.md": "Ten days of leave."})
        assert not copy.parent.exists()
        copy.parent.mkdir()
        for old in ("0001", "0002", "0003"):
            copy.with_name(f"before-upgrade-{old}.sparkx").touch()
        with monkeypatch.context() as patch:
            patch.setattr(migrate_module, "MIGRATIONS", later)
            with ready_database(Settings(home=home, database_url=None)) as conninfo:
                assert run_sql(conninfo, "SELECT renamed FROM documents") == [("a.md",)]
            elsewhere = await restore(copy, tmp_path / "other", database_url)
    assert run_sql(database_url, "SELECT renamed FROM documents") == [("a.md",)]
    assert elsewhere.data["missing_originals"] == 1
    assert [name[15:19] for name in files_in(copy.parent)] == ["0002", "0003", present]

    (home / "postgres").rename(home / "postgres.upgraded")
    assert (await restore(copy, home)).tone == "success"
