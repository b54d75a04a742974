"""Every command that writes a file treats it alike. `run export` is tried in tests/workflows/test_research.py."""

import os
import stat
from pathlib import Path

import pytest

from sparkx.commands.saving import new_file, save
from sparkx.core.errors import Conflict, InvalidInput

WRITERS = [
    "config export",
    "flow export handbook-answer",
    "intent export default",
    "sample export default",
    "eval export quiz",
    "audit export",
    "kb export hr",
    "files download note.txt --to",
    "backup",
]


async def test_a_file_is_private_named_in_full_and_replaced_only_with_yes(new_product, tmp_path, monkeypatch):
    product = await new_product(embedder="none", worker=False)
    for line in ("kb create hr", "eval create quiz"):
        await product.run(line)
    await product.run("files add", files={"note.txt": "A note."})
    (folder := tmp_path / "out").mkdir()
    monkeypatch.chdir(folder)
    for line in WRITERS:
        (kept := folder / "kept").write_text("mine")
        kept.chmod(0o644)
        with pytest.raises(Conflict, match=r"kept exists.*--yes"):
            await product.run(f"{line} kept", door="shell")
        assert kept.read_text() == "mine", line
        for file, words in ((kept, "kept --yes"), (folder / "new", "new")):
            assert (await product.run(f"{line} {words}", door="shell")).data["file"] == str(file), line
            assert file.read_bytes() not in (b"", b"mine"), line
            assert stat.S_IMODE(file.stat().st_mode) == 0o600, line
            file.unlink()
        assert not os.listdir(folder), line


async def test_a_link_is_followed_and_what_is_no_file_is_never_replaced(tmp_path):
    (link := tmp_path / "link").symlink_to(real := tmp_path / "real")
    with pytest.raises(Conflict):
        await save(str(link), b"new", overwrite=False)
    await save(str(link), b"new", overwrite=True)
    assert (link.is_symlink(), real.read_bytes()) == (True, b"new")
    os.mkfifo(pipe := tmp_path / "pipe")
    for place in (pipe, tmp_path, f"{tmp_path}/missing/"):
        with pytest.raises(InvalidInput, match="is not a file"):
            await save(str(place), b"new", overwrite=True)
    with pytest.raises(InvalidInput, match="Cannot write"):
        await save(f"{tmp_path}/missing/file", b"new", overwrite=True)


def test_a_file_made_meanwhile_is_kept(tmp_path: Path):
    with pytest.raises(Conflict), new_file(str(tmp_path / "a"), overwrite=False):
        (tmp_path / "a").write_text("mine")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
