"""The pictures of Word documents and slides, which write them in the same XML."""

import io
from collections.abc import Callable

from PIL import Image

from sparkx.core.content import Block, Place
from sparkx.core.errors import InvalidInput
from sparkx.ingest.parsers.packages import BROKEN_PACKAGE, Element
from sparkx.ingest.parsers.pictures import Pictures

_LINK = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
# In English Metric Units, 4 cm square: the share of a page that a figure needs in a PDF. A logo is smaller.
_SMALLEST_AREA = 1_440_000**2
_WHOLE = 100_000


def described(element: Element, linked: Callable[[str], bytes], pictures: Pictures, place: Place) -> list[Block]:
    """For a `pic`, or the older `imagedata`. `linked` reads what a link's id points to.

    A picture that is damaged, kept outside the file or of a type such as EMF is passed over.
    """
    # It brings PDFium with it, which most Office files do not need.
    from sparkx.ingest.parsers.image import image_page

    try:
        extent = element.find("{*}spPr/{*}xfrm/{*}ext")
        if extent is not None and int(extent.get("cx", 0)) * int(extent.get("cy", 0)) < _SMALLEST_AREA:
            return []
        blip = element.find("{*}blipFill/{*}blip")
        link = element.get(_LINK + "id", "") if blip is None else blip.get(_LINK + "embed", "")
        picture = _cropped(image_page(io.BytesIO(linked(link)), 0), element.find("{*}blipFill/{*}srcRect"))
    except (InvalidInput, *BROKEN_PACKAGE):
        return []
    return pictures.described(picture, place)


def _cropped(picture: Image.Image, margins: Element | None) -> Image.Image:
    """The file keeps what its author cropped away, and that is not for readers."""
    if margins is None:
        return picture
    left, top, right, bottom = (max(int(margins.get(side, 0)), 0) / _WHOLE for side in "ltrb")
    width, height = picture.size
    return picture.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))
