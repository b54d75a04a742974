"""Small workbooks, decks and e-books, made on the spot."""

import io
import zipfile

import openpyxl
import pptx


def saved(document):
    output = io.BytesIO()
    document.save(output)
    return output.getvalue()


def make_workbook(sheets, merges=()):
    """`sheets` maps a name to its rows. The merges, such as "A1:B1", are made on the first."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for merge in merges:
        book.worksheets[0].merge_cells(merge)
    return book


def make_xlsx(rows, merges=()):
    return saved(make_workbook({"Sheet1": rows}, merges))


def make_deck(slides):
    """`slides` maps a title to the text under it."""
    deck = pptx.Presentation()
    for title, text in slides.items():
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, text
    return deck


def zipped(members):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in members.items():
            package.writestr(name, content)
    return output.getvalue()


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        return {name: package.read(name) for name in package.namelist()}


def with_replaced(content, member, old, new):
    members = members_of(content)
    assert old.encode() in members[member]
    return zipped(members | {member: members[member].replace(old.encode(), new.encode())})


def make_epub(chapters):
    """`chapters` maps a file name to its body, in reading order. They are stored and listed in the opposite order."""
    stored = list(reversed(chapters))
    manifest = "".join(f'<item id="{name}" href="{name.replace(" ", "%20")}"/>' for name in stored)
    spine = "".join(f'<itemref idref="{name}"/>' for name in chapters)
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="book/content.opf"/></container>',
            "book/content.opf": '<package xmlns:dc="http://purl.org/dc/elements/1.1/"><metadata>'
            "<dc:title>Tides</dc:title><dc:creator>Harbour Office</dc:creator><dc:date>2020-02-03</dc:date></metadata>"
            f"<manifest>{manifest}</manifest><spine>{spine}</spine></package>",
        }
        | {f"book/{name}": f"<html><head><title/></head><body>{chapters[name]}</body></html>" for name in stored}
    )
