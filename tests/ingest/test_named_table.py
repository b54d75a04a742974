import csv
import io
from datetime import date

import openpyxl
import pytest

from sparkx.core.csv_cells import as_csv
from sparkx.core.errors import UnreadableFile
from sparkx.ingest.named_table import Column, rows_of

COLUMNS = (Column("question", ("问题", "questions"), required=True), Column("answer", ("答案",)))
PLAIN = 'question,answer\n年假有几天？,"十天, 或更多"\n谁来审批？,\n'
EXPECTED = [{"question": "年假有几天？", "answer": "十天, 或更多"}, {"question": "谁来审批？", "answer": ""}]


@pytest.fixture
def read(tmp_path):
    def cells_of(content):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return [row.cells for row in rows_of(tmp_path / "table", COLUMNS)]

    return cells_of


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("gbk"),
        PLAIN.encode("utf-8-sig"),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        "Questions\n\n" + PLAIN + ",\nquestion,answer\n",
        "sep=;\n编号;答案;问题（必填）\n1;十天, 或更多;年假有几天？\n2;;谁来审批？",
        " ＱＵＥＳＴＩＯＮ \tAnswer\n年假有几天？\t十天, 或更多\n谁来审批？\n",
        '{"问题": "年假有几天？", "answer": "十天, 或更多"}\n\n{"question": "谁来审批？", "answer": null}',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == EXPECTED


def test_a_workbook_gives_cells_as_shown_and_skips_other_sheets(read):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in (["Test set"], [], ["问题", "答案"], ["Rate?", 0.15], ["When?", date(2024, 3, 5)], ["Days?", 10]):
        sheet.append(row)
    sheet["B4"].number_format = "0%"
    book.save(saved)
    assert [cells["answer"] for cells in read(saved.getvalue())] == ["15%", "2024-03-05", "10"]


def test_one_column_keeps_its_commas(read):
    assert read("question\nIf I leave, who pays; and when?")[0]["question"] == "If I leave, who pays; and when?"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN + ",orphan\n", "Row 4: the question is empty"),
        (PLAIN + "a,b,c\n", "Row 4: there are more cells"),
        (PLAIN + '"open,b\nc,d\n', "Row 4: a quoted cell"),
        ("question,问题\na,b", "Row 1: two columns"),
        ('{"question": "a"}\n[1]', "Row 2: this is not a JSON object"),
        ("a,b\n1,2", "No header row names the column question"),
        ("question,answer\n", "no rows"),
        (b"%PDF-1.7", "not a table"),
    ],
)
def test_a_bad_table_is_refused_with_its_row(read, content, message):
    with pytest.raises(UnreadableFile, match=message):
        read(content)


def test_written_cells_are_never_formulas_and_read_back_unchanged(read):
    texts = ["=1+1", "+49 30", "-5", "@home", "'=kept", 'say "hi" , twice', "＝SUM(A1)", "'tis"]
    written = as_csv([["question"], *([text] for text in texts)])
    assert not [row for row in csv.reader(io.StringIO(written)) if row[0][0] in "=+-@＝"]
    assert [cells["question"] for cells in read(written)] == texts
