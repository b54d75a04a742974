import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from sparkx.core.errors import NotFound
from sparkx.ingest.page_images import highlight_top, render_page
from sparkx.ingest.parsers import parse
from tests.support.documents import PAGE_HEIGHT, draw_pdf, make_pdf, write

QUOTE = "Leave is fifteen days."
STRONG, LIGHT, RED = (255, 218, 92), (255, 249, 222), (255, 0, 0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "blob"


def extent(png, colour):
    """Left, top, right and bottom of the pixels of one colour, as fractions."""
    pixels = np.asarray(Image.open(io.BytesIO(png)))
    ys, xs = np.nonzero((pixels == colour).all(axis=2))
    height, width, _ = pixels.shape
    return (xs.min() / width, ys.min() / height, xs.max() / width, ys.max() / height) if len(xs) else None


def paint_quote_in_red(canvas):
    write(canvas, 100, 200, "Other rules come first.", 20)
    canvas.setFillColor("red")
    write(canvas, 100, 300, QUOTE, 20)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_the_quote_is_marked_on_a_rotated_and_cropped_page(path, rotation):
    with pypdfium2.PdfDocument(draw_pdf(paint_quote_in_red)) as document:
        document[0].set_rotation(rotation)
        document[0].set_cropbox(50, 300, 550, 780)
        document.save(path)
    boxes = [block.place.box for block in parse(path, "pdf").blocks]
    png = render_page(path, 1, boxes, QUOTE)
    assert extent(png, STRONG) == pytest.approx(extent(png, RED), abs=0.02)
    assert extent(png, STRONG) == pytest.approx(boxes[1], abs=0.01)
    assert extent(png, LIGHT) == pytest.approx(boxes[0], abs=0.01)


def test_a_chinese_table_row_is_found_though_drawn_column_by_column(path):
    def paint(canvas):
        for x, column in ((100, ["城市", "北京", "上海"]), (300, ["标准", "600", "600"])):
            for row, text in enumerate(column):
                write(canvas, x, 200 + 40 * row, text)

    path.write_bytes(draw_pdf(paint))
    left, top, right, bottom = extent(render_page(path, 1, [], "| 上海 | 600 |"), STRONG)
    assert left < 0.2 < 0.5 < right
    assert 260 < top * PAGE_HEIGHT < bottom * PAGE_HEIGHT < 290
    assert highlight_top(path, 1, [], "| 上海 | 600 |") == pytest.approx(top, abs=0.01)


def test_a_quote_that_ends_on_the_next_page_is_marked_as_far_as_it_goes(path):
    path.write_bytes(make_pdf(["Staff may carry unused leave over"]))
    assert extent(render_page(path, 1, [], "Staff may carry unused leave over to the next year."), STRONG)


def test_a_quote_that_is_not_there_leaves_the_passage_marked(path):
    path.write_bytes(make_pdf([QUOTE]))
    box = (0.1, 0.4, 0.5, 0.6)
    png = render_page(path, 1, [box], "Nothing of the kind (.*")
    assert extent(png, STRONG) is None
    assert extent(png, LIGHT) == pytest.approx(box, abs=0.01)
    assert highlight_top(path, 1, [box], "Nothing of the kind") == 0.4


@pytest.mark.parametrize(("page", "pixels"), [((14000, 7000), (1100, 550)), ((100, 10000), (40, 4000))])
def test_the_picture_is_bounded(path, page, pixels):
    path.write_bytes(draw_pdf(lambda canvas: None, pagesize=page))
    assert Image.open(io.BytesIO(render_page(path, 1, []))).size == pytest.approx(pixels, abs=1)


@pytest.mark.parametrize("page", [0, 2])
def test_a_page_that_does_not_exist_is_not_found(path, page):
    path.write_bytes(make_pdf([QUOTE]))
    with pytest.raises(NotFound, match=f"no page {page}"):
        render_page(path, page, [])


def test_threads_get_the_same_picture(path):
    path.write_bytes(make_pdf([QUOTE]))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: render_page(path, 1, [], QUOTE), range(8)))) == 1
