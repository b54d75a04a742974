"""One attempt to read a picture: its text, or why there is none. OCR is loaded only when it is needed."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from sparkx.core.content import Box
from sparkx.core.text import Text
from sparkx.ingest.parsers.ocr_ink import BLANK, SMUDGED, ink_share
from sparkx.ingest.parsers.pdf.sheets import Sheet

log = logging.getLogger(__name__)

OCR_OFF = Text(
    "OCR is switched off. Run /kb set KB ocr=on, then /doc retry.",
    "文字识别（OCR）已关闭。请执行 /kb set KB ocr=on，再执行 /doc retry。",
)
NOTHING_FOUND = Text(
    "OCR found no text. If there is some, add a sharper scan.",
    "文字识别（OCR）未找到文字。如确有文字，请添加更清晰的扫描件。",
)
OCR_FAILED = Text(
    "OCR failed. Try again; if it happens again, the server's log has the details.",
    "文字识别（OCR）出错。请重试；若再次出现，服务器日志中有详细信息。",
)


@dataclass(frozen=True, slots=True)
class Outcome:
    """A blank picture has neither."""

    sheet: Sheet | None = None
    fault: Text | None = None


def attempt(
    picture: Image.Image, ocr: bool, box: Box = (0, 0, 1, 1), known: Sequence[Box] = (), body_size: float | None = None
) -> Outcome:
    """`box` is where the picture stands on the page, and `known` where the page has text of its own."""
    left, top, width, height = box[0], box[1], box[2] - box[0], box[3] - box[1]
    known = [((a - left) / width, (b - top) / height, (c - left) / width, (d - top) / height) for a, b, c, d in known]
    ink = ink_share(picture, known)
    if ink < BLANK:
        return Outcome()
    if not ocr:
        return Outcome(fault=OCR_OFF)
    try:
        from sparkx.ingest.parsers.ocr import read_picture

        sheet = read_picture(picture, box, known, body_size)
    except Exception:
        log.exception("OCR failed on a picture of %d by %d pixels", *picture.size)
        return Outcome(fault=OCR_FAILED)
    return Outcome(sheet, None if sheet or ink < SMUDGED else NOTHING_FOUND)
