"""Turns the pictures of one document into paragraphs, by way of a vision model that the caller reaches."""

import io
from collections.abc import Callable

from PIL import Image

from sparkx.core.content import Block, Place
from sparkx.core.text import Language, Text, language_of_text, say
from sparkx.ingest.parsers.ocr_ink import BLANK, ink_share

LONGEST_SIDE = 1280
"""In pixels: enough for the labels of a chart."""

_MARK = Text("[Picture, described by a model] ", "[图片，由模型描述] ")
# Rules, bullets and icons.
_SHORTEST_SIDE = 64
_LANGUAGE_SAMPLE = 5000


class Pictures:
    """`describe` takes a JPEG and a language. It gives "" for a picture that is repeated, too many, or has failed."""

    def __init__(self, describe: Callable[[bytes, Language], str], file_name: str) -> None:
        self._describe = describe
        self._language = language_of_text(file_name.rpartition(".")[0])

    def follow_language_of(self, text: str) -> None:
        """Until then, and for a document with no words, it is that of the file's name."""
        if any(map(str.isalpha, sample := text[:_LANGUAGE_SAMPLE])):
            self._language = language_of_text(sample)

    def described(self, picture: Image.Image, place: Place) -> list[Block]:
        """One paragraph or none. The picture is scaled down in place."""
        if min(picture.size) < _SHORTEST_SIDE or ink_share(picture) < BLANK:
            return []
        picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        jpeg = io.BytesIO()
        picture.save(jpeg, "JPEG", quality=85, comment=b"")
        text = self._describe(jpeg.getvalue(), self._language)
        return [Block("paragraph", say(_MARK, self._language) + text, place=place)] if text else []
