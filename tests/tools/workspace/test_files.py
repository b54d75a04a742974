import asyncio
import io
import os
import re

import pytest

from sparkx.core.errors import Conflict, NotFound, TooLarge
from sparkx.knowledge import originals
from sparkx.retrieval.settings import RetrievalSettings
from sparkx.tools.tool import Context
from sparkx.tools.workspace import projects
from sparkx.tools.workspace.files import Workspace
from sparkx.tools.workspace.quota import Quota

pytestmark = pytest.mark.slow


@pytest.fixture
async def product(new_product):
    return await new_product(embedder="none", worker=False, workspace_mb=1, workspace_files=8)


@pytest.fixture
async def workspace(product):
    return product.services.tools.workspace((await projects.current(product.db, await product.principal())).id)


@pytest.fixture
async def use(product, workspace):
    tools = {tool.name: tool for tool in await product.services.tools.built_in("files")}
    context = Context(await (await product.call()).scope(), workspace.project_id, "key", RetrievalSettings())
    return lambda name, **arguments: tools[f"files.{name}"].run(context, arguments)


async def contents(workspace):
    return {file.path: await workspace.read(file.path) for file in await workspace.list()}


async def test_a_blob_goes_only_with_the_last_row_of_any_table(product, workspace):
    data, blobs = b"The kiln is in the yard.", product.services.blobs
    await product.run("kb create hr")

    async def add_both():
        await product.run("doc add hr", files={"kiln.txt": data}, door="api")
        return blobs.path((await workspace.write("kiln.txt", data)).digest)

    blob = await add_both()
    await product.run("doc delete hr kiln.txt --yes")
    assert not await product.db.value("SELECT count(*) FROM versions")
    assert await workspace.read("kiln.txt") == data

    await add_both()
    await product.run("files delete kiln.txt --yes")
    assert blob.read_bytes() == data

    await product.db.execute(
        "CREATE TABLE later (blob text); CREATE TRIGGER release_blob AFTER DELETE ON later"
        " FOR EACH ROW EXECUTE FUNCTION release_blob()"
    )
    async with product.db.transaction() as tx:
        await tx.execute("INSERT INTO later VALUES (%s)", [(await originals.keep(tx, blobs, io.BytesIO(data))).digest])
    await product.run("doc delete hr kiln.txt --yes")
    assert blob.exists()
    await product.db.execute("DELETE FROM later")
    await originals.sweep(product.db, blobs)
    assert not blob.exists()

    versions = [blobs.path((await workspace.write("a.txt", each)).digest) for each in (b"old", b"new")]
    await originals.sweep(product.db, blobs)
    assert [each.exists() for each in versions] == [False, True]
    await product.run("project delete main --yes")
    assert not versions[1].exists()
    with pytest.raises(NotFound, match="project is not there"):
        await workspace.write("a.txt", b"late")


async def test_quotas_and_clashes_refuse_a_change_and_lose_nothing(product, workspace):
    await workspace.write("big", b"x" * 1_000_000)
    await workspace.write("big", b"y" * 1_000_000)
    with pytest.raises(TooLarge, match="at most 1 MB"):
        await workspace.write("more", b"z" * 50_000)
    await workspace.write("notes/a", b"a")
    for path in ("big/inside", "notes"):
        with pytest.raises(Conflict, match="both a file and a folder"):
            await workspace.write(path, b"")
    outcomes = await asyncio.gather(*(workspace.write(f"n{n}", b"") for n in range(9)), return_exceptions=True)
    assert sum(isinstance(each, TooLarge) and "at most 8 files" in str(each) for each in outcomes) == 3
    assert await workspace.read("big") == b"y" * 1_000_000

    await Workspace(product.db, product.services.blobs, workspace.project_id, Quota(files=2)).delete("big")
    assert len(await workspace.list()) == 7


async def test_a_folder_is_checked_in_with_its_regular_files_only(workspace, tmp_path):
    for path in ("same", "changed", "gone", "deep/gone", "raced"):
        await workspace.write(path, b"before")
    folder, outside = tmp_path / "run", tmp_path / "outside"
    before = await workspace.check_out(folder)
    outside.mkdir()
    (outside / "private").write_text("private")
    (folder / "link").symlink_to(outside / "private")
    (folder / "linked").symlink_to(outside)
    os.mkfifo(folder / "pipe")
    (folder / "changed").write_text("after")
    for path in ("gone", "deep/gone", "raced"):
        (folder / path).unlink()
    (folder / "gone").mkdir()
    for path, text in {"gone/new": "1", "two\nlines": "2", "cafe\u0301": "3", "café": "4"}.items():
        (folder / path).write_text(text)
    (folder / "gone/new").chmod(0)
    await workspace.write("raced", b"meanwhile")

    written = {"café": b"4", "café~": b"3", "changed": b"after", "gone/new": b"1", "two%0Alines": b"2"}
    assert await workspace.check_in(folder, before) == list(written)
    kept = written | {"raced": b"meanwhile", "same": b"before"}
    assert await contents(workspace) == kept

    before = await workspace.check_out(folder := tmp_path / "again")
    (folder / "same").unlink()
    os.truncate(folder / "changed", 1 << 40)
    with pytest.raises(TooLarge, match="nothing was saved"):
        await workspace.check_in(folder, before)
    assert await contents(workspace) == kept


async def test_the_tools_write_list_and_read(product, workspace, use):
    marks = {t.name: (t.safe, t.idempotent, t.in_order) for t in await product.services.tools.built_in("files")}
    assert marks["files.list"] == marks["files.read"] == (True, True, True)
    assert marks["files.write"] == marks["files.edit"] == (False, False, True)
    assert (await use("list")).text == "There are no files here."
    assert (await use("write", path="/workspace/notes/计划.md", content="第一步")).files == ["notes/计划.md"]
    await workspace.write("notes.png", b"\x89PNG\r\n")
    await workspace.write("gbk.txt", "预算是一百元".encode("gbk"))
    assert (await use("list", folder="/workspace/notes/")).text == "notes/计划.md (9 bytes)"
    assert (await use("read", path="gbk.txt")).text == "预算是一百元"
    assert "binary" in (await use("read", path="notes.png")).text
    assert (await use("read", path="gbk.txt", offset=6)).is_error
    with pytest.raises(NotFound, match=r"Did you mean “gbk\.txt”"):
        await use("read", path="GBK.txt")

    for text in ("".join(f"字{n}" for n in range(3000)), "".join(f"line {n}\n" for n in range(3000))):
        await workspace.write("long.txt", text.encode("utf-16"))
        pages, offset = [], 0
        while offset is not None:
            page, _, note = (await use("read", path="long.txt", offset=offset)).text.rpartition("\n")
            pages.append(page)
            offset = int(found[1]) if (found := re.search(r"files\.read with offset=(\d+)", note)) else None
        assert "".join(pages) == text
        assert all(3900 < len(page) <= 4000 for page in pages[:-1])


async def test_edits_at_the_same_time_lose_nothing(workspace, use):
    await use("write", path="list.txt", content="".join(f"<{n}>" for n in range(12)))
    await asyncio.gather(*(use("edit", path="list.txt", old=f"<{n}>", new=f"[{n}]") for n in range(12)))
    assert (await workspace.read("list.txt")).decode() == "".join(f"[{n}]" for n in range(12))


async def test_a_csv_file_that_a_tool_writes_holds_no_formula(workspace, use, tmp_path):
    harmless = 'who, "sum"\nbo,-5.5\n-,+1e-3\n'
    await use("write", path="plain.csv", content=harmless)
    await use("write", path="sums.CSV", content='who,sum\n@bo,-5\n"=A1,B1",-2+3\n')
    await use("edit", path="sums.CSV", old="-5", new="=1+1")
    await workspace.add({"own.csv": written_to(tmp_path / "own", b"=1+1\n")})
    before = await workspace.check_out(tmp_path / "job")
    written_to(tmp_path / "job/old.csv", "姓名;金额\n=1+1;-1,5\na,=1;0\n".encode("gbk"))
    written_to(tmp_path / "job/wide.tsv", "=1\t姓名\n".encode("utf-16"))
    await workspace.check_in(tmp_path / "job", before)
    assert await contents(workspace) == {
        "plain.csv": harmless.encode(),
        "sums.CSV": b"who,sum\r\n'@bo,'=1+1\r\n\"'=A1,B1\",'-2+3\r\n",
        "own.csv": b"=1+1\n",
        "old.csv": "姓名;金额\r\n'=1+1;-1,5\r\na,'=1;0\r\n".encode("gbk"),
        "wide.tsv": "'=1\t姓名\r\n".encode("utf-16"),
    }


def written_to(path, data):
    path.write_bytes(data)
    return path
