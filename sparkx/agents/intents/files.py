"""Reads a YAML tree of intents, or questions with their labels. Everything here blocks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sparkx.agents.intents import portable
from sparkx.agents.intents.tree import LONGEST_EXAMPLE, Intent, checked_path
from sparkx.core import formats, yaml_text
from sparkx.core.errors import InvalidInput, TooLarge, UnreadableFile, cannot_read
from sparkx.core.text import Text, storable
from sparkx.ingest.named_table import bad_row, json_lines
from sparkx.ingest.parsers.decoding import decode_text, unfenced
from sparkx.ingest.parsers.signatures import binary_kind

FORMAT = 1

_LARGEST_MB = 10
_MOST_ROWS = 50_000
_JSON_TREE = re.compile(r'\s*\{\s*(?:"format"\s*:\s*"?\d+"?\s*,\s*)?"intents"\s*:')
_EMPTY = Text("The file is empty. Add some rows.", "文件为空，请添加内容。")
_TOO_LONG = Text(f"There are more than {_MOST_ROWS:,} rows. Split the file.", f"超过 {_MOST_ROWS} 行，请拆分文件。")
_TOO_LARGE = Text(f"The file is over {_LARGEST_MB} MB. Split it.", f"文件超过 {_LARGEST_MB} MB，请拆分。")
_WRONG_FORMAT = Text(
    'Give a YAML list of intents, or JSON Lines such as {"text": "…", "label": "…"}.',
    '请提供 YAML 格式的意图列表，或每行形如 {"text": "…", "label": "…"} 的 JSON Lines。',
)


@dataclass(frozen=True, slots=True)
class Labelled:
    number: int
    text: str
    label: str


@dataclass(frozen=True)
class Imported:
    """With `only_examples`, an intent that exists gains the examples and keeps the rest."""

    intents: Sequence[Intent]
    only_examples: bool


def intents_in(path: Path) -> Imported:
    text = _text_of(path)
    if not text.lstrip().startswith("{") or _JSON_TREE.match(text):
        return Imported(_tree(text), only_examples=False)
    rows: dict[str, list[Labelled]] = {}
    for row in _rows(text, needs_label=True):
        rows.setdefault(row.label.casefold(), []).append(row)
    intents = [Intent(name=each[0].label, examples=tuple(row.text for row in each)) for each in rows.values()]
    return Imported(intents, only_examples=True)


def questions_in(path: Path, *, needs_label: bool) -> list[Labelled]:
    return _rows(_text_of(path), needs_label=needs_label)


def as_yaml(nodes: Sequence[dict[str, Any]]) -> str:
    return yaml.safe_dump({"format": FORMAT, "intents": list(nodes)}, allow_unicode=True, sort_keys=False, width=120)


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > _LARGEST_MB * 2**20:
            raise TooLarge(_TOO_LARGE)
        if binary_kind(path):
            raise UnreadableFile(_WRONG_FORMAT)
        text = unfenced(decode_text(path.read_bytes())).rstrip("\x1a\x00")
    except OSError as error:
        raise cannot_read(error) from None
    if not text.strip():
        raise UnreadableFile(_EMPTY)
    return text


def _tree(text: str) -> Sequence[Intent]:
    data = _with_blanks(yaml_text.parsed(text))
    given = data if isinstance(data, dict) else {"intents": data}
    formats.require_readable(given.get("format"), FORMAT)
    nodes = given.get("intents")
    if not nodes or not isinstance(nodes, list):
        raise UnreadableFile(_WRONG_FORMAT)
    if unknown := next((key[:80] for key in given if key not in ("format", "intents")), None):
        raise UnreadableFile(
            Text(
                f"Only “format” and “intents” stand at the top of the file. Remove “{unknown}”.",
                f"文件顶层只能有 format 和 intents。请删除“{unknown}”。",
            )
        )
    return portable.checked(nodes).intents


def _with_blanks(data: Any) -> Any:
    """An empty value is an empty text, so that a stray dash among the examples is passed over."""
    if isinstance(data, dict):
        return {name: _with_blanks(value) for name, value in data.items()}
    return list(map(_with_blanks, data)) if isinstance(data, list) else data or ""


def _rows(text: str, *, needs_label: bool) -> list[Labelled]:
    rows = [_row(number, value, needs_label) for number, value in json_lines(text)]
    if not rows or len(rows) > _MOST_ROWS:
        raise UnreadableFile(_TOO_LONG if rows else _EMPTY)
    return rows


def _row(number: int, value: dict[str, Any], needs_label: bool) -> Labelled:
    fields = {key.strip().lower(): storable(item).strip() for key, item in value.items() if isinstance(item, str)}
    for name in ("text", "label") if needs_label else ("text",):
        if not 0 < len(fields.get(name, "")) <= LONGEST_EXAMPLE:
            problem = Text(
                f'"{name}" must be text of 1 to {LONGEST_EXAMPLE:,} characters. Mend or remove the row.',
                f'"{name}" 应为 1 到 {LONGEST_EXAMPLE} 个字符的文本。请修改或删除该行。',
            )
            raise bad_row(number, problem)
    try:
        return Labelled(number, fields["text"], checked_path(fields["label"]) if needs_label else "")
    except InvalidInput as error:
        raise bad_row(number, error.message) from None
