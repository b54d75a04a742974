"""Photographs, screenshots and scans, read by OCR. Each picture of a TIFF is a page."""

import math
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image, ImageOps, ImageStat

from sparkx.core.content import Block, ParsedDocument, Place
from sparkx.core.errors import TooLarge, UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.parsers.cleaning import one_line
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.pdf.assembly import assemble
from sparkx.ingest.parsers.pdf.figures import by_page, is_scanned_text
from sparkx.ingest.parsers.pdf.limits import check_page_count
from sparkx.ingest.parsers.pdf.ocr_outcome import attempt
from sparkx.ingest.parsers.pdf.sheets import Page
from sparkx.ingest.parsers.pictures import Pictures
from sparkx.ingest.parsers.signatures import DAMAGED

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF")
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"BM", b"RIFF", b"GIF8")
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, TypeError, KeyError, IndexError, struct.error)
_WHOLE = (0, 0, 1, 1)
_MOST_DECODED_BYTES = 256_000_000
# A picture is scaled down to both of these, in pixels.
_SHORT_SIDE = 2000
_MOST_PIXELS = 16_000_000
_TOO_LARGE = Text(
    "The picture has too many pixels. Scale it down to 60 megapixels or fewer and add it again.",
    "图片像素过多。请缩小到 6000 万像素以内，再重新添加。",
)


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    with _decoding(), Image.open(path, formats=_FORMATS) as image:
        count, metadata = _page_count(image), _metadata(image)
    check_page_count(count, options.max_pages)
    outcomes = (attempt(image_page(path, index), options.ocr) for index in range(count))
    pages = (Page(number, read.sheet, fault=read.fault) for number, read in enumerate(outcomes, 1))
    illustrate = partial(_with_descriptions, path, count, options.pictures) if options.pictures else list
    return assemble(pages, count, metadata, options.progress, illustrate)


def _with_descriptions(path: Path, count: int, pictures: Pictures, blocks: Sequence[Block]) -> list[Block]:
    """A single picture is always described. Among the pages of a TIFF, those that are scanned text are not."""
    pages, illustrated = by_page(blocks, pictures), list[Block]()
    for number in range(1, count + 1):
        if count == 1 or not is_scanned_text(_WHOLE, pages[number]):
            illustrated += pictures.described(image_page(path, number - 1), Place(number, _WHOLE))
        illustrated += pages[number]
    return illustrated


def is_image(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith(_SIGNATURES)


def page_count(path: Path) -> int:
    with _decoding(), Image.open(path, formats=_FORMATS) as image:
        return _page_count(image)


def _page_count(image: Image.Image) -> int:
    """The later frames of other formats are animation or previews."""
    return getattr(image, "n_frames", 1) if image.format == "TIFF" else 1


def image_page(path: Path | BinaryIO, index: int) -> Image.Image:
    """The page as a viewer shows it: upright, opaque and of a bounded size. The full size is not kept."""
    with _decoding(), Image.open(path, formats=_FORMATS) as image:
        image.seek(index)
        # A JPEG can be decoded straight to a fraction of its size.
        image.draft(None, _bounded(image.size))
        if image.width * image.height * (1 if image.mode in ("1", "L") else 4) > _MOST_DECODED_BYTES:
            raise TooLarge(_TOO_LARGE)
        image.load()
        picture = _eight_bit(image)
        picture = picture.resize(_bounded(picture.size, _pixel_shape(image)), Image.Resampling.BICUBIC, reducing_gap=2)
        return _opaque(ImageOps.exif_transpose(picture))


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Image.DecompressionBombError as error:
        raise TooLarge(_TOO_LARGE) from error
    except _DECODING_ERRORS as error:
        raise UnreadableFile(DAMAGED) from error


def _pixel_shape(image: Image.Image) -> float:
    """The pixels of a fax are twice as high as they are wide."""
    across, down = map(float, image.info.get("dpi", (1, 1)))
    return across / down if image.format == "TIFF" and 0 < down < across < 3 * down else 1


def _bounded(size: tuple[int, int], stretch: float = 1) -> tuple[int, int]:
    width, height = size[0], size[1] * stretch
    scale = min(1, _SHORT_SIDE / min(width, height), math.sqrt(_MOST_PIXELS / (width * height)))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        deep = image.convert("F")
        factor = 255 / max(float(deep.getextrema()[1]), 1e-6)  # type: ignore[arg-type]
        return deep.point(lambda shade: shade * factor).convert("L")
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _opaque(picture: Image.Image) -> Image.Image:
    """Light lettering on a clear ground is meant for a dark page."""
    if picture.mode != "RGBA":
        return picture.convert("RGB")
    alpha = picture.getchannel("A")
    is_mostly_clear = 0 < ImageStat.Stat(alpha).mean[0] < 128
    is_light = is_mostly_clear and ImageStat.Stat(picture.convert("L"), alpha).mean[0] > 230
    ground = Image.new("RGB", picture.size, "dimgrey" if is_light else "white")
    ground.paste(picture, mask=alpha)
    return ground


def _metadata(image: Image.Image) -> dict[str, str]:
    # Pillow decodes the whole of a PNG to look for EXIF data that is not at its start.
    exif = image.getexif() if image.format != "PNG" or "exif" in image.info else Image.Exif()
    author = one_line(str(exif.get(ExifTags.Base.Artist, "")))
    found = {"author": author} if author else {}
    taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    for key, stamp in (("created", taken), ("modified", exif.get(ExifTags.Base.DateTime))):
        with suppress(ValueError):
            found[key] = date.fromisoformat(str(stamp)[:10].replace(":", "-")).isoformat()
    return found
