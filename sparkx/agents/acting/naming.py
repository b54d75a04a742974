"""Tools as a model is told of them. Providers allow a name 64 letters, digits, underscores and dashes."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from sparkx.tools.tool import Tool

_VALID = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_LONGEST_DESCRIPTION = 4000


def model_names(names: Iterable[str]) -> dict[str, str]:
    """SERVER_tool. One that had to be changed, or that two tools would share, ends in a hash of the real name."""
    plain = {name: name.replace(".", "_", 1) for name in names}
    uses = Counter(plain.values())
    return {name: each if uses[each] == 1 and _VALID.fullmatch(each) else _mended(name) for name, each in plain.items()}


def specification(tool: Tool, model_name: str) -> dict[str, Any]:
    was_mended = model_name != tool.name.replace(".", "_", 1)
    # That of skills.load lists every skill, each within a limit of its own.
    longest = None if tool.name == "skills.load" else _LONGEST_DESCRIPTION
    description = (f"{tool.name}: " * was_mended + tool.description)[:longest]
    schema = {"type": "object", "properties": {}} | {k: v for k, v in tool.parameters.items() if k != "$schema"}
    return {"type": "function", "function": {"name": model_name, "description": description, "parameters": schema}}


def _mended(name: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", name).lstrip("_-0123456789")[:55].rstrip("_") or "tool"
    return f"{readable}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
