"""Exporting the configuration, and applying one wholly or not at all."""

from dataclasses import dataclass, replace
from typing import Any

from psycopg import Rollback

from sparkx.access.scope import load_scope
from sparkx.core import formats
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.operations.config_agents import AGENTS
from sparkx.operations.config_connectors import CONNECTORS
from sparkx.operations.config_file import at, listed, mapping, word
from sparkx.operations.config_mcp import MCP
from sparkx.operations.config_models import MODELS
from sparkx.operations.config_section import Applied, Work

FORMAT = 1
# In the order of applying: an entry may name those of the sections before its own.
SECTIONS = {"models": MODELS, "mcp": MCP, "connectors": CONNECTORS, "agents": AGENTS}

_NO_FORMAT = Text(
    f"This SparkX reads files that say “format: {FORMAT}”. Start from a file made by /config export.",
    f"此 SparkX 只读取写有“format: {FORMAT}”的文件。请以 /config export 导出的文件为基础。",
)


@dataclass(frozen=True)
class Change:
    section: str
    name: str
    applied: Applied


async def exported(work: Work) -> dict[str, Any]:
    return {"format": FORMAT} | {key: await section.exported(work) for key, section in SECTIONS.items()}


async def apply(work: Work, data: object, *, dry_run: bool) -> list[Change]:
    """What the file does not name is left alone."""
    if not isinstance(data, dict) or not data.get("format"):
        raise InvalidInput(_NO_FORMAT)
    formats.require_readable(data["format"], FORMAT)
    given, changes = mapping(data, ("format", *SECTIONS)), list[Change]()
    async with work.db.transaction() as tx:
        # Two files at once would otherwise lock the same rows in different orders.
        await tx.execute("SELECT pg_advisory_xact_lock(hashtext('config apply'))")
        for key in SECTIONS:
            # Read afresh, since an agent may name a connector that this very file has added.
            scope = await load_scope(tx, work.scope.principal)
            with at(key):
                changes += await _apply_section(replace(work, db=tx, scope=scope), key, given.get(key, []))
        if dry_run:
            raise Rollback
    for change in changes:
        if change.section == "models" and not dry_run:
            await work.services.models.health.forget(change.name)
    return changes


async def _apply_section(work: Work, key: str, entries: object) -> list[Change]:
    section, changes, seen = SECTIONS[key], [], set[str]()
    for number, data in enumerate(listed(entries), 1):
        with at(f"#{number}"):
            entry = mapping(data, ("name", *section.keys))
            name = word(entry.pop("name", None), "name")
        with at(name):
            if name.lower() in seen:
                raise InvalidInput(Text("This name is given twice. Keep one.", "该名称出现了两次，请只保留一处。"))
            seen.add(name.lower())
            applied = await section.apply(work, name, entry)
        if applied.is_new or applied.changed:
            changes.append(Change(key, name, applied))
    return changes
