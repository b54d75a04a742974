"""What holds across formats: limits, names that lie, damage and cleaning."""

from random import Random

import pytest

from sparkx.core.errors import TooLarge, UnreadableFile
from sparkx.ingest.markdown import to_markdown
from sparkx.ingest.parsers import parse
from sparkx.ingest.parsers.options import ParseOptions
from tests.support.documents import make_docx, make_pdf
from tests.support.office import make_deck, make_epub, make_xlsx, members_of, saved, with_replaced, zipped

ROWS = [["item", "price"], ["pen", 2], ["ink", 3]]
PACKAGES = {
    "docx": make_docx("pen"),
    "xlsx": make_xlsx(ROWS),
    "pptx": saved(make_deck({"One": "pen", "Two": "ink"})),
    "epub": make_epub({"a.xhtml": "pen"}),
}
TABLE = "<table><tr><td>item<td>price<tr><td>pen<td>2<tr><td>ink<td>3</table>"
TSV = "item\tprice\npen\t2\nink\t3\n"


@pytest.fixture
def read_with(tmp_path):
    def read_with(content, format, **options):
        (tmp_path / "blob").write_bytes(content)
        return parse(tmp_path / "blob", format, ParseOptions(**options))

    return read_with


@pytest.mark.parametrize("format", PACKAGES)
def test_a_zip_bomb_is_refused(read_with, format):
    bomb = zipped(members_of(PACKAGES[format]) | {"padding": bytes(3 * 2**20)})
    with pytest.raises(TooLarge, match=r"2 MB.*SPARKX_MAX_UNPACKED_MB"):
        read_with(bomb, format, max_unpacked_bytes=2 * 2**20)


@pytest.mark.parametrize(
    ("content", "format"), [(TSV.encode(), "csv"), (PACKAGES["xlsx"], "xlsx"), (b'[{"a":1},{"a":2}]', "json")]
)
def test_the_limit_on_rows(read_with, content, format):
    assert read_with(content, format, max_rows=2).blocks
    with pytest.raises(TooLarge, match="SPARKX_MAX_ROWS"):
        read_with(content, format, max_rows=1)


def test_the_limit_on_slides(read_with):
    assert read_with(PACKAGES["pptx"], "pptx", max_pages=2).blocks
    with pytest.raises(TooLarge, match="SPARKX_MAX_PAGES"):
        read_with(PACKAGES["pptx"], "pptx", max_pages=1)


def test_a_long_file_reports_progress(read_with):
    reports = []
    read_with(b"a,1\n" * 5000, "csv", progress=lambda done, total: reports.append(done))
    assert reports == [2000, 4000]


@pytest.mark.parametrize("content", [TABLE, TSV, TSV.encode("utf-16"), PACKAGES["xlsx"]], ids=range(4))
def test_an_xls_that_is_something_else_is_read(read, content):
    assert read(content, "xls").blocks[0].rows == (("item", "price"), ("pen", "2"), ("ink", "3"))


def test_other_names_that_lie(read):
    assert to_markdown(read(PACKAGES["docx"], "office")) == "pen"
    assert to_markdown(read(make_pdf(["pen"]), "markdown")) == "pen"
    assert to_markdown(read("MIME-Version: 1.0\nContent-Type: text/html\n\n<p>pen", "office")) == "pen"
    assert "login page" in read("<!doctype html><p>Log in", "pdf").warnings[0].en


def test_a_footnote_follows_its_paragraph(read):
    content = with_replaced(
        make_docx("pen\nink"), "word/document.xml", "pen</w:t>", 'pen</w:t><w:footnoteReference w:id="2"/>'
    )
    notes = (
        '<w:footnotes xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
        '<w:footnote w:id="2"><w:p><w:r><w:t>Blue only.</w:t></w:r></w:p></w:footnote></w:footnotes>'
    )
    document = read(zipped(members_of(content) | {"word/footnotes.xml": notes}), "docx")
    assert to_markdown(document) == "pen\n\nBlue only.\n\nink"


def test_entities_are_not_expanded(read, tmp_path):
    (tmp_path / "other.txt").write_text("outside")
    declared = (
        f'<!DOCTYPE x [<!ENTITY a "inside"><!ENTITY b SYSTEM "{(tmp_path / "other.txt").as_uri()}">]><w:document '
    )
    content = with_replaced(PACKAGES["docx"], "word/document.xml", "<w:document ", declared)
    assert to_markdown(read(with_replaced(content, "word/document.xml", ">pen<", ">pen&a;&b;<"), "docx")) == "pen"


@pytest.mark.parametrize(
    ("content", "format"),
    [
        ("name,note\nlong enough to be text,te\0n days\n", "csv"),
        ('{"note": "te\\u0000n\\ud800 days"}', "json"),
        ("<meta name=author content='H\0R'><p>A paragraph says te\0n days", "html"),
        ("From: =?utf-8?q?H=00R?=\nSubject: =?utf-8?q?a=00b?=\n\nA paragraph says te\0n days", "eml"),
        (make_xlsx([["te_x0000_n days"]]), "xlsx"),
    ],
    ids=range(5),
)
def test_b10_no_nul_reaches_the_database(read, content, format):
    document = read(content, format)
    assert "ten days" in to_markdown(document)
    assert "\0" not in "".join([to_markdown(document), document.title, *document.metadata.values()])


@pytest.mark.parametrize("format", ["xlsx", "pptx", "epub"])
def test_damage_inside_a_package_gives_text_or_a_reason(read, format):
    random, refused = Random(2), 0
    members = members_of(PACKAGES[format])
    names = [name for name in members if "Layout" not in name]
    for _ in range(60):
        name = random.choice(names)
        damaged = bytearray(members[name])
        damaged[random.randrange(len(damaged))] = random.choice(b"x9<")
        try:
            assert read(zipped(members | {name: bytes(damaged)}), format).blocks
        except UnreadableFile:
            refused += 1
    assert 0 < refused < 60
