import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

from sparkx.core.errors import NotFound, TooLarge, UnreadableFile
from sparkx.ingest.page_images import highlight_top, render_page
from sparkx.ingest.parsers import parse
from sparkx.ingest.parsers.options import ParseOptions
from tests.support.scans import saved, sign

TEXT = "Invoice 2041 is overdue"


def sideways_photo():
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "Front desk"})
    exif[ExifTags.Base.DateTime] = "2024:03:05 10:00:00"
    return saved(sign(TEXT).rotate(90, expand=True), "JPEG", exif=exif)


def two_pages():
    return saved(sign("First page"), "TIFF", save_all=True, append_images=[sign("Second page", size=(500, 300))])


FILES = {
    "bmp": lambda: saved(sign(TEXT), "BMP"),
    "webp": lambda: saved(sign(TEXT), "WEBP"),
    "animated gif": lambda: saved(sign(TEXT), "GIF", save_all=True, append_images=[sign("Later")]),
    "cmyk": lambda: saved(sign(TEXT).convert("CMYK"), "JPEG"),
    "sideways": sideways_photo,
    "black on clear": lambda: saved(sign(TEXT, "RGBA", (0, 0, 0, 0))),
    "white on clear": lambda: saved(sign(TEXT, "RGBA", (0, 0, 0, 0), "white")),
    "dark mode": lambda: saved(sign(TEXT, ground="black", ink="white")),
    "16 bits": lambda: saved(Image.fromarray(np.asarray(sign(TEXT, "L"), np.uint16) * 200 + 3000)),
    "fax": lambda: saved(sign(TEXT, "1").resize((640, 100)), "TIFF", compression="group4", dpi=(200, 100)),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_picture_reads_the_same_however_it_was_saved(read, kind):
    [block] = read(FILES[kind](), "image").blocks
    assert (block.text, block.place.page) == (TEXT, 1)
    assert block.place.box[:2] == pytest.approx((0.065, 0.23), abs=0.03)


def test_a_photograph_gives_its_author_and_date(read):
    assert read(sideways_photo(), "image").metadata == {"author": "Front desk", "modified": "2024-03-05"}


@pytest.mark.slow
def test_a_long_screenshot_is_read_once_from_top_to_bottom(read):
    lines = [f"Message {number} was sent." for number in range(20)]
    picture = Image.new("RGB", (640, 4000), "white")
    for index, line in enumerate(lines):
        picture.paste(sign(line), (0, 200 * index - 30))
    assert [block.text for block in read(saved(picture), "image").blocks] == lines


def test_each_picture_of_a_tiff_is_a_page_that_can_be_shown(read, tmp_path):
    blocks, path = read(two_pages(), "image").blocks, tmp_path / "blob"
    assert [(block.text, block.place.page) for block in blocks] == [("First page", 1), ("Second page", 2)]
    box = blocks[1].place.box
    shown = Image.open(io.BytesIO(render_page(path, 2, [box], "Second")))
    assert shown.size == (500, 300)
    assert shown.getpixel((box[0] * 500 - 2, box[1] * 300 - 2)) == (255, 249, 222)
    assert highlight_top(path, 2, [box], "Second") == box[1]
    with pytest.raises(NotFound):
        render_page(path, 3, [])
    with pytest.raises(TooLarge, match="SPARKX_MAX_PAGES"):
        parse(path, "image", ParseOptions(max_pages=1))


def test_b5_a_picture_that_is_not_read_is_refused_with_the_reason(read, tmp_path):
    with pytest.raises(UnreadableFile, match="OCR found no text"):
        read(saved(Image.linear_gradient("L")), "image")
    with pytest.raises(UnreadableFile, match="ocr=on"):
        parse(tmp_path / "blob", "image", ParseOptions(ocr=False))


@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000)])
def test_a_sliver_holds_no_text(read, size):
    with pytest.raises(UnreadableFile, match="no text"):
        read(saved(Image.linear_gradient("L").resize(size)), "image")


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF"])
def test_a_cut_off_picture_is_damaged(read, format):
    whole = saved(sign(TEXT), format)
    with pytest.raises(UnreadableFile, match="damaged"):
        read(whole[: len(whole) // 2], "image")


@pytest.mark.parametrize("side", [9000, 50_000])
def test_a_huge_picture_is_refused_before_it_is_decoded(read, side):
    bitmap = bytearray(saved(sign(TEXT), "BMP"))
    bitmap[18:26] = side.to_bytes(4, "little") * 2
    with pytest.raises(TooLarge, match="megapixels"):
        read(bytes(bitmap), "image")


@pytest.mark.parametrize("module", ["parsers.image", "parsers.pdf", "page_images", "mineru"])
def test_a_fresh_process_imports_a_reader_without_loading_ocr(module):
    code = f"import sys, sparkx.ingest.{module}; sys.exit(bool({{'cv2', 'rapidocr'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
