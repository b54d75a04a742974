import io

import docx
import pytest
from PIL import Image
from pptx.util import Cm

from sparkx.core.content import Place
from sparkx.ingest.parsers import parse
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.pictures import Pictures
from tests.support import office
from tests.support.documents import draw_pdf, flow, make_pdf, write
from tests.support.figures import bar_chart, colour_of, line_chart, photo, pie_chart
from tests.support.scans import paste, saved, scan, scanned_pdf

MARK = "[Picture, described by a model] "
ABOVE = "The text above the figure is longer than any stamp on a scan."


@pytest.fixture
def sent():
    return []


@pytest.fixture
def read(tmp_path, sent):
    def describe(jpeg, language):
        sent.append(Image.open(io.BytesIO(jpeg)))
        return f"{colour_of(sent[-1])} {language}"

    def read(content, format, ocr=False):
        (tmp_path / "blob").write_bytes(content)
        return parse(tmp_path / "blob", format, ParseOptions(ocr, pictures=Pictures(describe, "a.b")))

    return read


def stream(picture):
    return io.BytesIO(saved(picture))


def test_a_pdf_picture_stands_at_its_first_place_and_a_logo_nowhere(read):
    def page(canvas):
        paste(canvas, photo("blue"), 500, 20, 60, 45)
        write(canvas, 60, 150, ABOVE)
        paste(canvas, photo("red"), 60, 200, 300, 225)
        write(canvas, 60, 460, "Below.")

    blocks = read(draw_pdf(page, page), "pdf").blocks
    assert [block.text for block in blocks] == [ABOVE, f"{MARK}red en", "Below.", ABOVE, "Below."]
    assert (blocks[1].place.page, blocks[1].place.box) == (1, pytest.approx((0.101, 0.238, 0.605, 0.505), abs=0.002))


@pytest.mark.parametrize("chart", [bar_chart, line_chart, pie_chart])
def test_a_drawn_chart_is_one_figure(read, sent, chart):
    blocks = read(draw_pdf(lambda canvas: (write(canvas, 60, 100, ABOVE), chart(canvas))), "pdf").blocks
    [(left, top, right, bottom)] = [block.place.box for block in blocks if block.text.startswith(MARK)]
    assert 0.1 < left < 0.26 < 0.55 < right < 0.8
    assert 0.2 < top < 0.35 < 0.52 < bottom < 0.6
    assert len(sent) == 1


def test_tables_frames_and_shading_are_not_charts(read, sent):
    def page(canvas):
        flow(canvas, "| Name | Signature |\n| Ann | |\n| Bo | |\n| Cy | |")
        canvas.roundRect(60, 400, 470, 150, 6)
        canvas.setFillGray(0.9)
        for row in range(8):
            canvas.rect(60, 100 + 30 * row, 470, 15, stroke=0, fill=1)

    assert read(draw_pdf(page), "pdf").blocks[0].kind == "table"
    assert not sent


def test_scanned_text_is_left_to_ocr(read, sent):
    pdf = scanned_pdf(scan(make_pdf([f"{ABOVE} " * 5]), dpi=90))
    assert "stamp" in read(pdf, "pdf", ocr=True).blocks[0].text
    assert not sent


def test_word_pictures_follow_their_paragraph_in_the_documents_language(read):
    document = docx.Document()
    document.add_paragraph("现场照片如下。")
    document.add_picture(stream(photo("blue")), Cm(2))
    document.add_picture(stream(photo("red")), Cm(10))
    document.add_picture(stream(photo("lime")), Cm(10))
    document.paragraphs[-1].runs[0].font.hidden = True
    document.add_paragraph("完。")
    texts = [block.text for block in read(office.saved(document), "docx").blocks]
    assert texts == ["现场照片如下。", "[图片，由模型描述] red zh", "完。"]


def test_a_damaged_picture_costs_only_itself(read):
    document = docx.Document()
    document.add_picture(stream(photo("blue")), Cm(10))
    document.add_picture(stream(photo("red")), Cm(10))
    damaged = office.zipped(office.members_of(office.saved(document)) | {"word/media/image1.png": b"\x89PNG"})
    assert [block.text for block in read(damaged, "docx").blocks] == [f"{MARK}red en"]


def test_a_slide_of_one_picture_is_read_without_what_was_cropped_away(read, sent):
    deck = office.make_deck({"Plan": "Ship in May."})
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    slide.shapes.add_picture(stream(photo("red")), 0, 0, Cm(12)).crop_right = 0.3
    document = read(office.saved(deck), "pptx")
    assert (document.blocks[-1].text, document.blocks[-1].place) == (f"{MARK}red en", Place(slide=2))
    assert (document.unread_pages, document.warnings, sent[0].size) == ((), (), (280, 300))
