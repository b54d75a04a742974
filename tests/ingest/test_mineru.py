from contextlib import aclosing

import pypdfium2
import pytest

from sparkx.core.content import Place
from sparkx.core.errors import TooLarge, Unavailable, UnreadableFile
from sparkx.core.settings import Settings
from sparkx.ingest import mineru
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.mineru import connection, protocols
from tests.support.documents import make_encrypted_pdf, make_pdf
from tests.support.mineru_server import FAILURE, MinerUServer

pytestmark = pytest.mark.slow

KINDS = ["3", "4", "cloud"]
WORDS = "This page holds a sentence that is longer than any stamp."
TABLE = (
    "<table><tr><td>Region</td><td>Item</td><td>持股<br>比例</td></tr>"
    '<tr><td rowspan="2">North</td><td>R&amp;D</td><td>5%</td></tr><tr><td>Sales</td><td>7%</td></tr></table>'
)
ROWS = (("Region", "Item", "持股比例"), ("North", "R&D", "5%"), ("North", "Sales", "7%"))
LISTED = [
    {"type": "header", "text": "Internal", "bbox": [0, 0, 100, 20], "page_idx": 0},
    {"type": "text", "text": "Report", "text_level": 1, "bbox": [100, 50, 500, 80], "page_idx": 0},
    {"type": "text", "text": "The ﬁle\0 a\\_b holds $x_1 * y_2 *$.", "bbox": [100, 100, 900, 200], "page_idx": 0},
    {"type": "list", "list_items": ["• One", "2. Two"], "bbox": [100, 300, 900, 400], "page_idx": 0},
    {"type": "code", "code_body": "```python\nx = 1\n```", "bbox": [100, 500, 900, 600], "page_idx": 0},
    {"type": "table", "table_caption": ["Shares"], "table_body": TABLE, "bbox": [100, 200, 900, 600], "page_idx": 1},
]
FIRST_PAGE = [
    {"type": "header", "content": "Internal", "bbox": [0, 0, 0.1, 0.02]},
    {"type": "doc_title", "content": "Report", "level": 1, "bbox": [0.1, 0.05, 0.5, 0.08]},
    {"type": "text", "content": "The **ﬁle**\0 a\\_b holds $x_1 * y_2 *$.", "bbox": [0.1, 0.1, 0.9, 0.2]},
    {"type": "list", "content": "- One\n2. Two", "bbox": [0.1, 0.3, 0.9, 0.4]},
    {"type": "code", "content": "```python\nx = 1\n```", "bbox": [0.1, 0.5, 0.9, 0.6]},
]
SHARES = {"type": "table", "captions": [{"content": "Shares"}], "content": TABLE, "bbox": [0.1, 0.2, 0.9, 0.6]}
STRUCTURED = {"pages": [{"page_idx": 0, "blocks": FIRST_PAGE}, {"page_idx": 1, "blocks": [SHARES]}]}


def first_page_says(kind, text):
    if kind == "4":
        return {"pages": [{"page_idx": 0, "blocks": [{"type": "text", "content": text}]}]}
    return [{"type": "text", "text": text, "page_idx": 0}]


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_PAUSE", 0.001)
    servers = []

    def serve(kind, *results):
        servers.append(MinerUServer(kind, results))
        return servers[-1]

    yield serve
    for server in servers:
        server.close()
        assert not server.faults


@pytest.fixture
async def child():
    async with aclosing(ChildProcess(Settings(), background=False)) as process:
        yield process


@pytest.fixture
def parse(tmp_path, child):
    async def parse(server, pdf=None, progress=lambda done, total: None, **settings):
        (tmp_path / "blob").write_bytes(pdf or make_pdf([WORDS, WORDS]))
        own = {"mineru_url": server.url, "mineru_api_key": server.token, "home": tmp_path} | settings
        return await mineru.parse_pdf(child, tmp_path / "blob", '../q1 "report".PDF', Settings(**own), progress)

    return parse


@pytest.mark.parametrize("kind", KINDS)
async def test_each_api_gives_the_same_blocks_with_page_and_box(serve, parse, kind):
    server, reports = serve(kind, STRUCTURED if kind == "4" else LISTED), []
    document = await parse(server, progress=lambda *report: reports.append(report))
    assert [(block.kind, block.text or block.rows) for block in document.blocks] == [
        ("heading", "Report"),
        ("paragraph", "The file a_b holds $x_1 * y_2 *$."),
        ("list_item", "- One"),
        ("list_item", "2. Two"),
        ("code", "x = 1"),
        ("paragraph", "Shares"),
        ("table", ROWS),
    ]
    assert document.blocks[-1].place == Place(2, (0.1, 0.2, 0.9, 0.6))
    assert (document.title, document.page_count, document.unread_pages) == ("Report", 2, ())
    assert document.metadata["created"] == "2000-01-01"
    assert server.uploads[0][0] == "q1_report_.pdf"
    assert reports == sorted(reports)
    assert reports[-1] == (2, 2)


async def test_only_real_pdfs_are_sent_and_the_server_opens_none(serve, new_product, monkeypatch):
    server = serve("3", first_page_says("3", "One."))
    product = await new_product(mineru_url=server.url)
    monkeypatch.delattr(pypdfium2, "PdfDocument")
    await product.run("kb create kb")
    await product.run("kb set kb --pdf-parser mineru")
    files = {"page.pdf": "<html><body><p>Please log in.</p></body></html>", "misnamed.docx": make_pdf([WORDS, WORDS])}
    added = (await product.add("kb", files)).data["documents"]
    assert [(each["status"], each["unread_pages"]) for each in added] == [("ready", []), ("partial", [2])]
    assert [name for name, _ in server.uploads] == ["misnamed.pdf"]


async def test_a_markdown_table_of_version_4_becomes_rows(serve, parse):
    table = {"type": "table", "content": "| Item | Price |\n| --- | --- |\n| a \\| b | 5 |"}
    document = await parse(serve("4", {"pages": [{"page_idx": 0, "blocks": [table]}]}))
    assert document.blocks[0].rows == (("Item", "Price"), ("a | b", "5"))


@pytest.mark.parametrize("kind", KINDS)
async def test_b5_pages_left_out_are_named_unless_blank(serve, parse, kind):
    document = await parse(serve(kind, first_page_says(kind, "One.")), make_pdf([WORDS, "", WORDS]))
    assert document.unread_pages == (3,)
    assert "Page 3 " in document.warnings[0].en


@pytest.mark.parametrize("kind", KINDS)
async def test_a_long_file_goes_in_parts_and_a_failed_part_costs_only_its_pages(serve, parse, kind, monkeypatch):
    monkeypatch.setattr(mineru, "_PAGES_PER_TASK", 2)
    server = serve(kind, None, first_page_says(kind, "Three."))
    document = await parse(server, make_pdf([WORDS] * 3))
    assert [len(pypdfium2.PdfDocument(pdf)) for _, pdf in server.uploads] == [2, 1]
    assert [(block.text, block.place.page) for block in document.blocks] == [("Three.", 3)]
    assert document.unread_pages == (1, 2)
    assert FAILURE in document.warnings[0].en


@pytest.mark.parametrize(("result", "message"), [(None, FAILURE), ([], "found no text")])
async def test_a_file_that_yields_nothing_is_unreadable(serve, parse, result, message):
    with pytest.raises(UnreadableFile, match=message):
        await parse(serve("3", result))


async def test_files_that_are_locked_or_too_long_are_not_sent(serve, parse):
    server = serve("4")
    with pytest.raises(UnreadableFile, match="password"):
        await parse(server, make_encrypted_pdf())
    with pytest.raises(TooLarge, match="SPARKX_MAX_PAGES"):
        await parse(server, max_pages=1)
    assert not server.uploads


@pytest.mark.parametrize("kind", ["4", "cloud"])
@pytest.mark.parametrize("token", ["wrong", "令牌", None])
async def test_a_wrong_token_names_the_setting(serve, parse, kind, token):
    with pytest.raises(Unavailable, match="SPARKX_MINERU_API_KEY"):
        await parse(serve(kind), mineru_api_key=token)


async def test_a_missing_wrong_or_dead_address_names_the_setting(serve, parse):
    server = serve("3")
    with pytest.raises(Unavailable, match="Set SPARKX_MINERU_URL"):
        await parse(server, mineru_url=None)
    with pytest.raises(Unavailable, match=r"not that of MinerU.*SPARKX_MINERU_URL"):
        await parse(server, mineru_url=f"{server.url}/other")
    server.close()
    with pytest.raises(Unavailable, match=r"does not answer.*SPARKX_MINERU_URL"):
        await parse(server)


async def test_content_of_an_unknown_shape_is_the_fault_of_the_server(serve, parse):
    with pytest.raises(Unavailable, match="not that of MinerU"):
        await parse(serve("3", [{"text": "No type and no page."}]))


@pytest.mark.parametrize(("code", "error"), [(-60005, UnreadableFile), (-60018, Unavailable)])
async def test_the_cloud_refuses_with_status_200(serve, parse, code, error):
    server = serve("cloud")
    server.refusal = {"code": code, "msg": f"over the\nlimit for {server.token}"}
    with pytest.raises(error, match=r"over the limit for \*\*\*"):
        await parse(server)


async def test_a_few_failed_polls_are_borne_and_many_are_not(serve, parse):
    server = serve("3", LISTED, LISTED)
    server.failed_polls = 2
    assert (await parse(server)).title == "Report"
    server.failed_polls = 100
    with pytest.raises(Unavailable, match="HTTP 502"):
        await parse(server)


async def test_a_task_that_never_ends_is_given_up(serve, parse, monkeypatch):
    monkeypatch.setattr(mineru, "_SECONDS_PER_TASK", 0.3)
    monkeypatch.setattr(mineru, "_SECONDS_PER_PAGE", 0)
    server = serve("4", STRUCTURED)
    server.polls_until_done = float("inf")
    with pytest.raises(Unavailable, match="in time"):
        await parse(server)


@pytest.mark.parametrize(("kind", "module"), [("3", connection), ("cloud", protocols)])
async def test_results_are_bounded_as_sent_and_as_unpacked(serve, parse, monkeypatch, kind, module):
    monkeypatch.setattr(module, "MOST_ANSWER_BYTES", 5000)
    with pytest.raises(UnreadableFile, match="too large"):
        await parse(serve(kind, first_page_says(kind, "word " * 2000)))


@pytest.mark.parametrize(
    ("given", "root"),
    [
        ("https://mineru.net", "https://mineru.net/api/v4"),
        ("https://mineru.net/api/v4/extract/task", "https://mineru.net/api/v4"),
        ("http://mineru.example:8000/v1/file_parse", "http://mineru.example:8000"),
    ],
)
def test_an_address_may_include_the_path_of_the_api(given, root):
    assert protocols.api_root(given) == root


async def test_a_server_on_this_machine_is_reached_without_the_proxy(serve, parse, monkeypatch):
    proxy = serve("3", first_page_says("3", "By the proxy."))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url)
    document = await parse(serve("3", first_page_says("3", "Directly.")))
    assert document.blocks[0].text == "Directly."
