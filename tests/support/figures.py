"""Photographs and charts with no words in them, made on the spot."""

from PIL import Image, ImageDraw

from tests.support.documents import write


def photo(colour, size=(400, 300)):
    """A disc on a pale ground. Its colour tells it from the others."""
    picture = Image.new("RGB", size, "lavender")
    ImageDraw.Draw(picture).ellipse((size[0] / 4, size[1] / 4, size[0] * 3 / 4, size[1] * 3 / 4), colour)
    return picture


def colour_of(picture):
    middle = picture.getpixel((picture.width // 2, picture.height // 2))
    return {(1, 0, 0): "red", (0, 1, 0): "lime", (0, 0, 1): "blue"}.get(tuple(int(part > 127) for part in middle))


def bar_chart(canvas):
    canvas.line(100, 400, 400, 400)
    for index, height in enumerate((60, 140, 90, 180)):
        canvas.rect(120 + 70 * index, 400, 35, height, stroke=0, fill=1)
        write(canvas, 128 + 70 * index, 456, f"Q{index + 1}")


def line_chart(canvas):
    canvas.grid([100, 400], [400, 450, 500, 550])
    canvas.lines([(100, 420, 200, 500), (200, 500, 300, 460), (300, 460, 400, 540)])


def pie_chart(canvas):
    for start, extent, shade in ((0, 120, 0.2), (120, 240, 0.6)):
        canvas.setFillGray(shade)
        canvas.wedge(150, 400, 330, 580, start, extent, stroke=0, fill=1)
