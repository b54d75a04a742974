"""Whether a picture shows anything, told without reading it."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFilter, ImageStat

from sparkx.core.content import Box

BLANK = 0.00005
"""Less ink than one short word on a page."""
SMUDGED = 0.002
"""As much ink as dust or a punched hole leaves."""

_SIDE = 1000
# Scanners leave shadows at the edges.
_EDGE = 0.04
_CONTRAST = 40


def ink_share(picture: Image.Image, known: Sequence[Box] = ()) -> float:
    """The share of the picture that stands out from its paper, specks and the `known` boxes aside."""
    grey = picture.convert("L")
    grey = grey.reduce(max(1, min(grey.size) // _SIDE)).filter(ImageFilter.BoxBlur(1))
    paper = int(ImageStat.Stat(grey).median[0])
    width, height = grey.size
    for left, top, right, bottom in known:
        ImageDraw.Draw(grey).rectangle(
            (left * width - 4, top * height - 4, right * width + 4, bottom * height + 4), paper
        )
    edge = int(min(width, height) * _EDGE)
    counts = grey.crop((edge, edge, width - edge, height - edge)).histogram()
    return sum(count for shade, count in enumerate(counts) if abs(shade - paper) > _CONTRAST) / (width * height)
