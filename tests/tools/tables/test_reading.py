import random
from datetime import date, datetime
from decimal import Decimal

import pytest

from sparkx.ingest.parsers import parse
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.tools.tables import engine
from sparkx.tools.tables.columns import typed
from sparkx.tools.tables.reading import read
from sparkx.tools.tables.totals import rows_to_leave_out
from tests.support.office import make_workbook, saved


@pytest.fixture
def tables(tmp_path):
    """Each table of a file by its part, with all its rows as SQL gives them."""

    def of(content, file_format="csv"):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        found = {}
        for table, packed in read(lambda *_: None, tmp_path / "file", file_format, ParseOptions(), tmp_path):
            (tmp_path / "t").write_bytes(packed)
            found[table.part] = table, engine.run(None, "FROM t", {"t": tmp_path / "t"}, 200).rows
        return found

    return of


def test_a_chinese_export_reads_like_a_clean_file(tables):
    lines = ["2024年销售表;;;;", "", "编号;日期;金额;金额;折扣", "007;2024年1月5日;￥1,200.10;1.5万;15%"]
    lines += ["012;2024/2/6;(200.20);３００元;2.5%", "合 计;;999.90;15300;", "制表人：李明;;;;"]
    table, rows = tables("\r\n".join(lines).encode("gbk"))[""]
    assert table.title == "2024年销售表"
    assert [name for name, _ in table.columns] == ["编号", "日期", "金额", "金额_2", "折扣"]
    assert rows == [
        ["007", "2024-01-05", "1200.10", "15000", "0.150"],
        ["012", "2024-02-06", "-200.20", "300", "0.025"],
    ]
    assert "row 6 (合 计 | 999.90 | 15300)" in table.notes[0]


def test_a_workbook_gives_stored_values_whatever_their_format_shows(tables, tmp_path):
    sales = [["Sales"], ["Region", "Id", "Day", "Amount", "Share"], ["North", 7, date(2024, 2, 1), 0.4, 0.125]]
    sales += [[None, 8, datetime(2024, 3, 1), "1,000.40", 0.5], ["Total", None, None, 1000.8]]
    book = make_workbook({"Q1 sales": sales, "员工": [["Name", "Age"], ["李明", 30]]}, ["A1:E1", "A3:A4"])
    for row in book.worksheets[0]["B3:E4"]:
        for cell, code in zip(row, ("0000", "mm/dd/yy", "[$€-407]#,##0", "0%"), strict=True):
            cell.number_format = code
    found = tables(saved(book), "xlsx")
    assert list(found) == ["q1_sales", "员工"]
    table, rows = found["q1_sales"]
    assert rows == [
        ["North", "0007", "2024-02-01", "0.40", "0.125"],
        ["North", "0008", "2024-03-01", "1000.40", "0.500"],
    ]
    assert '"Amount" is in €.' in table.notes
    assert "€0" in parse(tmp_path / "file", "xlsx").blocks[2].rows[1]


def test_text_survives_and_an_empty_cell_of_one_column_is_a_row(tables):
    assert tables('a"b,A"B\n"x, ""y""",1\n\\N,2\n')[""][1] == [['x, "y"', "1"], ["\\N", "2"]]
    assert len(tables("Amount\n" + "1\n" * 30 + "n/a\n2\n")[""][1]) == 32


def test_a_row_of_units_and_dates_saved_as_numbers_are_noted(tables):
    table, rows = tables("Item,Due date,Amount\n,-,(EUR)\nA,45316,5\nB,45317,6\n")[""]
    assert rows == [["A", "45316", "5"], ["B", "45317", "6"]]
    assert table.notes[0] == "Units: Amount in (EUR)"
    assert "1899-12-30" in table.notes[1]


def test_one_clear_cell_settles_the_decimal_mark_of_the_table(tables):
    assert tables("Item;Price;Units\nA;12,50;1.200\nB;3,00;2.000\n")[""][1][0] == ["A", "12.50", "1200"]


@pytest.mark.parametrize(
    ("cells", "kind", "values", "note"),
    [
        (["1", "n/a", "-", "2"], "BIGINT", ["1", "", "", "2"], ""),
        (["1", "2", "TBD"], "BIGINT", ["1", "2", ""], "NULL in 1 of its rows"),
        (["$1", "€2"], "BIGINT", ["1", "2"], "mixes $ and €"),
        (["1,234", "5"], "BIGINT", ["1234", "5"], "1,234 was read as 1234"),
        (["−5", "5-", "1.2E+3", "1,23,456"], "BIGINT", ["-5", "-5", "1200", "123456"], ""),
        (["110101199003070012", "5"], "VARCHAR", ["110101199003070012", "5"], ""),
        (["10.0.0.1", "2024-01"], "VARCHAR", ["10.0.0.1", "2024-01"], ""),
        (["0.333333333333333"], "DOUBLE", ["0.333333333333333"], ""),
        (["01/02/2024", "25/02/2024"], "DATE", ["2024-02-01", "2024-02-25"], ""),
        (["1/2/24", "2/25/24"], "DATE", ["2024-01-02", "2024-02-25"], ""),
        (["01/02/2024", "03/04/2024"], "VARCHAR", ["01/02/2024", "03/04/2024"], "day/month or month/day"),
        (["5-Jan-24", "March 3, 2024", "01.02.2024"], "DATE", ["2024-01-05", "2024-03-03", "2024-02-01"], ""),
        (["2024-01-05 1:30 PM"], "TIMESTAMP", ["2024-01-05 13:30:00"], ""),
    ],
)
def test_a_column_gets_its_type_and_says_what_was_assumed(cells, kind, values, note):
    columns = typed("c", cells, None)
    notes = " ".join(note for column in columns for note in column.notes)
    assert (columns[0].type, columns[0].values) == (kind, values)
    assert note in notes if note else not notes


def test_amounts_in_any_style_keep_their_exact_value():
    chance = random.Random(7)
    for _ in range(200):
        amounts = [Decimal(chance.randrange(-(10**9), 10**9)) / 100 for _ in range(5)]
        marks = str.maketrans(",.", chance.choice([",.", ".,", " ,", "'."]))
        dress, minus = chance.choice(["{}", "${}", "{} €", "USD {}", "{}元"]), chance.choice(["-{}", "({})"])
        cells = [
            (minus if each < 0 else "{}").format(dress.format(f"{abs(each):,.2f}".translate(marks))) for each in amounts
        ]
        assert list(map(Decimal, typed("c", cells, None)[0].values)) == amounts, cells


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("a,1 b,2 Total,3", [2]),
        ("a,x,1 b,y,2 TOTAL:,,999", [2]),
        ("a,x,1 b,y,2 ,,3", [2]),
        ("a,x,1 b,y,2 ,,4", []),
        ("a,x,1 b,y,2 华东小计,,3 c,z,4 西北小计,,4 总计,,7", [2, 4, 5]),
        ("a,x,1 b,y,2 Total,,3 Average,,1.5", [2, 3]),
        ("Shell,UK,1 BP,UK,2 Total,France,3", []),
        ("Soap,x,1,5,5 Total-Care,,1,7,7 Gel,y,2,3,6", []),
        ("Shell,1 Total,5 BP,2", []),
        ("a,x,1 b,y,2 Note:unaudited,,", [2]),
        ("a,x,1 b,y,2 c,,", []),
    ],
)
def test_totals_are_left_out_and_rows_that_only_look_so_are_not(text, left_out):
    assert rows_to_leave_out([line.split(",") for line in text.split()], ".") == left_out
