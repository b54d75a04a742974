from random import Random

import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.platypus import Table

from sparkx.ingest.markdown import to_markdown
from tests.support.documents import PAGE_HEIGHT, PAGE_WIDTH, draw_pdf, flow, make_pdf, paint_picture, write


def texts(document):
    return [block.text for block in document.blocks]


def test_blocks_have_their_page_and_box(read):
    document = read(draw_pdf(lambda c: write(c, 100, 200, "One."), lambda c: write(c, 300, 400, "第二页。")), "pdf")
    assert document.page_count == 2
    assert [(block.text, block.place.page) for block in document.blocks] == [("One.", 1), ("第二页。", 2)]
    expected = (300 / PAGE_WIDTH, 390 / PAGE_HEIGHT, 344 / PAGE_WIDTH, 402 / PAGE_HEIGHT)
    assert document.blocks[1].place.box == pytest.approx(expected, abs=0.005)


def test_headings_come_from_size_and_from_chinese_numbering(read):
    document = read(
        make_pdf(["# 员工手册\n## 休假\n第一章 年假\n一、天数\n每年十天。\n二、须提前申请。\n## 薪酬\n按月发放。"]),
        "pdf",
    )
    assert document.title == "员工手册"
    assert [block.level for block in document.blocks] == [1, 2, 3, 4, 0, 0, 2, 0]


def test_wrapped_chinese_is_rejoined_in_paragraphs_and_cells(read):
    long = "主要股东的持股比例和表决权没有发生变化" * 4
    paragraph, table = read(make_pdf([f"{long}。\n| 项目 | 说明 |\n| 股权 | {long} |"]), "pdf").blocks
    assert paragraph.text == long + "。"
    assert table.rows == (("项目", "说明"), ("股权", long))


def test_columns_are_read_one_after_the_other_though_drawn_across(read):
    def paint(canvas):
        write(canvas, 200, 100, "A Title Across Both Columns", 18)
        for row in range(5):
            for x, side in ((60, "left"), (310, "right")):
                write(canvas, x, 150 + 14 * row, f"the {side} column goes on with its line {row}")

    columns = [
        " ".join(f"the {side} column goes on with its line {row}" for row in range(5)) for side in ("left", "right")
    ]
    assert texts(read(draw_pdf(paint), "pdf")) == ["A Title Across Both Columns", *columns]


def test_short_lines_around_columns_stay_outside_them(read):
    def paint(canvas):
        write(canvas, 60, 150, "Signed")
        write(canvas, 450, 150, "Dated")
        for row in range(3):
            for x, side in ((60, "left"), (310, "right")):
                write(canvas, x, 200 + 14 * row, f"the {side} column goes on with its line {row}")
        write(canvas, 60, 280, "Next part")

    assert [text[:9] for text in texts(read(draw_pdf(paint), "pdf"))] == [
        "Signed Da",
        "the left ",
        "the right",
        "Next part",
    ]


def test_wrapped_cells_of_a_table_without_rules_stay_in_their_row(read):
    def paint(canvas):
        cells = [
            ["Area", "Rule", "Limit"],
            ["North\nAmerica", "Economy\nclass", "900"],
            ["Europe", "Rail\nfirst", "700"],
        ]
        table = Table(cells, 100, style=[("VALIGN", (0, 0), (-1, -1), "MIDDLE"), ("TOPPADDING", (0, 0), (-1, -1), 9)])
        table.wrapOn(canvas, 400, 400)
        table.drawOn(canvas, 60, 500)

    rows = (("Area", "Rule", "Limit"), ("North America", "Economy class", "900"), ("Europe", "Rail first", "700"))
    assert [block.rows for block in read(draw_pdf(paint), "pdf").blocks] == [rows]


def test_a_table_without_rules_keeps_its_rows(read):
    rows = (("Item", "2024", "2025"), ("Net sales", "1,200", "1,350"), ("Tax", "", "90"), ("Profit", "300", "410"))

    def paint(canvas):
        write(canvas, 60, 120, "The results for both of the years are given in the table that follows here.")
        for number, row in enumerate(rows):
            for x, cell in zip((60, 220, 320), row, strict=True):
                write(canvas, x, 150 + 16 * number, cell)

    assert read(draw_pdf(paint), "pdf").blocks[1].rows == rows


def test_merged_cells_of_a_ruled_table(read):
    def paint(canvas):
        spans = [("SPAN", (0, 0), (0, 1)), ("SPAN", (1, 0), (2, 0)), ("SPAN", (0, 2), (0, 3))]
        cells = [["Area", "Sales", ""], ["", "Q1", "Q2"], ["North", "1", "2"], ["", "3", "4"]]
        table = Table(cells, 80, style=[("GRID", (0, 0), (-1, -1), 0.5, "black"), *spans])
        table.wrapOn(canvas, 400, 400)
        table.drawOn(canvas, 60, 500)

    (block,) = read(draw_pdf(paint), "pdf").blocks
    assert block.rows == (("Area", "Sales Q1", "Sales Q2"), ("North", "1", "2"), ("North", "3", "4"))


@pytest.mark.parametrize("repeated", ["", "| City | Rate |\n"])
def test_a_table_that_runs_over_a_page_has_its_header_once_on_each(read, repeated):
    pages = (
        lambda c: flow(c, "| City | Rate |\n| Oslo | 9 |", top=720),
        lambda c: flow(c, repeated + "| Rome | 7 |\n| Lima | 5 |"),
    )
    assert read(draw_pdf(*pages), "pdf").blocks[1].rows == (("City", "Rate"), ("Rome", "7"), ("Lima", "5"))


def test_one_row_left_over_for_the_next_page_gets_the_header(read):
    pages = (lambda c: flow(c, "| City | Rate |\n| Oslo | 9 |", top=720), lambda c: flow(c, "| Rome | 7 |"))
    assert read(draw_pdf(*pages), "pdf").blocks[1].rows == (("City", "Rate"), ("Rome", "7"))


def test_running_headers_are_given_once_and_page_numbers_never(read):
    def page(number):
        def paint(canvas):
            write(canvas, 60, 40, "Acme policy HR-7", 9)
            write(canvas, 60, 80, f"Invoice {number}")
            write(canvas, 60, 300, "The same words on every page.")
            write(canvas, 280, 810, f"Page {number} of 4", 9)

        return paint

    body = [text for number in range(1, 5) for text in (f"Invoice {number}", "The same words on every page.")]
    assert texts(read(draw_pdf(*map(page, range(1, 5))), "pdf")) == ["Acme policy HR-7", *body]


def test_a_watermark_stays_out_of_the_sentences(read):
    def paint(canvas):
        flow(canvas, "Leave is ten days.", top=300)
        canvas.rotate(30)
        canvas.drawString(330, 420, "DRAFT")

    assert texts(read(draw_pdf(paint, paint), "pdf")) == ["Leave is ten days.", "DRAFT", "Leave is ten days."]


def test_hyphens_that_only_break_a_word_are_dropped(read):
    lines = [
        "The management of all long-term leave is left to manage-",
        "ment, which also decides on every request for long-",
        "term leave.",
    ]

    def paint(canvas):
        for number, line in enumerate(lines):
            write(canvas, 60, 200 + 14 * number, line)

    assert texts(read(draw_pdf(paint), "pdf")) == [
        "The management of all long-term leave is left to management, which also decides on every request for "
        "long-term leave."
    ]


def test_what_was_typed_into_a_form_is_read(read):
    def paint(canvas):
        write(canvas, 60, 200, "Name:")
        canvas.acroForm.textfield(name="name", value="Li Wei", x=100, y=PAGE_HEIGHT - 205, height=18, borderWidth=0)

    assert "Li Wei" in to_markdown(read(draw_pdf(paint), "pdf"))


@pytest.mark.slow
def test_picture_pages_are_named_and_blank_ones_are_not(read):
    document = read(
        draw_pdf(lambda c: flow(c, "Text."), paint_picture, paint_picture, lambda c: None, paint_picture), "pdf"
    )
    assert document.unread_pages == (2, 3, 5)
    assert "Pages 2-3, 5" in document.warnings[0].en
    assert "2-3、5" in document.warnings[0].zh


def test_a_pdf_that_opens_without_a_password_is_read(read):
    assert texts(read(make_pdf(["Open."], encrypt=StandardEncryption("", "owner", canPrint=0)), "pdf")) == ["Open."]


@pytest.mark.parametrize("seed", range(25))
def test_paragraphs_and_tables_are_read_back(read, seed):
    random = Random(seed)

    def words(most):
        if seed % 2:
            return "".join(random.choices("公司员工年假工资申请审批", k=random.randint(1, most * 2)))
        return " ".join(
            random.choices(["leave", "pay", "of", "staff", "approval"], k=random.randint(1, most))
        ).capitalize()

    parts = []
    for _ in range(3):
        parts.append(words(50) + ("。" if seed % 2 else "."))
        rows = [f"| {words(8)} | {words(8)} | {random.randint(0, 9999)} |" for _ in range(random.randint(2, 3))]
        parts.append("\n".join(rows) if random.random() < 0.5 else words(50) + ("。" if seed % 2 else "."))
    assert to_markdown(read(make_pdf(["\n".join(parts)]), "pdf")).replace("|-|-|-|\n", "") == "\n\n".join(parts)


@pytest.mark.parametrize("seed", range(25))
def test_no_word_is_lost_wherever_words_and_rules_stand(read, seed):
    random = Random(seed)
    spots = random.sample([(x, y) for x in range(40, 520, 60) for y in range(120, 700, 14)], random.randint(5, 200))

    def paint(canvas):
        for number, (x, y) in enumerate(spots):
            write(canvas, x, y, f"w{number}x", random.choice([9, 9, 9, 13]))
        for _ in range(random.choice([0, 3, 12])):
            canvas.rect(random.randrange(30, 400), random.randrange(100, 600), *random.choices(range(20, 250), k=2))

    text = to_markdown(read(draw_pdf(paint), "pdf"))
    assert [number for number in range(len(spots)) if f"w{number}x" not in text] == []
