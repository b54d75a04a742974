from random import Random

import pytest

from sparkx.core.errors import UnreadableFile
from sparkx.ingest.markdown import to_markdown
from tests.support.office import make_epub, members_of, zipped


def test_navigation_goes_and_content_stays(read):
    document = read(
        """<title>Leave - Intranet</title><meta name=author content="HR"><nav><a href=/>Home</a></nav>
        <div class="top-menu"><a href=/a>About</a></div><script>track()</script>
        <main><h1>Leave</h1><p>Ten <b>days</b>.</p><ol start=3><li>Ask<ul><li><a href=/f>Form</a></ul></ol>
        <pre>if x:\n    go()</pre><div class=faq-answer hidden>Yes.</div><p hidden>Tracking</p></main>
        <aside class=sidebar>Unused days lapse in March.</aside><footer><a href=/p>Privacy</a></footer>
        </body></html><p>Late note.""",
        "html",
    )
    assert to_markdown(document) == (
        "# Leave\n\nTen days.\n\n3. Ask\n   - Form\n\n```\nif x:\n    go()\n```\n\nYes.\n\n"
        "Unused days lapse in March.\n\nLate note."
    )
    assert (document.title, document.metadata) == ("Leave", {"author": "HR"})


def test_a_data_table_inside_a_layout_table_keeps_its_spans(read):
    document = read(
        """<table><tr><td><h2>Sales</h2><td><table><tr><th rowspan=2>Region<th colspan=2>Sales<tr><th>Q1<th>Q2
        <tr><td rowspan=2>North<td>1<td>2<tr><td>3<td>4</table></table>""",
        "html",
    )
    assert document.blocks[0].kind == "heading"
    assert document.blocks[1].rows == (("Region", "Sales Q1", "Sales Q2"), ("North", "1", "2"), ("North", "3", "4"))


@pytest.mark.parametrize(
    ("text", "encoding", "label"),
    [
        ("员工每年有十天年假", "gbk", ""),
        ("朱镕基", "gbk", "gb2312"),
        ("员工每年有十天年假", "utf-8", "gbk"),
        ("员工每年有十天年假", "gbk", "utf-8"),
        ("Отпуск", "cp1251", "windows-1251"),
        ("Café", "utf-16", "nonsense"),
    ],
)
def test_declared_and_undeclared_encodings(read, text, encoding, label):
    assert to_markdown(read(f'<meta charset="{label}"><p>{text}'.encode(encoding), "html")) == text


@pytest.mark.parametrize("tag", ["<font>", "<div>", "<table><tr><td>"])
def test_text_under_thousands_of_unclosed_tags_is_kept(read, tag):
    assert "The end." in to_markdown(read(f"<p>Start.</p>{tag * 3000}The end.", "html"))


def test_labelled_values_and_values_under_a_stacked_header_stay_rows(read):
    labelled = read("<table><tr><th>Born<td>1990<tr><th>Team<td>Ops</table>", "html")
    assert labelled.blocks[0].rows == (("", ""), ("Born", "1990"), ("Team", "Ops"))
    stacked = "<table><tr><td><td colspan=3>A<tr><td><td colspan=2>B<td>C" + "<tr><td>row<td>yes<td>no<td>no" * 2
    assert read(stacked, "html").blocks[0].rows[1:] == (("row", "yes", "no", "no"),) * 2


def test_no_text_is_lost_from_tag_soup(read):
    tags = ["table", "tr", "td", "th", "caption", "tbody", "p", "div", "ul", "li", "h2", "pre", "b", "br", "form"]
    for seed in range(300):
        random = Random(seed)
        page = "".join(
            f"<{random.choice(['', '', '/'])}{random.choice(tags)}>" + f"w{n}x" * (n % 3 == 0) for n in range(40)
        )
        text = to_markdown(read(page, "html"))
        assert [n for n in range(0, 40, 3) if f"w{n}x" not in text] == [], page


def test_a_book_is_read_in_spine_order(read):
    document = read(
        make_epub({"z one.xhtml": "<h1>Ebb</h1><p>Out.</p>", "a.xhtml": "<h1>Flood</h1><p>In.</p>"}), "epub"
    )
    assert to_markdown(document) == "# Ebb\n\nOut.\n\n# Flood\n\nIn."
    assert (document.title, document.metadata) == ("Tides", {"author": "Harbour Office", "created": "2020-02-03"})


def test_drm_is_refused_but_an_obfuscated_font_is_not(read):
    def book(encrypted):
        listing = {"META-INF/encryption.xml": f'<encryption><CipherReference URI="{encrypted}"/></encryption>'}
        return zipped(members_of(make_epub({"a.xhtml": "Text."})) | listing)

    assert to_markdown(read(book("book/font.otf"), "epub")) == "Text."
    with pytest.raises(UnreadableFile, match="DRM"):
        read(book("book/a.xhtml"), "epub")
