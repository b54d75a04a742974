"""The editor's changes, written into the YAML. What it did not change keeps its comments, quotes and order."""

import io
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
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        written = _dumped(yaml, _merged(yaml.load(text), old, data, ""))
        if yaml_text.parsed(written) == wanted:
            return written
    except (YAMLError, LookupError, TypeError, ValueError):
        pass
    # An alias ties two places together, and only one has changed. The values matter more than the comments.
    return _dumped(yaml, _styled(data, ""))


def _dumped(yaml: YAML, document: Any) -> str:
    yaml.dump(document, stream := io.StringIO())
    return stream.getvalue()


def _merged(kept: Any, old: Any, new: Any, key: str) -> Any:
    if isinstance(kept, CommentedMap) and isinstance(new, dict) and len(kept) == len(old):
        # A key such as 1 or true is not text to this library.
        keys = dict(zip(old, kept, strict=True))
        for gone in keys.keys() - new.keys():
            del kept[keys[gone]]
        for place, (name, value) in enumerate(new.items()):
            inner = key if key == "branches" else name
            if name in keys:
                kept[keys[name]] = _merged(kept[keys[name]], old[name], value, inner)
            else:
                kept.insert(place, name, _styled(value, inner))
        return kept
    if old == _as_read(new):
        return kept
    if isinstance(kept, CommentedSeq) and isinstance(new, list) and len(new) >= len(old) > 0:
        for place, value in enumerate(new[: len(old)]):
            kept[place] = _merged(kept[place], old[place], value, "")
        kept.extend(_styled(value, "") for value in new[len(old) :])
        return kept
    return _styled(new, key)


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
