"""Arguments against a tool's schema."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.tools.tool import Arguments, Tool

_LONGEST_FAULT = 300
_PYTHON_TYPES = {"integer": (int,), "number": (int, float), "boolean": (bool,), "array": (list,), "object": (dict,)}


def fitted(tool: Tool, arguments: Arguments) -> dict[str, Any]:
    """Mends what small models and typed values get wrong: "3" for 3, 3 for "3", and null for "left out"."""
    properties, required = tool.parameters.get("properties") or {}, tool.parameters.get("required") or ()
    mended = {}
    for name, value in arguments.items():
        types = _types(properties.get(name))
        if value is not None:
            mended[name] = _as_one_of(types, value)
        elif not types or "null" in types or name in required:
            mended[name] = None
    return mended


def check(tool: Tool, arguments: Arguments) -> None:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry

    fault = None
    # A server's schema may itself be broken, and the server then has the last word.
    with suppress(Exception):
        # With an empty registry, a reference to another address is never fetched.
        validator = validator_for(tool.parameters, Draft202012Validator)(tool.parameters, registry=Registry())
        fault = best_match(validator.iter_errors(dict(arguments)))
    if fault:
        place = ".".join(map(str, fault.absolute_path))
        why = f"{place}: {fault.message}".removeprefix(": ")[-_LONGEST_FAULT:]
        raise InvalidInput(
            Text(
                f"The arguments do not fit {tool.name} ({why}). Correct them.",
                f"参数不符合 {tool.name} 的要求（{why}），请修改。",
            )
        )


def _types(schema: object) -> set[str]:
    if not isinstance(schema, Mapping):
        return set()
    own = schema.get("type") or ()
    return {*([own] if isinstance(own, str) else own)}.union(*map(_types, schema.get("anyOf") or ()))


def _as_one_of(types: set[str], value: Any) -> Any:
    if isinstance(value, str) and "string" not in types:
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
            if any(type(parsed) in _PYTHON_TYPES.get(name, ()) for name in types):
                return parsed
    if type(value) is int and types - {"null"} == {"string"}:
        return str(value)
    return value
