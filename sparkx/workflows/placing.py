"""Templates for an HTTP request. A value stays data, whatever characters it has."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from sparkx.core.errors import InvalidInput, TooLarge
from sparkx.core.text import Text
from sparkx.workflows import templates
from sparkx.workflows.templates import Placed
from sparkx.workflows.values import LONGEST, TOO_LONG, as_json, as_text, from_json

FIXED_HOST = re.compile(r"\s*https?://[^\s/?#{}@\\]+(?:[/?]|\s*\Z)", re.IGNORECASE)
HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}")
OWN_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "accept-encoding")

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def url(source: str, variables: Mapping[str, Any]) -> str:
    address = _escaped(source, variables).strip()
    # Servers climb a folder at "..", even when it is percent-encoded.
    if {".", ".."} & set(re.split("[?#]", address)[0].split("/")):
        raise InvalidInput(
            Text(
                "A part of the address is “.” or “..”, which would lead to another page. Check the value.",
                "地址中有一段是“.”或“..”，会指向其他页面。请检查该值。",
            )
        )
    return address


def header(source: str, variables: Mapping[str, Any]) -> str:
    """A line break would begin another header, so it is percent-encoded."""
    return _CONTROL.sub(lambda found: quote(found[0]), templates.text(source, variables).strip())


def form(source: str, variables: Mapping[str, Any]) -> str:
    return _escaped(source, variables).strip()


def json_body(source: str, variables: Mapping[str, Any]) -> str:
    """Between quotation marks a value is part of that string, and elsewhere it is a JSON value of its own kind."""
    pieces, is_in_string, length = [], False, 0
    for part in templates.parts(source, variables):
        if isinstance(part, Placed):
            pieces.append(as_json(as_text(part.value))[1:-1] if is_in_string else _literal(part.value))
        else:
            pieces.append(part)
            own = re.sub(r"\\.", "", part, flags=re.DOTALL)
            is_in_string ^= own.count('"') % 2 == 1
            if own.endswith("\\"):
                # It would take the meaning of the backslash with which a value's own quotation mark is escaped.
                pieces.append("\\")
        if (length := length + len(pieces[-1])) > LONGEST:
            raise TooLarge(TOO_LONG)
    if from_json(body := "".join(pieces).strip()) is None:
        example = '{"id": {{ input }}}'
        raise InvalidInput(
            Text(f"The body is not JSON. Write it like {example}.", f"请求体不是 JSON。请写成 {example} 的形式。")
        )
    return body


def _literal(value: object) -> str:
    return as_json(as_text(value) if isinstance(value, str) else value)


def _escaped(source: str, variables: Mapping[str, Any]) -> str:
    templates.text(source, variables)  # It refuses what is too long.
    found = templates.parts(source, variables)
    return "".join(quote(as_text(each.value), safe="") if isinstance(each, Placed) else each for each in found)
