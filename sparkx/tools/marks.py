"""What an admin has said about single tools: switched off, safe, idempotent."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from sparkx.core.text import Text
from sparkx.storage.database import Database
from sparkx.tools.tool import BUILT_IN, Tool

SWITCHED_OFF = Text("An admin has switched it off.", "管理员已将其停用。")


async def marked(db: Database, tools: Sequence[Tool]) -> list[Tool]:
    """Trust lapses when a server changes the tool's description or parameters."""
    rows = await db.rows("SELECT * FROM tool_marks WHERE name = ANY(%s)", [[tool.name for tool in tools]])
    marks = {row["name"]: row for row in rows}
    changed = []
    for tool in tools:
        if mark := marks.get(tool.name):
            is_same = mark["fingerprint"] == _fingerprint(tool)
            safe, idempotent = (
                getattr(tool, name) if mark[name] is None else mark[name] and is_same for name in ("safe", "idempotent")
            )
            tool = replace(tool, safe=safe, idempotent=idempotent, off=tool.off if mark["enabled"] else SWITCHED_OFF)
        changed.append(tool)
    return changed


async def mark(
    db: Database, tool: Tool, *, enabled: bool | None = None, safe: bool | None = None, idempotent: bool | None = None
) -> None:
    """None leaves a mark as it is, unless it was given to an earlier definition of the tool."""
    await db.execute(
        """
        INSERT INTO tool_marks AS m (name, fingerprint, enabled, safe, idempotent)
        VALUES (%(name)s, %(print)s, coalesce(%(enabled)s, true), %(safe)s, %(idempotent)s)
        ON CONFLICT (name) DO UPDATE SET fingerprint = %(print)s, enabled = coalesce(%(enabled)s, m.enabled),
            safe = coalesce(%(safe)s, m.safe AND m.fingerprint = %(print)s),
            idempotent = coalesce(%(idempotent)s, m.idempotent AND m.fingerprint = %(print)s)
        """,
        {"name": tool.name, "print": _fingerprint(tool), "enabled": enabled, "safe": safe, "idempotent": idempotent},
    )


async def forget(db: Database, server: str) -> None:
    """For a server that is deleted or moved, so that its successor inherits no trust."""
    await db.execute("DELETE FROM tool_marks WHERE split_part(name, '.', 1) = %s", [server])


def _fingerprint(tool: Tool) -> str:
    if tool.server in BUILT_IN:
        return ""
    return hashlib.sha256(json.dumps([tool.description, tool.parameters], sort_keys=True).encode()).hexdigest()
