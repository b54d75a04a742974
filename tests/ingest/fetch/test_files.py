import os
import stat
import struct
import zipfile

import pytest

from sparkx.core.errors import Forbidden, TooLarge
from sparkx.ingest.fetch import archives
from tests.support.site import zipped

MEGABYTE = 1024 * 1024


def unflagged(name, encoding):
    raw = name.encode(encoding)
    return zipped({"x" * len(raw): "text"}).replace(b"x" * len(raw), raw)


def patched(archive, offset, value):
    """With a field of the first entry in its central directory changed."""
    at = archive.index(b"PK\x01\x02") + offset
    return archive[:at] + value + archive[at + len(value) :]


async def test_a_folder_gives_its_files_and_those_of_its_archives(fetch, tmp_path):
    root = tmp_path / "docs"
    for name in ("a.md", "sub/b.md", ".git/config", "~$a.docx", "Thumbs.db", os.fsdecode("制度.md".encode("gbk"))):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text")
    (root / "sub/one.zip").write_bytes(zipped({"a.md": "packed"}))
    (root / "loop").symlink_to(root)
    os.mkfifo(root / "pipe.md")
    got = await fetch(root)
    assert got.files == {"a.md": b"text", "制度.md": b"text", "sub/b.md": b"text", "sub/one.zip/a.md": b"packed"}
    assert not got.errors


async def test_only_the_operator_names_paths(fetch, tmp_path):
    with pytest.raises(Forbidden):
        await fetch(tmp_path, by_operator=False)
    got = await fetch(f"file://{tmp_path}", by_operator=False)
    assert not got.files
    assert "http" in str(*got.errors.values())


async def test_records_leave_other_files_out_and_nothing_is_an_error(fetch):
    got = await fetch(files={"a.zip": zipped({"a.jsonl": "{}", "a.md": "x"}), "b.zip": zipped({})}, records=True)
    assert list(got.files) == ["a.jsonl"]
    assert "no files" in str(got.errors["b.zip"])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("人事/员工手册.md", "gbk"),
        ("图片.md", "gbk"),
        ("運營規範誠.md", "gbk"),
        ("人事/员工手册.md", "utf-8"),
        ("résumé.md", "utf-8"),
        ("отчёт.md", "utf-8"),
        ("Résumé final.md", "cp437"),
    ],
)
async def test_names_without_the_utf8_flag(fetch, name, encoding):
    assert list((await fetch(files={"a.ZIP": unflagged(name, encoding)})).files) == [name]


async def test_clutter_links_and_climbing_names_are_harmless(fetch):
    link = zipfile.ZipInfo("link.md")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    names = ["../../up.md", "/root.md", "win\\dows.md", "./here.md", "__MACOSX/._a.md", "d/.DS_Store", "d/"]
    got = await fetch(files={"a.zip": zipped(dict.fromkeys([*names, link], "up.md"))})
    assert list(got.files) == ["up.md", "root.md", "win/dows.md", "here.md"]


async def test_files_of_one_name_are_both_kept(fetch):
    got = await fetch(files={"a.zip": zipped({"a.md": "1"}), "b.zip": zipped({"a.md": "2", "../a.md": "3"})})
    assert got.files == {"a.md": b"1", "a (2).md": b"2", "a (3).md": b"3"}


@pytest.mark.parametrize(
    ("offset", "value", "reason"),
    [(8, b"\x01", "password"), (10, b"\x0c", "Deflate"), (24, struct.pack("<I", 10), "damaged")],
    ids=["encrypted", "bzip2", "understated size"],
)
async def test_a_bad_entry_fails_alone(fetch, offset, value, reason):
    archive = patched(zipped({"bad.md": bytes(5 * MEGABYTE), "good.md": "text"}), offset, value)
    got = await fetch(files={"a.zip": archive})
    assert list(got.files) == ["good.md"]
    assert reason in str(got.errors["bad.md"])


async def test_a_damaged_archive_fails_alone(fetch):
    got = await fetch(files={"cut.zip": zipped({"a.md": "text"})[:40], "b.md": b"text"})
    assert list(got.files) == ["b.md"]
    assert "damaged" in str(got.errors["cut.zip"])


async def test_nesting_is_bounded(fetch):
    archive = zipped({"a.md": "text"})
    for _ in range(4):
        archive = zipped({"a.md": "text", "in.zip": archive})
    got = await fetch(files={"a.zip": archive})
    assert list(got.files) == ["a.md", "in.zip/a.md", "in.zip/in.zip/a.md"]
    assert list(got.errors) == ["in.zip/in.zip/in.zip"]


async def test_sizes_are_bounded_for_each_file_and_across_nested_archives(fetch):
    half = zipped({"a.md": bytes(MEGABYTE * 6 // 10)})
    archive = zipped({"huge.md": bytes(2 * MEGABYTE), "1.zip": half, "2.zip": half})
    got = await fetch(files={"a.zip": archive}, max_file_mb=1, max_unpacked_mb=1)
    assert list(got.files) == ["1.zip/a.md"]
    assert "SPARKX_MAX_FILE_MB" in str(got.errors["huge.md"])
    assert "SPARKX_MAX_UNPACKED_MB" in str(got.errors["2.zip"])


@pytest.mark.parametrize("entries", [201, 5000], ids=["counted", "told from the size of their list"])
async def test_too_many_entries_are_refused_before_any_is_unpacked(fetch, monkeypatch, entries):
    monkeypatch.setattr(archives, "MOST_ENTRIES", 200)
    got = await fetch(files={"a.zip": zipped({f"{number}.md": "x" for number in range(entries)})})
    assert not got.files
    assert isinstance(got.errors["a.zip"], TooLarge)
