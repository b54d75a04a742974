"""/project and /files, and the route that programs download from."""

import asyncio
from urllib.parse import quote

import pytest

from sparkx.commands.events import AskFiles, Confirm
from sparkx.commands.line import command_line
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound, TooLarge
from sparkx.tools.workspace import projects

pytestmark = pytest.mark.slow


@pytest.fixture
async def product(new_product):
    return await new_product(embedder="none", worker=False, max_file_mb=1)


async def paths(product, line="files", **options):
    return [file["path"] for file in (await product.run(line, **options)).data["files"]]


async def test_projects_are_made_switched_renamed_and_deleted(product):
    admin = await product.principal()
    assert len(set(await asyncio.gather(*(projects.current(product.db, admin) for _ in range(4))))) == 1
    await product.run("files add", files={"a.txt": "first"})
    deleting = await product.run("files delete a.txt")
    await product.run("project create 年报")
    assert await paths(product) == []
    await product.run("files add", files={"a.txt": "second"})
    await product.run(deleting.line)
    assert (await paths(product), await paths(product, "files --project main")) == (["a.txt"], [])

    for line in ("project create MAIN", "project rename 年报 Main"):
        with pytest.raises(Conflict, match="already have"):
            await product.run(line)
    await product.run("project rename 年报 report")
    await product.run("project switch MAIN")
    listed = [{"name": "main", "files": 0, "size": 0}, {"name": "report", "files": 1, "size": 6}]
    assert (await product.run("project")).data == {"current": "main", "projects": listed}
    assert (await product.run("project delete main --yes")).data["current"] == "report"
    assert "its 1 file?" in (await product.run("project delete report")).text.en
    assert (await product.run("project delete report --yes")).data["current"] == "main"
    assert await paths(product) == []


async def test_files_reach_their_owner_and_not_even_an_admin(product):
    await product.run("user create mei")
    await product.run("project create diary", user="mei")
    await product.run("files add --folder 私人", user="mei", files={"日记 #1.html": "<p>mine</p>"})
    url = (await product.run("files download 私人/日记 #1.html", user="mei", door="api")).data["url"]
    own, admin = await product.client("mei"), await product.client()
    reply = await own.get(url)
    assert (reply.text, reply.headers["content-type"]) == ("<p>mine</p>", "application/octet-stream")
    assert reply.headers["content-disposition"] == f"attachment; filename*=utf-8''{quote('日记 #1.html')}"
    bare = url.partition("?")[0]
    assert [(await client.get(each)).status_code for client in (own, admin) for each in (url, bare)] == [
        200,
        200,
        404,
        404,
    ]
    assert (await own.get(bare, headers={"Authorization": ""})).status_code == 401
    assert (await own.get("/api/v1/files/%2e%2e/x")).status_code == 422
    for line in ("project switch diary", "project delete diary --yes", "files --project diary"):
        with pytest.raises(NotFound):
            await product.run(line)


async def test_the_chat_adds_attachments_and_previews_them(product):
    assert isinstance(await product.run("files add"), AskFiles)
    await product.run("files add", files={"--yes “a”.txt": "hello", "t.csv": "a;b\n1;2\n", "x.bin": bytes(range(256))})
    showing = [row.buttons[0].line for row in (await product.run("files")).tables[0].rows]
    text, table, binary = [await product.run(line) for line in showing]
    assert (text.body, table.tables[0].columns, table.tables[0].rows[0].cells) == ("hello", ["a", "b"], ["1", "2"])
    assert "no preview" in binary.text.en

    asked = await product.run("files add", files={"t.csv": "c,d"})
    assert isinstance(asked, Confirm)
    assert (await product.run("files show t.csv")).data["columns"] == ["a", "b"]
    await product.run(asked.line, files={"t.csv": "c,d"})
    assert (await product.run("files show t.csv")).data["columns"] == ["c", "d"]
    with pytest.raises(TooLarge, match="over 1 MB"):
        await product.run("files add", files={"small": "x", "big": "x" * 2_000_000})
    assert len(await paths(product)) == 3


async def test_only_the_shell_uses_paths_on_the_server(product, tmp_path):
    (tmp_path / "data/2026").mkdir(parents=True)
    for name in ("data/2026/报表.txt", "data/.hidden", "报表.txt"):
        (tmp_path / name).write_text(name)
    adding = command_line("files add", str(tmp_path / "data"), str(tmp_path / "报表.txt"))
    saving = command_line("files download", "data/2026/报表.txt", to=str(tmp_path / "data"))
    for line, door in ((adding, "chat"), (adding, "api"), (saving, "chat"), (saving, "api")):
        with pytest.raises(Forbidden):
            await product.run(line, door=door)
    assert (await product.run(adding, door="shell")).data["added"] == ["data/2026/报表.txt", "报表.txt"]
    await product.run(saving, door="shell")
    assert (tmp_path / "data/报表.txt").read_text() == "data/2026/报表.txt"
    with pytest.raises(Conflict, match="exists"):
        await product.run(saving, door="shell")
    with pytest.raises(InvalidInput, match="no file to read"):
        await product.run(command_line("files add", str(tmp_path / "missing")), door="shell")
    with pytest.raises(Conflict, match="Two of the files"):
        await product.run(command_line(adding, str(tmp_path / "data/报表.txt")), door="shell")
