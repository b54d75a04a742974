"""The mcpServers JSON of desktop clients and editors."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, storable
from sparkx.ingest.parsers.decoding import unfenced
from sparkx.storage.secrets import Secrets
from sparkx.tools.mcp import variables
from sparkx.tools.mcp.drafts import NOT_IN_A_NAME, Draft
from sparkx.tools.tool import BUILT_IN

_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|[^\S\n ]|[\u200b\ufeff\x00\x1a]")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+(?:[}}\]]|\Z))")
_URL_KEYS = ("url", "serverUrl", "httpUrl", "baseUrl")
_NO_SERVERS = Text(
    'It names no server. It should look like {"mcpServers": {"desk": {"url": "https://example.com/mcp"}}}.',
    '其中没有任何服务。格式应类似 {"mcpServers": {"desk": {"url": "https://example.com/mcp"}}}。',
)


def entries_in(text: str) -> dict[str, Any]:
    """By the name that each can have here."""
    data = _parsed(text)
    for key in ("mcp", "mcpServers", "servers"):
        if isinstance(data, dict) and isinstance(data.get(key), dict) and not _is_entry(data[key]):
            data = data[key]
    if not isinstance(data, dict) or not any(map(_is_entry, data.values())):
        raise InvalidInput(_NO_SERVERS)
    entries: dict[str, Any] = {}
    for given, entry in data.items():
        name = NOT_IN_A_NAME.sub("-", storable(given)).strip("-")
        while name.lower() in (*BUILT_IN, *map(str.lower, entries)):
            name += "-mcp"
        entries[name] = entry
    return entries


def draft_of(name: str, entry: object, secrets: Secrets, *, by_operator: bool) -> tuple[Draft, list[str]]:
    """Also gives the names of what is left out for want of a value. Lists of approved tools are never taken over."""
    if not isinstance(entry, dict) or not _is_entry(entry):
        raise InvalidInput(Text("Give it a url or a command.", "请为它填写 url 或 command。"))
    draft, known = Draft.new(name, secrets, by_operator=by_operator), variables.offered(by_operator=by_operator)
    if url := next((entry[key] for key in _URL_KEYS if entry.get(key)), None):
        draft.set_url(variables.filled(_word(url, "url"), known))
        draft.set_transport(_word(entry.get("type") or entry.get("transport") or "auto", "type"))
        headers, unset = _values(entry, "headers", known)
        draft.add_headers({header: value for header, value in headers.items() if value.strip()})
    else:
        folder = variables.filled(_word(entry.get("cwd") or ".", "cwd"), known)
        draft.set_command(_command(entry), os.path.abspath(os.path.expanduser(folder)))
        environment, unset = _values(entry, "env", known)
        draft.add_environment(environment)
        command = variables.filled(" ".join(draft.server.command), draft.credentials.variables)
        unset += [match[0] for match in variables.REFERENCE.finditer(command)] + ["envFile"] * ("envFile" in entry)
    draft.set_enabled(entry.get("disabled") is not True and entry.get("enabled") is not False)
    return draft, unset


def _parsed(text: str) -> object:
    text = unfenced(text)
    # Word processors curl the quotes.
    text = text if '"' in text else re.sub("[“”]", '"', text)
    text = _COMMENT.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)
    text = _LAST_COMMA.sub(lambda match: match[1] or "", text)
    try:
        # A manual often shows the entry without the braces around it.
        return json.loads(f"{{{text}}}" if text.lstrip()[:1] in ('"', "") else text)
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        raise InvalidInput(
            Text(
                f"Line {line} is not JSON. Check its quotes, commas, brackets and backslashes.",
                f"第 {line} 行不是有效的 JSON。请检查引号、逗号、括号和反斜杠。",
            )
        ) from None


def _is_entry(entry: object) -> bool:
    return isinstance(entry, dict) and any(entry.get(key) for key in (*_URL_KEYS, "command"))


def _command(entry: Mapping[str, Any]) -> list[str]:
    command, arguments = entry["command"], entry.get("args") or []
    if not isinstance(arguments, list):
        raise InvalidInput(Text("Write args as a list.", "args 请写成列表。"))
    words = command if isinstance(command, list) else [_word(command, "command")]
    if isinstance(command, str) and not arguments and not os.path.exists(words[0]):
        with suppress(ValueError):
            words = shlex.split(words[0])
    return [_word(word, "args") for word in (*words, *arguments)]


def _values(entry: Mapping[str, Any], key: str, known: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    if not isinstance(given := entry.get(key) or {}, dict):
        raise InvalidInput(Text(f"Write {key} as names with values.", f"{key} 请写成名称和取值。"))
    values = {storable(name): variables.filled(_word(v, key), known) for name, v in given.items() if v is not None}
    unset = [name for name, value in values.items() if "${" in value]
    return {name: value for name, value in values.items() if name not in unset}, unset


def _word(value: object, key: str) -> str:
    if isinstance(value, dict | list):
        raise InvalidInput(Text(f"Write plain values in {key}.", f"{key} 中只能填写简单的值。"))
    return storable(value) if isinstance(value, str) else json.dumps(value)
