import csv
import io
import json
from random import Random

import pytest

from sparkx.core.errors import UnreadableFile
from sparkx.ingest.records import Record, read_records

EXPECTED = [Record("1", "年假", "每年十天,可顺延。\n须提前申请。"), Record("b", "", 'Say "no"; twice.')]
CSV = '_id,title,text\n1,年假,"每年十天,可顺延。\n须提前申请。"\nb,,"Say ""no""; twice."\n'
OBJECTS = [{"_id": 1, "title": "年假", "text": EXPECTED[0].text}, {"id": "b", "title": None, "text": EXPECTED[1].text}]
LINES = "\n".join(json.dumps(row, ensure_ascii=False) for row in OBJECTS)


@pytest.fixture
def read(tmp_path):
    def read(content, name="records.csv"):
        (tmp_path / "blob").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_records(tmp_path / "blob", name)

    return read


def delimited(delimiter, rows=None):
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter).writerows(rows or csv.reader(io.StringIO(CSV)))
    return output.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(CSV.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-le")),
        CSV.replace("\n", "\r\n"),
        delimited("\t"),
        "sep=;\n" + delimited(";"),
        "Staff questions,,\n\n" + CSV + ",,\n\n",
        CSV.replace("_id,title,text", " ID , Title,TEXT,"),
    ],
)
def test_csv_as_people_save_it(read, content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [LINES, LINES.replace("\n", "\r\n\r\n").encode("utf-16"), LINES.encode("gbk"), json.dumps(OBJECTS, indent=2)],
)
def test_json_as_people_save_it(read, content):
    assert read(content, "records.jsonl") == EXPECTED


def test_a_huge_cell_is_read(read):
    assert read("id,text\n1," + "x" * 500_000) == [Record("1", "", "x" * 500_000)]


def test_nul_is_removed(read):
    assert read('{"_id": "a\\u0000", "text": "b\\u0000c\\ud800"}', "r.jsonl") == [Record("a", "", "bc")]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CSV + "1,again,x\n", "r.csv", 'Line 5: the id "1" is already used on line 2'),
        (CSV + ",title,x\n", "r.csv", "Line 5: _id is missing"),
        (CSV + "c,,\n", "r.csv", "Line 5: text is missing"),
        (CSV + "c,t,one, two\n", "r.csv", "Line 5: there are more cells"),
        (CSV + 'c,t,"open\nd,t,x\n', "r.csv", "Line 5: a quoted cell"),
        ("name,body\na,b\n", "r.csv", "No header row"),
        ("id,text,text\na,b,c\n", "r.csv", "two columns are named text"),
        ("_id,text\n", "r.csv", "no records"),
        ("", "r.csv", "empty"),
        (LINES + '\n\n{"_id": "c", "text": \n', "r.jsonl", "Line 4: the record that starts here is not valid JSON"),
        (LINES + '\n"text"', "r.jsonl", "Line 3: this is not an object"),
        ('{"_id": 1, "text": ["a"]}', "r.jsonl", "Line 1: text is not text"),
        ('{"_id": 1, "title": "t", "body": "a"}', "r.jsonl", "Line 1: text is missing"),
    ],
)
def test_a_bad_file_names_the_line_and_the_fault(read, content, name, message):
    with pytest.raises(UnreadableFile, match=message):
        read(content, name)


@pytest.mark.parametrize("seed", range(30))
def test_what_a_csv_writer_writes_is_read_back(read, seed):
    random = Random(seed)
    texts = ["员工" + "".join(random.choices('年假ab ,;"\t\n|', k=30)) + "手册" for _ in range(5)]
    content = delimited(random.choice(",;\t"), [("_id", "text"), *enumerate(texts)])
    records = read(content.encode(random.choice(["utf-8", "gbk", "utf-16"])))
    assert records == [Record(str(number), "", text) for number, text in enumerate(texts)]
