"""Scans and pictures of text, made on the spot."""

import io

import pypdfium2
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from reportlab.lib.utils import ImageReader

from tests.support.documents import PAGE_HEIGHT, PAGE_WIDTH, draw_pdf


def scan(pdf, turn=0, dpi=130):
    """The first page as a slightly blurred picture, turned anticlockwise by `turn` degrees."""
    with pypdfium2.PdfDocument(pdf) as document:
        picture = document[0].render(scale=dpi / 72).to_pil().convert("L")
    turned = picture.rotate(turn, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    return turned.filter(ImageFilter.GaussianBlur(0.5))


def sign(text, mode="RGB", ground="white", ink="black", size=(640, 200)):
    """A small picture of one line of Latin text, which is quick to read."""
    picture = Image.new(mode, size, ground)
    ImageDraw.Draw(picture).text((40, 40), text, ink, ImageFont.load_default(32))
    return picture


def saved(picture, format="PNG", **options):
    output = io.BytesIO()
    picture.save(output, format, **options)
    return output.getvalue()


def paste(canvas, picture, x=0, top=0, width=PAGE_WIDTH, height=PAGE_HEIGHT):
    canvas.drawImage(ImageReader(picture), x, PAGE_HEIGHT - top - height, width, height)


def scanned_pdf(picture):
    """One page in the shape of the picture, which fills it."""
    size = [side * 72 / 130 for side in picture.size]
    return draw_pdf(lambda canvas: canvas.drawImage(ImageReader(picture), 0, 0, *size), pagesize=size)
