import csv
import io
from datetime import date
from random import Random

import pytest

from sparkx.core.content import Place
from sparkx.ingest.chunking import ChunkSettings, chunk
from sparkx.ingest.markdown import to_markdown
from sparkx.ingest.parsers.number_formats import shown
from tests.support.office import make_workbook, make_xlsx, saved, with_replaced

SHEET = "xl/worksheets/sheet1.xml"
CLEAN = "姓名,城市,金额\n张三,北京,12.5\n李四,上海,80\n"
ROWS = (("姓名", "城市", "金额"), ("张三", "北京", "12.5"), ("李四", "上海", "80"))


def tables(document):
    return [block.rows for block in document.blocks if block.rows]


@pytest.mark.parametrize("encoding", ["gbk", "gb18030", "utf-8-sig", "utf-16", "utf-16-le"])
def test_b1_a_chinese_csv_reads_alike_in_any_encoding(read, encoding):
    assert tables(read(CLEAN.encode(encoding), "csv")) == [ROWS]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",,\n,,,,\n"),
        f"```csv\n{CLEAN}```\n",
        "sep=|\n" + CLEAN.replace(",", "|"),
        "报销名单,,\n导出时间：,2024-01-05\n\n" + CLEAN,
        CLEAN.replace("李四", "姓名,城市,金额\n李四"),
        CLEAN.replace("80", '="80"'),
    ],
)
def test_a_csv_as_people_save_it_gives_the_same_table(read, content):
    assert tables(read(content, "csv")) == [ROWS]


def test_a_stacked_header_is_joined_without_its_merges(read):
    (rows,) = tables(read("Staff,,Pay,\nname,city,base,bonus\nAda,Oslo,1,2\n", "csv"))
    assert rows[0] == ("Staff name", "Staff city", "Pay base", "Pay bonus")


def test_an_unclosed_quote_does_not_swallow_later_rows(read):
    document = read('part,size\npipe,"12\nvalve,3\ntap,4\n', "csv")
    assert tables(document)[0][2:] == (("valve", "3"), ("tap", "4"))
    assert "row 2" in document.warnings[0].en


def test_a_first_row_of_data_is_not_taken_for_a_header(read):
    assert tables(read("pipe,12\nvalve,3\n", "csv")) == [(("", ""), ("pipe", "12"), ("valve", "3"))]


def test_b2_merged_cells_are_filled_and_stacked_headers_joined(read):
    rows = [["Results"], ["Region", "City", "Sales"], [None, None, "Q1", "Q2"], ["North", "Oslo", 1, 2]]
    book = make_workbook(
        {"Sales": [*rows, [None, "Bergen", 3, 4]], "Empty": [], "Old": [["secret"]], "Notes": [["Checked."]]},
        ["A1:D1", "A2:A3", "B2:B3", "C2:D2", "A4:A5"],
    )
    book["Old"].sheet_state = "hidden"
    document = read(saved(book), "xlsx")
    assert to_markdown(document) == (
        "# Sales\n\n## Results\n\n| Region | City | Sales Q1 | Sales Q2 |\n|-|-|-|-|\n"
        "| North | Oslo | 1 | 2 |\n| North | Bergen | 3 | 4 |\n\n# Notes\n\nChecked."
    )
    assert "Old" in document.warnings[0].en


def test_b3_a_formula_gives_its_stored_value_or_a_warning(read):
    content = make_xlsx([["item", "total"], ["pens", "=2*21"], ["ink", "=3*3"]])
    content = with_replaced(content, SHEET, "<f>2*21</f>", "<f>2*21</f><v>42</v>")
    document = read(content, "xlsx")
    assert tables(document) == [(("item", "total"), ("pens", "42"), ("ink", ""))]
    assert "(1): Sheet1!B3." in document.warnings[0].en


@pytest.mark.timeout(20)
def test_b4_work_follows_the_real_rows(read):
    book = make_workbook({"Sheet1": [["id", "name"], *([number, "pump"] for number in range(300))]})
    book.active["XFD1048576"] = "stray"
    merge = '</sheetData><mergeCells><mergeCell ref="B301:XFC1048575"/></mergeCells>'
    document = read(with_replaced(saved(book), SHEET, "</sheetData>", merge), "xlsx")
    assert [(len(rows), len(rows[0])) for rows in tables(document)] == [(301, 2)]
    assert document.blocks[-1].place == Place(sheet="Sheet1", row=1048576)


def test_tables_under_and_beside_each_other_are_apart(read):
    under = [["item", "price"], ["pen", 2], [], ["ink", 3], [], ["team", "heads"], ["ops", 4]]
    assert [rows[0] for rows in tables(read(make_xlsx(under), "xlsx"))] == [("item", "price"), ("team", "heads")]
    beside = [["item", "price", None, "team", "heads"], ["pen", 2, None, "ops", 4], ["ink", 3]]
    assert tables(read(make_xlsx(beside), "xlsx"))[1] == (("team", "heads"), ("ops", "4"))


def test_cells_read_as_the_sheet_shows_them(read):
    book = make_workbook({"Sheet1": [["day", "share", "id", "paid"], [date(2024, 3, 1), 0.25, 13800138000, True]]})
    book.active["B2"].number_format = "0%"
    book.properties.creator = "Finance"
    document = read(saved(book), "xlsx")
    assert tables(document)[0][1] == ("2024-03-01", "25%", "13800138000", "TRUE")
    assert document.metadata["author"] == "Finance"


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (0.12345, "0.00%", "12.35%"),
        (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
        (-3.0, "0;[Red]0", "-3"),
        (1234.5, '"¥"#,##0.00', "¥1,234.50"),
        (1234.5, "#,##0 [$€-407]", "1,235 €"),
        (0.0, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"??_)', "-"),
        (42.0, "00000", "00042"),
        (5551234.0, "000-0000", "555-1234"),
        (2500000.0, '0.0,,"M"', "2.5M"),
        (12345.0, "0.00E+00", "1.23E+04"),
        (45352.0, '[$-804]yyyy"年"m"月"d"日";@', "2024年3月1日"),
        (45352.75, "d-mmm-yy h:mm AM/PM", "1-Mar-24 6:00 PM"),
        (1.5, "[h]:mm", "36:00"),
        (1e12, "yyyy-mm-dd", "1000000000000"),
    ],
)
def test_number_formats(value, code, text):
    assert shown(value, code) == text


def test_any_format_code_gives_text():
    random = Random(0)
    for _ in range(3000):
        code = "".join(random.choices('0#?,.%;"\\_*[]$-ymdhsaeE+@/ 年', k=random.randrange(1, 9)))
        assert isinstance(shown(random.choice([0.0, -1.5, 45352.3, 1e300]), code), str)


@pytest.mark.parametrize("seed", range(40))
def test_no_cell_is_lost_from_any_layout(read, seed):
    random = Random(seed)
    marks = iter(range(1000, 9999))
    rows = [
        [random.choice(["", f"w{next(marks)}", f'x{next(marks)}, "y";\nz', f"7{next(marks)}"]) for _ in range(width)]
        for width in random.choices([0, 1, 3, 6], k=15)
    ]
    output = io.StringIO()
    csv.writer(output, delimiter=random.choice(",;\t")).writerows(rows)
    for document in (read(output.getvalue(), "csv"), read(make_xlsx(rows), "xlsx")):
        text = to_markdown(document)
        assert [cell for row in rows for cell in row if cell[:5] not in text] == []


@pytest.mark.parametrize("seed", range(5))
def test_a_chunk_names_its_sheet_and_first_row(read, seed):
    random = Random(seed)

    def rows(sheet):
        yield ["key", "words"]
        for number in range(2, random.choice([4, 120])):
            yield (
                [f"{sheet}-{number}-", "word " * random.randrange(1, 9)] if number < 3 or random.random() < 0.8 else []
            )

    document = read(saved(make_workbook({name: list(rows(name)) for name in ("A", "B", "C")})), "xlsx")
    for child in (child for parent in chunk(document, "", ChunkSettings(64, 8, 200)) for child in parent.chunks):
        (place,) = child.places
        if "|-|\n" in child.text:
            sheet, row, _ = child.text.partition("|-|\n| ")[2].split("-", 2)
            assert (place.sheet, place.row) == (sheet, int(row))
