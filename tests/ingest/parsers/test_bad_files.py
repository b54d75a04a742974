import subprocess
import sys
from random import Random

import pytest

from sparkx.core.errors import UnreadableFile
from sparkx.ingest.parsers import format_of
from tests.support.documents import make_docx, make_encrypted_pdf, make_pdf, make_scanned_pdf
from tests.support.office import zipped

OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(2000)
JUNK = Random(0).randbytes(4000)
BAD_FILES = {
    "empty": (b"", "pdf", "empty"),
    "junk as pdf": (JUNK, "pdf", "damaged"),
    "junk as docx": (JUNK, "docx", "damaged"),
    "junk as text": (JUNK, "text", "not text"),
    "cut pdf": (make_pdf(["Text."])[:300], "pdf", "damaged"),
    "cut docx": (make_docx("Text.")[:3000], "docx", "damaged"),
    "locked pdf": (make_encrypted_pdf(), "pdf", "password"),
    "locked docx": (OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "docx", "password"),
    "broken old Office file": (OLD_OFFICE, "docx", "damaged"),
    "junk as xlsx": (JUNK, "xlsx", "damaged"),
    "junk as xls": (JUNK, "xls", "damaged"),
    "junk as doc": (JUNK, "office", "damaged"),
    "archive as docx": (zipped({"a.txt": "Text."}), "docx", "really a zip"),
    "scan": (make_scanned_pdf(), "pdf", "only pictures.*OCR"),
    "blank pdf": (make_pdf([""]), "pdf", "no text"),
    "blank docx": (make_docx(""), "docx", "no text"),
    "blank text": (b"\xef\xbb\xbf \r\n", "text", "no text"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_gives_its_reason(read, case):
    content, format, reason = BAD_FILES[case]
    with pytest.raises(UnreadableFile, match=reason):
        read(content, format)


@pytest.mark.parametrize("format", ["pdf", "docx"])
def test_damage_anywhere_gives_text_or_a_reason(read, format):
    source = "# 手册\nLeave is ten days.\n| a | b |\n| 1 | 2 |"
    whole = make_pdf([source], pageCompression=0) if format == "pdf" else make_docx(source)
    random, refused = Random(1), 0
    for _ in range(100):
        damaged = bytearray(whole)
        for _ in range(random.choice([1, 5, 40])):
            damaged[random.randrange(len(damaged))] = random.randrange(256)
        try:
            assert read(bytes(damaged), format).blocks
        except UnreadableFile:
            refused += 1
    assert 0 < refused < 100


def test_the_format_comes_from_the_extension():
    assert list(map(format_of, ["报告.PDF", "a.b.docx", "x.md", "x.txt"])) == ["pdf", "docx", "markdown", "text"]
    for name in ("setup.exe", "README"):
        with pytest.raises(UnreadableFile, match=r"\.pdf, \.docx"):
            format_of(name)


def test_naming_a_format_loads_no_parser():
    code = "import sys, sparkx.ingest.parsers as p; p.format_of('a.pdf'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pypdfium2", "docx", "markdown_it", "charset_normalizer"} & set(loaded)
