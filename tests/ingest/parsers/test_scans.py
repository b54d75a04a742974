from random import Random

import pytest
from PIL import Image

from sparkx.core.errors import TooLarge, UnreadableFile
from sparkx.ingest.parsers import ocr, parse
from sparkx.ingest.parsers.options import ParseOptions
from tests.support.documents import PAGE_HEIGHT, PAGE_WIDTH, draw_pdf, flow, make_pdf, paint_picture, write
from tests.support.scans import paste, scan, scanned_pdf, sign

pytestmark = pytest.mark.slow

PROSE = (
    "Every employee has fifteen days of paid leave in each calendar year, and may carry five of them over "
    "into the first quarter of the following year with the consent of a manager."
)
ROWS = (("Grade", "Days", "Approver"), ("Junior", "15", "Team lead"), ("Senior", "20", "Director"))
POLICY = f"# Leave policy\n{PROSE}\n" + "\n".join(f"| {' | '.join(row)} |" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(pdf, **options):
        (tmp_path / "blob").write_bytes(pdf)
        return parse(tmp_path / "blob", "pdf", ParseOptions(**options))

    return read


@pytest.fixture
def pictures_read(monkeypatch):
    sizes, find_lines = [], ocr.find_lines
    monkeypatch.setattr(ocr, "find_lines", lambda picture: sizes.append(picture.size) or find_lines(picture))
    return sizes


def contents(document):
    return [block.text or block.rows for block in document.blocks]


def text_page(canvas):
    flow(canvas, PROSE)


def scanned_page(canvas):
    paste(canvas, scan(make_pdf([PROSE])))


@pytest.mark.parametrize("turn", [0, 2, 90, 178.5, 270])
def test_b5_a_scan_reads_like_its_original_however_it_lay(read, turn):
    original, document = read(make_pdf([POLICY])), read(scanned_pdf(scan(make_pdf([POLICY]), turn)))
    assert contents(document) == ["Leave policy", PROSE, ROWS]
    assert (document.title, document.unread_pages) == ("Leave policy", ())
    left, top, right, bottom = original.blocks[2].place.box
    boxes = {
        0: (left, top, right, bottom),
        90: (top, 1 - right, bottom, 1 - left),
        270: (1 - bottom, left, 1 - top, right),
    }
    expected = boxes.get(turn) or (boxes[0] if turn < 90 else (1 - right, 1 - bottom, 1 - left, 1 - top))
    assert document.blocks[2].place.box == pytest.approx(expected, abs=0.01 if turn in boxes else 0.05)


def test_columns_and_unruled_tables_of_a_scan_keep_their_order(read):
    left = ["The first column tells how claims", "are made, and which receipts the", "finance team needs to see."]
    right = ["The second column tells when the", "money is paid, and whom to ask", "when a payment is late."]

    def paint(canvas):
        for index, lines in enumerate(zip(left, right, strict=True)):
            for x, line in zip((60, 260), lines, strict=True):
                write(canvas, x, 150 + 15 * index, line)
        write(canvas, 60, 240, "The table below gives the days of leave for each grade, and who approves them.")
        for index, row in enumerate(ROWS):
            for x, cell in zip((60, 200, 320), row, strict=True):
                write(canvas, x, 290 + 18 * index, cell)

    found = contents(read(scanned_pdf(scan(draw_pdf(paint), 1))))
    assert [*found[:2], found[-1]] == [" ".join(left), " ".join(right), ROWS]


@pytest.mark.parametrize("is_scanned", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_b9_chinese_that_wraps_in_a_cell_gains_no_space(read, is_scanned):
    def paint(canvas):
        canvas.grid([60, 160, 200], [PAGE_HEIGHT - top for top in (100, 140, 165)])
        cells = [
            (66, 124, "股东名称"),
            (166, 116, "持股"),
            (166, 132, "比例"),
            (66, 157, "华东公司"),
            (166, 157, "35%"),
        ]
        for cell in cells:
            write(canvas, *cell, size=12)

    pdf = draw_pdf(paint)
    if is_scanned and scan(pdf).crop((125, 205, 200, 225)).getextrema()[0] > 200:
        pytest.skip("No Chinese font is installed to draw the scan with.")
    document = read(scanned_pdf(scan(pdf)) if is_scanned else pdf)
    assert contents(document) == [(("股东名称", "持股比例"), ("华东公司", "35%"))]


def test_b5_with_ocr_off_scanned_pages_are_named_and_a_scan_alone_is_refused(read, pictures_read):
    document = read(draw_pdf(text_page, scanned_page), ocr=False)
    assert document.unread_pages == (2,)
    assert document.warnings[0].en.startswith("Page 2 could not be read. OCR is switched off.")
    with pytest.raises(UnreadableFile, match="ocr=on"):
        read(draw_pdf(scanned_page), ocr=False)
    assert not pictures_read


def test_b5_a_stamp_does_not_make_an_unread_scan_a_document(read):
    with pytest.raises(UnreadableFile, match="OCR found no text"):
        read(draw_pdf(lambda canvas: (paint_picture(canvas), write(canvas, 400, 825, "Scanned by phone"))))


def test_b5_a_failure_of_ocr_costs_only_its_page(read, monkeypatch):
    monkeypatch.setattr(ocr, "find_lines", lambda picture: 1 / 0)
    document = read(draw_pdf(scanned_page, text_page))
    assert (contents(document), document.unread_pages) == ([PROSE], (1,))
    assert "OCR failed" in document.warnings[0].en


@pytest.mark.parametrize("is_on", [True, False])
def test_a_blank_scanned_page_is_no_fault(read, is_on):
    paper = Image.frombytes("L", (600, 850), bytes(225 + byte % 25 for byte in Random(0).randbytes(600 * 850)))
    paper.paste(30, (0, 0, 8, 850))
    document = read(draw_pdf(text_page, lambda canvas: paste(canvas, paper)), ocr=is_on)
    assert (document.unread_pages, document.warnings) == ((), ())


def test_a_figure_is_read_in_its_place_and_logos_and_repeats_cost_nothing(read, pictures_read):
    def paint(canvas):
        paste(canvas, sign("Logo"), 480, 20, 64, 20)
        flow(canvas, PROSE, top=140)
        paste(canvas, sign("Sales rose by 12%"), 60, 200, 320, 100)
        write(canvas, 60, 400, "The figure ends here.")

    document = read(draw_pdf(paint, paint))
    assert contents(document)[:3] == [PROSE, "Sales rose by 12%", "The figure ends here."]
    assert document.blocks[1].place.box[:2] == pytest.approx((80 / PAGE_WIDTH, 222 / PAGE_HEIGHT), abs=0.01)
    assert len(pictures_read) == 1


@pytest.mark.parametrize("source", ["Short note.", PROSE, "\n".join([PROSE] * 12)], ids=["short", "sparse", "full"])
def test_a_scan_with_a_text_layer_is_not_doubled(read, source):
    def paint(canvas):
        paste(canvas, scan(make_pdf([source])))
        canvas.setFillAlpha(0)
        flow(canvas, source)

    document = read(draw_pdf(paint))
    assert (contents(document), document.unread_pages) == (source.split("\n"), ())


def test_a_page_whose_font_hides_its_letters_is_read_by_ocr(read, monkeypatch):
    monkeypatch.setattr("sparkx.ingest.parsers.pdf.words._character", lambda code, font: "\ufffd")
    assert contents(read(make_pdf([PROSE]))) == [PROSE]


def test_pages_are_counted_limited_and_dated(read):
    pdf, reports = draw_pdf(text_page, lambda canvas: canvas.setAuthor("财务部")), []
    document = read(pdf, progress=lambda *report: reports.append(report))
    assert reports == [(0, 2), (1, 2), (2, 2)]
    assert document.metadata == {"author": "财务部", "created": "2000-01-01", "modified": "2000-01-01"}
    with pytest.raises(TooLarge, match="SPARKX_MAX_PAGES"):
        read(pdf, max_pages=1, progress=pytest.fail)
