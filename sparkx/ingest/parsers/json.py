"""JSON and JSON Lines as a document: a list of flat objects is a table, and any other value follows its key path."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sparkx.core.content import Block, ParsedDocument, Place
from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.parsers.decoding import decode_text, unfenced
from sparkx.ingest.parsers.limits import ROWS_BETWEEN_REPORTS, check_rows
from sparkx.ingest.parsers.options import ParseOptions

_GAP = re.compile(r"[\s,\x00\x1a\x1e\ufeff]*")
# Settings files hold comments and trailing commas. Strings are matched so as to be passed over.
_LENIENCIES = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*|/\*.*?\*/|,(?=\s*[]}])', re.S)
_LONGEST_PATH = 200
_SHORT_ITEM = 60
_TOO_DEEP = Text(
    "The JSON is nested too deeply to be read. Flatten it and add it again.",
    "JSON 嵌套层数过多，无法读取。请减少层级后重新添加。",
)


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    values = _decoded(unfenced(decode_text(path.read_bytes())), options)
    root = values[0] if len(values) == 1 else values
    return ParsedDocument(tuple(_blocks(root, options)))


def _decoded(text: str, options: ParseOptions) -> list[Any]:
    try:
        try:
            return _values(text, options)
        except json.JSONDecodeError:
            for _ in ("comments", "the commas before them"):
                text = _LENIENCIES.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
            return _values(text, options)
    except RecursionError as error:
        raise UnreadableFile(_TOO_DEEP) from error
    except json.JSONDecodeError as error:
        raise UnreadableFile(
            Text(
                f"Line {error.lineno} is not valid JSON. Check its quotes, commas and brackets.",
                f"第 {error.lineno} 行不是有效的 JSON。请检查引号、逗号和括号。",
            )
        ) from error


def _values(text: str, options: ParseOptions) -> list[Any]:
    """Numbers are kept as written."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
    values: list[Any] = []
    position = 0
    while (gap := _GAP.match(text, position)) and gap.end() < len(text):
        value, position = decoder.raw_decode(text, gap.end())
        values.append(value)
        check_rows(len(values), options, headers=0)
        if len(values) % ROWS_BETWEEN_REPORTS == 0:
            options.progress(position, len(text))
    return values


def _blocks(root: Any, options: ParseOptions) -> Iterator[Block]:
    """The items of a list at the top are numbered as rows."""
    stack: list[tuple[str, Any, Place]] = [("", root, Place())]
    steps = 0
    while stack:
        path, value, place = stack.pop()
        if (steps := steps + 1) % ROWS_BETWEEN_REPORTS == 0:
            options.progress(0, 1)
        if isinstance(value, list):
            check_rows(len(value), options, headers=0)
        if _is_plain(value):
            yield Block("paragraph", _line(path, value), place=place)
        elif columns := _columns(value):
            rows = (columns, *(tuple(_text(item.get(column)) for column in columns) for item in value))
            numbers = (1, *range(1, len(rows))) if value is root else ()
            yield Block("paragraph", path and f"{path}:", place=place)
            yield Block("table", rows=rows, place=place, row_numbers=numbers)
        elif isinstance(value, list):
            items = [
                (f"{path}[{at}]", item, Place(row=at + 1) if value is root else place) for at, item in enumerate(value)
            ]
            stack += reversed(items)
        else:
            fields = [(_joined(path, key), item, place) for key, item in value.items()]
            lines = (_line(name, item) for name, item, _ in fields if _is_plain(item))
            yield Block("paragraph", "\n".join(filter(None, lines)), place=place)
            stack += (field for field in reversed(fields) if not _is_plain(field[1]))


def _joined(path: str, key: str) -> str:
    if len(path) > _LONGEST_PATH:
        path = "…" + path[-_LONGEST_PATH:]
    return f"{path}.{key}" if path else key


def _is_plain(value: Any) -> bool:
    """A single value, or a list of short ones."""
    if isinstance(value, list):
        return all(not isinstance(item, dict | list) and len(_text(item)) <= _SHORT_ITEM for item in value)
    return not isinstance(value, dict)


def _columns(value: Any) -> tuple[str, ...]:
    """Empty unless the value is a list of flat objects that share most of their keys."""
    if not isinstance(value, list) or not all(isinstance(e, dict) and all(map(_is_plain, e.values())) for e in value):
        return ()
    columns = tuple(dict.fromkeys(key for item in value for key in item))
    return columns if len(columns) * len(value) <= 3 * sum(map(len, value)) else ()


def _line(path: str, value: Any) -> str:
    text = _text(value)
    return f"{path}: {text}" if path and text else text


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(filter(None, map(_text, value)))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
