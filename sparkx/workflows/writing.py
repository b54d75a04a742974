"""The editor's changes, written into the YAML. What it did not change keeps its comments, quotes and order."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from sparkx.core import yaml_text
from sparkx.core.text import storable
from sparkx.workflows import definition

_ON_ONE_LINE = ("at", "next", "on_error", "branches", "kbs")


def merged(text: str, data: dict[str, Any]) -> str:
    """`data` is what `definition.data_of` gave, after the changes. It blocks."""
    old, wanted = definition.data_of(text), _as_read(data)
    if old == wanted and list(old["nodes"]) == list(wanted["nodes"]):
        return text
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(**_indents(text))
    try:
        written = _dumped(yaml, _merged(yaml.load(text), old, data, ""))
        if yaml_text.parsed(written) == wanted:
            return written
    except (YAMLError, LookupError, TypeError, ValueError):
        pass
    # An alias ties two places together, and only one has changed. The values matter more than the comments.
    return _dumped(yaml, _styled(data, ""))


def _indents(text: str) -> dict[str, int]:
    """As the text has them under “nodes”, and at its first list."""
    node = re.search(r"^nodes:.*\n(?: *(?:#.*)?\n)*( {2,8})\S", text, re.MULTILINE)
    item = re.search(r"^( *)\w+:\n\1( {0,8})- ", text, re.MULTILINE)
    offset = len(item[2]) if item else 2
    return {"mapping": len(node[1]) if node else 2, "sequence": offset + 2, "offset": offset}


def _dumped(yaml: YAML, document: Any) -> str:
    yaml.dump(document, stream := io.StringIO())
    return stream.getvalue()


def _merged(kept: Any, old: Any, new: Any, key: str) -> Any:
    if isinstance(kept, CommentedMap) and isinstance(new, dict) and len(kept) == len(old):
        # A key such as 1 or true is not text to this library.
        keys = dict(zip(old, kept, strict=True))
        if key == "nodes" and len(old) == len(new):
            old = dict(old)
            for place, (before, name) in enumerate(zip(list(old), new, strict=True)):
                if before not in new and name not in old:
                    _rename(kept, keys.pop(before), name, place)
                    keys[name], old[name] = name, old[before]
        for gone in keys.keys() - new.keys():
            del kept[keys[gone]]
        for place, (name, value) in enumerate(new.items()):
            inner = key if key == "branches" else name
            if name in keys:
                kept[keys[name]] = _merged(kept[keys[name]], old[name], value, inner)
            else:
                # The comment above the next node hangs on this one's last setting, which so stays the last.
                last = max(1, len(kept) - 1) if "kind" in old and key != "nodes" else len(kept)
                kept.insert(min(place, last), name, _styled(value, inner))
        return kept
    if old == _as_read(new):
        return kept
    if isinstance(kept, CommentedSeq) and isinstance(new, list) and len(new) >= len(old) > 0:
        for place, value in enumerate(new[: len(old)]):
            kept[place] = _merged(kept[place], old[place], value, "")
        kept.extend(_styled(value, "") for value in new[len(old) :])
        return kept
    return _styled(new, key)


def _rename(kept: CommentedMap, before: Any, name: str, place: int) -> None:
    if comments := kept.ca.items.pop(before, None):
        kept.ca.items[name] = comments
    kept.insert(place, name, kept.pop(before))


def _styled(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return CommentedMap({name: _styled(each, key if key == "branches" else name) for name, each in value.items()})
    if isinstance(value, list):
        listed = CommentedSeq(_styled(each, "") for each in value)
        if key in _ON_ONE_LINE:
            listed.fa.set_flow_style()
        return listed
    if not isinstance(value, str):
        return value
    value = storable(value)
    # A block cannot hold every character, nor always its leading and trailing space.
    if "\n" in value and value.replace("\n", "").isprintable() and value == value.strip(" ").lstrip("\n"):
        return LiteralScalarString(value)
    return value if value.isprintable() else DoubleQuotedScalarString(value)


def _as_read(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _as_read(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_as_read, value))
    return None if value is None else str(value).lower() if isinstance(value, bool) else storable(str(value))
