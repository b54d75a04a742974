import os
import shutil
import socket
import subprocess
import zipfile

import pytest

from sparkx.commands.line import command_line
from sparkx.core.errors import Forbidden, TooLarge, Unavailable
from sparkx.core.settings import Settings
from sparkx.ingest.sync.git import snapshot

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def commit(folder):
    for arguments in (["init", "-b", "main"], ["add", "-A"], ["commit", "-m", "Change"]):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@test", *arguments]
        subprocess.run(command, cwd=folder, env={"PATH": os.environ["PATH"]}, check=True, capture_output=True)


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.mark.parametrize("door", ["chat", "shell"])
async def test_a_repository_is_kept_in_step(product, folder, site, names, door):
    (folder.parent / "secret.md").write_text("secret")
    (folder / "link.md").symlink_to(folder.parent / "secret.md")
    (folder / ".gitattributes").write_text("sub export-ignore")
    (folder / "年假.md").write_text("年假十天。")
    commit(folder)
    site.serve_git(folder.parent)
    location = f"{site.url}/notes" if door == "chat" else str(folder)
    await product.run(command_line("source add", "docs", location, kind="git", branch="main", wait=True), door=door)
    assert await names() == ["a.md", "sub/b.md", "年假.md"]
    (folder / "a.md").unlink()
    commit(folder)
    assert (await product.run("source sync notes")).data["unchanged"] == 2
    shutil.rmtree(folder)
    assert "git failed" in (await product.run("source sync notes")).data["error"]
    assert await names() == ["sub/b.md", "年假.md"]


async def test_git_connects_to_the_checked_address_with_the_login(folder, new_site, scratch, monkeypatch):
    """Only the guard's own look-up says that localhost is 127.0.0.2."""
    commit(folder)
    site = new_site("127.0.0.2")
    site.serve_git(folder.parent)
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **options: resolve("127.0.0.2", *rest, **options))
    url = f"http://ann:hunter2@localhost:{site.port}/notes"
    archive = await snapshot(Settings(allowed_hosts="127.0.0.2"), url, "", scratch, by_operator=False)
    assert "a.md" in zipfile.ZipFile(archive).namelist()
    assert site.requests[0][1]["Authorization"] == "Basic YW5uOmh1bnRlcjI="


async def test_git_reaches_no_private_host_directly_or_by_redirect(site, new_site, scratch):
    other, settings = new_site("127.0.0.2"), Settings(allowed_hosts="127.0.0.1")
    with pytest.raises(Forbidden):
        await snapshot(settings, f"{other.url}/a.git", "", scratch, by_operator=False)
    refs = "/a.git/info/refs?service=git-upload-pack"
    site.redirect(refs, other.url + refs)
    with pytest.raises(Unavailable, match="302"):
        await snapshot(settings, f"{site.url}/a.git", "", scratch, by_operator=False)
    assert not other.requests


async def test_git_never_asks_for_a_login(site, scratch):
    site.put("/a.git/info/refs?service=git-upload-pack", status=401, WWW_Authenticate='Basic realm="git"')
    with pytest.raises(Unavailable, match="prompts disabled"):
        await snapshot(Settings(), f"{site.url}/a.git", "", scratch, by_operator=True)


async def test_a_repository_is_bounded_in_size(folder, scratch):
    (folder / "big.bin").write_bytes(os.urandom(2 * 1024 * 1024))
    commit(folder)
    with pytest.raises(TooLarge):
        await snapshot(Settings(max_unpacked_mb=1), str(folder), "", scratch, by_operator=True)
