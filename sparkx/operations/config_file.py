"""The configuration as YAML, and errors that name their place in it. Reading and writing block."""

import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import yaml

from sparkx.core.errors import InvalidInput, SparkXError
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined, storable
from sparkx.ingest.fetch.limits import file_too_large
from sparkx.ingest.parsers.decoding import decode_text, unfenced

_LARGEST_MB = 20
# Each value costs its length and a little more, however often an alias repeats it.
_BUDGET, _COST_OF_A_VALUE = 40_000_000, 40
_ENDLESS = Text(
    "The file nests too deeply, or its aliases (*name) repeat too much. Write the values out.",
    "文件嵌套过深，或别名（*name）重复过多。请直接写出内容。",
)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        if tag.endswith(":float"):
            value = f"{Decimal(value):f}"
        # YAML reads the rarer line breaks as "\n" unless they are escaped.
        is_odd = any(each in value for each in "\x85\u2028\u2029")
        return super().represent_scalar(tag, value, '"' if is_odd else "|" if "\n" in value else style)


class _Reader:
    """Every value stays text, so that `no`, `on` and `007` mean what they say. An empty one is None."""

    def __init__(self) -> None:
        self._left = _BUDGET

    def value(self, node: yaml.Node) -> Any:
        self._left -= _COST_OF_A_VALUE + len(node.value)
        if self._left < 0:
            raise InvalidInput(_ENDLESS)
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("", "~", "null") else storable(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(each) for each in node.value]
        found = {}
        for key, value in node.value:
            if not isinstance(name := self.value(key), str) or name in found:
                raise _bad_line(key.start_mark, Text("a key is repeated, or is not a word.", "键重复，或不是文本。"))
            found[name] = self.value(value)
        return found


def as_text(data: Mapping[str, Any]) -> str:
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120)


def read(path: Path) -> object:
    try:
        if path.stat().st_size > _LARGEST_MB * 2**20:
            raise file_too_large(_LARGEST_MB)
        root = yaml.compose(unfenced(decode_text(path.read_bytes())), yaml.BaseLoader)
        return root and _Reader().value(root)
    except OSError as error:
        raise _unusable(path, error) from None
    except RecursionError:
        raise InvalidInput(_ENDLESS) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        problem = Text(
            "this is not YAML. Check the indents, and put text with punctuation in quotes.",
            "不是有效的 YAML。请检查缩进，并给含标点的文本加上引号。",
        )
        raise _bad_line(getattr(error, "problem_mark", None), problem) from None


def write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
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


def _bad_line(mark: Any, problem: Text) -> InvalidInput:
    place = Text(f"Line {mark.line + 1}", f"第 {mark.line + 1} 行") if mark else Text("The file", "文件")
    return InvalidInput(joined([place, problem], ": ", "："))


def _unusable(path: Path, error: OSError) -> InvalidInput:
    return InvalidInput(
        Text(f"{path}: {error.strerror}. Check the path.", f"无法访问 {path}：{error.strerror}。请检查路径。")
    )
