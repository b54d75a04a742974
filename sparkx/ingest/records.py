"""Files in which each row is a document: JSON Lines, a JSON array, or CSV with the columns _id, title and text."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath

from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.parsers.cleaning import clean_text, one_line
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.ingest.parsers.dialects import DELIMITERS, UNCLOSED_QUOTE, cell_reader, too_many_cells
from sparkx.ingest.parsers.signatures import binary_kind

_Rows = Iterator[tuple[int, object]]
"""Each row with the number of the line it starts on."""

_LINES_BEFORE_HEADER = 30
_JSON_GAP = re.compile(r"[\s,\x00\x1a\ufeff]*")
_NO_RECORDS = Text(
    "The file holds no records. Add one row for each document, with _id and text.",
    "文件中没有记录。请为每篇文档添加一行，包含 _id 和 text。",
)
_NOT_TEXT = Text(
    "The file is really an Office file, a PDF or a picture. Save the records as CSV or JSON Lines.",
    "文件实际上是 Office 文件、PDF 或图片。请把记录另存为 CSV 或 JSON Lines。",
)
_NO_HEADER = Text(
    "No header row names the columns _id and text. Add one (title is optional), or use JSON Lines with those keys.",
    "找不到包含 _id 和 text 列的表头。请添加表头（title 可选），或改用含这些键的 JSON Lines。",
)


@dataclass(frozen=True, slots=True)
class Record:
    id: str
    title: str
    text: str


def read_records(path: Path, name: str) -> list[Record]:
    """All the records or none: the first bad row fails the file."""
    if binary_kind(path):
        raise UnreadableFile(_NOT_TEXT)
    text = decode_text(path.read_bytes())
    is_json = PurePath(name).suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r"\s*(\[\s*)?\{", text)
    records: list[Record] = []
    lines: dict[str, int] = {}
    for line, row in _json_rows(text) if is_json else _csv_rows(text):
        record = _record(row, line)
        if record.id in lines:
            first = lines[record.id]
            raise _bad_line(
                line,
                Text(
                    f'the id "{record.id}" is already used on line {first}. Give each record its own id.',
                    f"编号“{record.id}”已在第 {first} 行使用。请为每条记录设置不同的编号。",
                ),
            )
        lines[record.id] = line
        records.append(record)
    if not records:
        raise UnreadableFile(_NO_RECORDS)
    return records


def _bad_line(line: int, problem: Text) -> UnreadableFile:
    return UnreadableFile(Text(f"Line {line}: {problem.en}", f"第 {line} 行：{problem.zh}"))


def _key(name: str) -> str:
    return one_line(name).strip("\"' ").lower()


def _record(row: object, line: int) -> Record:
    if not isinstance(row, Mapping):
        raise _bad_line(
            line,
            Text('this is not an object. Write {"_id": …, "text": …}.', '不是对象。请写成 {"_id": …, "text": …}。'),
        )
    fields = {_key(name): value for name, value in row.items()}

    def field(name: str) -> str:
        value = fields.get(name)
        if value is not None and not isinstance(value, str):
            raise _bad_line(
                line, Text(f"{name} is not text. Write it as one string.", f"{name} 不是文本。请写成一个字符串。")
            )
        return clean_text(value or "").strip()

    record = Record(one_line(field("_id") or field("id")), one_line(field("title")), field("text"))
    if not record.id:
        raise _bad_line(line, Text("_id is missing. Give each record an id.", "缺少 _id。请为每条记录填写编号。"))
    if not record.text and not (record.title and "text" in fields):
        raise _bad_line(
            line, Text("text is missing. Fill it in or remove the record.", "缺少 text。请补上或删除该记录。")
        )
    return record


def _json_rows(text: str) -> _Rows:
    """Values one after another, in an array or not, each on one line or on many. Numbers are kept as written."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
    text = text.rstrip()
    position = counted = 0
    line = 1
    if text.lstrip().startswith("[") and text.endswith("]"):
        position, text = text.index("[") + 1, text[:-1]
    while (gap := _JSON_GAP.match(text, position)) and (position := gap.end()) < len(text):
        line += text.count("\n", counted, position)
        counted = position
        try:
            row, position = decoder.raw_decode(text, position)
        except (json.JSONDecodeError, RecursionError) as error:
            raise _bad_line(
                line,
                Text(
                    "the record that starts here is not valid JSON. Check its quotes, commas and brackets.",
                    "从这里开始的记录不是有效的 JSON。请检查引号、逗号和括号。",
                ),
            ) from error
        yield line, row


def _csv_rows(text: str) -> _Rows:
    lines = io.StringIO(text)
    header_line, delimiter, header = _header(lines)
    reader = cell_reader(lines, delimiter, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            if any(map(one_line, cells[len(header) :])):
                raise _bad_line(line, too_many_cells(delimiter))
            if any(map(one_line, cells)) and list(map(_key, cells[: len(header)])) != header:
                yield line, dict(zip(header, cells, strict=False))
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise _bad_line(line, UNCLOSED_QUOTE) from error


def _header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Read up to the header, past any title or sep= line. The delimiter is the one that gives the known names."""
    for number, line in enumerate(islice(lines, _LINES_BEFORE_HEADER), 1):
        for delimiter in DELIMITERS:
            names = [_key(name) for name in next(csv.reader([line[:10_000]], delimiter=delimiter), [])]
            while names and not names[-1]:
                names.pop()
            if "text" in names and ("_id" in names or "id" in names):
                if repeated := next((name for name in ("_id", "id", "title", "text") if names.count(name) > 1), ""):
                    raise _bad_line(
                        number,
                        Text(
                            f"two columns are named {repeated}. Rename one.",
                            f"有两列都叫 {repeated}。请给其中一列改名。",
                        ),
                    )
                return number, delimiter, names
    raise UnreadableFile(_NO_HEADER)
