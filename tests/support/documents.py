"""Small PDF and Word files, made on the spot."""

import io
import re

import docx
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, Table

PAGE_WIDTH, PAGE_HEIGHT = A4
MARGIN = 60
CHINESE_FONT = "STSong-Light"


def font_for(text):
    """The Chinese font is not embedded, as in many real files."""
    if text.isascii():
        return "Helvetica"
    pdfmetrics.registerFont(UnicodeCIDFont(CHINESE_FONT))
    return CHINESE_FONT


def draw_pdf(*painters, **options):
    """One page for each function, which is given the reportlab canvas."""
    output = io.BytesIO()
    canvas = Canvas(output, **{"pagesize": A4, "invariant": True} | options)
    for paint in painters:
        paint(canvas)
        canvas.showPage()
    canvas.save()
    return output.getvalue()


def write(canvas, x, top, text, size=11, font=None):
    """One line whose baseline is `top` points below the top of an A4 page."""
    canvas.setFont(font or font_for(text), size)
    canvas.drawString(x, PAGE_HEIGHT - top, text)


def flow(canvas, source, top=80):
    """Lay out lines as paragraphs. "# " and "## " start headings, and lines of "| a | b |" make a ruled table."""
    for part in _parts(source):
        if isinstance(part, list):
            item = Table(
                [[_paragraph(cell, 10) for cell in row] for row in part],
                style=[("GRID", (0, 0), (-1, -1), 0.5, "black")],
            )
        else:
            level, text = _heading(part)
            item = _paragraph(text, {0: 11, 1: 20, 2: 15}.get(level, 13))
        top += item.wrapOn(canvas, PAGE_WIDTH - 2 * MARGIN, PAGE_HEIGHT)[1]
        assert top < PAGE_HEIGHT, "The text does not fit on one page."
        item.drawOn(canvas, MARGIN, PAGE_HEIGHT - top)
        top += 12


def make_pdf(pages, **options):
    """One page for each string, written as `flow` describes."""
    return draw_pdf(*(lambda canvas, page=page: flow(canvas, page) for page in pages), **options)


def make_encrypted_pdf(text="Secret figures."):
    return make_pdf([text], encrypt="password")


def paint_picture(canvas):
    """Fill the page with a picture, as a scanner does."""
    from PIL import Image

    canvas.drawInlineImage(Image.linear_gradient("L"), 0, 0, PAGE_WIDTH, PAGE_HEIGHT)


def make_scanned_pdf():
    return draw_pdf(paint_picture)


def make_docx(source):
    """`source` is a string or a list of lines, written as `flow` describes."""
    document = docx.Document()
    for part in _parts(source if isinstance(source, str) else "\n".join(source)):
        if isinstance(part, list):
            add_table(document, part)
        else:
            level, text = _heading(part)
            document.add_paragraph(text, f"Heading {level}" if level else None)
    return docx_bytes(document)


def add_table(container, rows):
    table = container.add_table(len(rows), len(rows[0]))
    for row, texts in zip(table.rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    return table


def docx_bytes(document):
    output = io.BytesIO()
    document.save(output)
    return output.getvalue()


def _parts(source):
    parts = []
    for line in source.splitlines():
        if not line.startswith("|"):
            parts.append(line)
            continue
        if not parts or not isinstance(parts[-1], list):
            parts.append([])
        parts[-1].append([cell.strip() for cell in line.strip()[1:-1].split("|")])
    return [part for part in parts if part]


def _heading(line):
    found = re.match(r"(#+) (.*)", line)
    return (len(found[1]), found[2]) if found else (0, line)


def _paragraph(text, size):
    wrap = None if text.isascii() else "CJK"
    style = ParagraphStyle("", fontName=font_for(text), fontSize=size, leading=size * 1.4, wordWrap=wrap)
    return Paragraph(text.replace("&", "&amp;").replace("<", "&lt;"), style)
