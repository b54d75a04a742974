"""The configuration as YAML, and errors that name their place in it. Reading blocks."""

import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from sparkx.core import yaml_text
from sparkx.core.errors import InvalidInput, SparkXError
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.ingest.fetch.limits import file_too_large
from sparkx.ingest.parsers.decoding import decode_text, unfenced

_LARGEST_MB = 20


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        if tag.endswith(":float"):
            value = f"{Decimal(value):f}"
        # YAML reads the rarer line breaks as "\n" unless they are escaped.
        is_odd = any(each in value for each in "\x85\u2028\u2029")
        return super().represent_scalar(tag, value, '"' if is_odd else "|" if "\n" in value else style)


def as_text(data: Mapping[str, Any]) -> str:
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120)


def read(path: Path) -> object:
    return yaml_text.parsed(text_of(path))


def text_of(path: Path) -> str:
    try:
        if path.stat().st_size > _LARGEST_MB * 2**20:
            raise file_too_large(_LARGEST_MB)
        return unfenced(decode_text(path.read_bytes()))
    except OSError as error:
        raise _unusable(path, error) from None


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except SparkXError as error:
        raise InvalidInput(joined([place[:80], error.message], ": ", "：")) from error


def mapping(data: object, known: Collection[str]) -> dict[str, Any]:
    """Without the keys that are left empty."""
    keys = ", ".join(list(known)[:8]) + "…" * (len(known) > 8)
    wanted = Text(f"Write “key: value” lines with these keys: {keys}", f"请写成“键: 值”，可用的键有：{keys}")
    if not isinstance(data, dict):
        raise InvalidInput(wanted)
    if (unknown := next((key for key in data if key not in known), None)) is not None:
        said = Text(f"“{unknown[:60]}” is not known here.", f"此处没有“{unknown[:60]}”。")
        raise InvalidInput(joined([said, did_you_mean(unknown, known, wanted)]))
    return {key: value for key, value in data.items() if value is not None}


def listed(data: object) -> list[Any]:
    if not isinstance(data, list):
        raise InvalidInput(Text("Write a list, with a dash before each entry.", "请写成列表，每项以短横线开头。"))
    return data


def word(data: object, key: str) -> str:
    if not isinstance(data, str) or not data.strip():
        raise InvalidInput(Text(f"Give {key} as one value.", f"请为 {key} 填写一个值。"))
    return unicodedata.normalize("NFC", data.strip())


def _unusable(path: Path, error: OSError) -> InvalidInput:
    return InvalidInput(
        Text(f"{path}: {error.strerror}. Check the path.", f"无法访问 {path}：{error.strerror}。请检查路径。")
    )
