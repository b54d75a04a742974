"""An agent's bases and documents are stored as ids. People name them, and only those that they may read."""

from collections.abc import Mapping, Sequence
from typing import Any

from sparkx.access.scope import Scope
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.knowledge import bases, documents
from sparkx.storage.database import Database

LISTS = ("kbs", "documents")


async def ids_of(db: Database, scope: Scope, setting: str, names: Sequence[str]) -> list[int]:
    if setting == "kbs":
        return sorted({(await bases.get(db, scope, name)).id for name in names})
    return sorted({await _document_id(db, scope, name) for name in names})


async def names_of(db: Database, scope: Scope, setting: str, ids: Sequence[int]) -> dict[int, str]:
    """Those that still exist and that the scope may read."""
    if not ids:
        return {}
    if setting == "kbs":
        return {base.id: base.name for base in await bases.readable(db, scope.narrowed_to(ids))}
    return {each.id: f"{each.kb}/{each.name}" for each in await documents.by_ids(db, scope, ids)}


async def named(db: Database, scope: Scope, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with names in place of ids."""
    names = {
        each: sorted((await names_of(db, scope, each, settings[each])).values()) for each in LISTS if each in settings
    }
    return {**settings, **names}


async def unseen(db: Database, scope: Scope, setting: str, ids: Sequence[int]) -> list[int]:
    """Those that exist, but not for this scope. Its edits leave them as they are."""
    table = "knowledge_bases" if setting == "kbs" else "documents"
    existing = await db.column(f"SELECT id FROM {table} WHERE id = ANY(%s::int[])", [list(ids)])
    return sorted(set(existing) - set(await names_of(db, scope, setting, ids)))


async def _document_id(db: Database, scope: Scope, path: str) -> int:
    kb, _, name = path.partition("/")
    if not name:
        raise InvalidInput(
            Text(
                f"Write a document as BASE/NAME, such as hr/handbook.pdf, not “{path[:60]}”.",
                f"文档请写成“知识库/名称”，如 hr/handbook.pdf，而不是“{path[:60]}”。",
            )
        )
    return (await documents.get(db, scope, await bases.get(db, scope, kb), name)).id
