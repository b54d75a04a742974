import asyncio
import shutil
from uuid import uuid4

import pytest

from sparkx.commands.events import Confirm, Form
from sparkx.commands.line import command_line
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sparkx.ingest.sync import store
from tests.support.site import zipped

pytestmark = pytest.mark.slow


async def add(product, folder, **options):
    return await product.run(command_line("source add", "docs", str(folder), wait=True, **options), door="shell")


def counts(result):
    return [result.data[name] for name in ("added", "updated", "deleted", "unchanged", "skipped")]


async def test_changes_and_deletions_follow_and_the_rest_is_not_read_again(product, folder, names):
    (folder / "same.md").write_text("Cherries are small.")
    (folder / "broken.pdf").write_text("%PDF-1.7 and no more")
    (folder / "main.c").write_text("int main;")
    (folder.parent / "secret.md").write_text("secret")
    (folder / "link.md").symlink_to(folder.parent / "secret.md")
    first = await add(product, folder)
    assert counts(first) == [4, 0, 0, 0, 0]
    assert [each["document"] for each in first.data["problems"]] == ["broken.pdf"]
    (folder / "a.md").write_text("Apricots are orange.")
    (folder / "sub/b.md").rename(folder / "b.md")
    assert counts(await product.run("source sync notes")) == [1, 1, 1, 2, 0]
    assert await names() == ["a.md", "b.md", "broken.pdf", "same.md"]
    assert await product.search("apricots") == ["a.md"]
    assert await product.search("bananas") == ["b.md"]
    assert await product.db.column("SELECT DISTINCT document_id FROM versions WHERE number > 1") == [
        await product.db.value("SELECT id FROM documents WHERE name = 'a.md'")
    ]


async def test_what_cannot_be_listed_is_not_deleted(product, folder, names):
    (folder / "z.zip").write_bytes(zipped({"c.md": "Cherries."}))
    await add(product, folder)
    (folder / "z.zip").write_bytes(b"half copied")
    assert counts(await product.run("source sync notes")) == [0, 0, 0, 2, 1]
    shutil.rmtree(folder)
    assert "cannot be read" in (await product.run("source sync notes")).data["error"]
    folder.mkdir()
    assert (await product.run("source sync notes")).tone == "error"
    assert "mounted" in (await product.run("source show notes")).text.en
    assert await names() == ["a.md", "sub/b.md", "z.zip/c.md"]


async def test_documents_from_elsewhere_are_never_touched(product, folder, names):
    await product.add("docs", {"a.md": "Apples are red."})
    (folder / "c.md").write_text("Cherries.")
    assert counts(await add(product, folder)) == [2, 0, 0, 0, 1]
    await product.add("docs", {"c.md": "Corrected by hand."}, door="api")
    (folder / "a.md").write_text("Apricots.")
    assert counts(await product.run("source sync notes")) == [0, 0, 0, 1, 2]
    (folder / "a.md").unlink()
    (folder / "c.md").unlink()
    assert counts(await product.run("source sync notes")) == [0, 0, 0, 1, 0]
    assert isinstance(await product.run("source delete notes"), Confirm)
    await product.run("source delete notes --yes")
    assert await names() == ["a.md", "c.md"]


async def test_deleting_can_keep_the_documents(product, folder, names):
    await add(product, folder)
    stop = next(each for each in (await product.run("source show notes")).buttons if "keep" in each.line)
    await product.run((await product.run(stop.line)).line)
    assert (await product.run("source")).data["sources"] == []
    assert await names() == ["a.md", "sub/b.md"]


async def test_the_schedule_queues_a_due_source_once(product, folder, names):
    await add(product, folder, every="2h")
    (folder / "a.md").unlink()
    await product.services.sync.queue_due()
    assert await product.db.value("SELECT requested FROM sync_sources") == 1
    await product.db.execute("UPDATE sync_sources SET synced_at = now() - interval '2 hours'")
    await asyncio.gather(*(product.services.sync.queue_due() for _ in range(4)))
    await product.until("SELECT served > 1 FROM sync_sources")
    assert await product.db.value("SELECT requested FROM sync_sources") == 2
    assert await names() == ["sub/b.md"]


async def test_a_second_worker_waits_until_the_first_falls_silent(product, folder, names):
    await add(product, folder)
    (folder / "a.md").unlink()
    source_id, first = await product.db.value("SELECT id FROM sync_sources"), uuid4()
    await product.db.execute("UPDATE sync_sources SET lease = %s, lease_until = now() + interval '1 hour'", [first])
    await store.request(product.db, source_id)
    await product.until(f"SELECT 1 FROM procrastinate_jobs WHERE task_name = '{store.SYNC_JOB}' AND status = 'doing'")
    await asyncio.sleep(1)
    assert "a.md" in await names()
    await product.db.execute("UPDATE sync_sources SET lease_until = now()")
    await product.until("SELECT served = 2 FROM sync_sources")
    assert await names() == ["sub/b.md"]
    assert not await store.renew_lease(product.db, source_id, first)


async def test_a_failure_right_after_adding_does_not_orphan_the_document(product, folder, names, monkeypatch):
    real_add, failures = product.services.intake.add, [RuntimeError("the worker died")]

    async def add_then_fail(*arguments):
        addition = await real_add(*arguments)
        if failures:
            raise failures.pop()
        return addition

    monkeypatch.setattr(product.services.intake, "add", add_then_fail)
    assert counts(await add(product, folder)) == [1, 0, 0, 1, 0]
    await product.run("source delete notes --yes")
    assert await names() == []


async def test_who_may_do_what_and_bad_arguments(product, folder):
    assert isinstance(await product.run("source add docs"), Form)
    with pytest.raises(Forbidden):
        await product.run(command_line("source add", "docs", str(folder)))
    for options in ({"every": "5s"}, {"every": "0m"}, {"kind": "site"}, {"branch": "main"}, {"depth": 99}):
        with pytest.raises(InvalidInput):
            await add(product, folder, **options)
    await add(product, folder)
    with pytest.raises(Conflict):
        await add(product, folder)
    await product.run("kb share docs --user ann --role reader")
    assert (await product.run("source list", user="ann")).data["sources"] == []
    for line in ("source show notes", "source sync notes", "source delete notes --yes"):
        with pytest.raises(NotFound):
            await product.run(line, user="ann")
