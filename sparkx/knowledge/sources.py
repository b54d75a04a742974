"""Reading passages and opening sources, under the same rights as searching."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sparkx.access.scope import Scope, visible
from sparkx.core.content import Place
from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.storage.database import Database, id_array

REMOTE_FORMAT = "remote"
"""Of a passage that a connector returned. It has a name and an address of its own, and no original."""

# Written as lookups that leave the planner no choice, so that it plans once and not for each search.
_SELECT = f"""
    SELECT c.id AS chunk_id, c.is_hint, c.parent_id, coalesce(v.remote_url, d.origin), d.id AS document_id,
           coalesce(b.name, '') AS kb, coalesce(v.remote_name, d.name) AS document,
           v.title, p.headings, c.text, p.text AS passage, v.blob, v.format, v.page_count,
           v.id IS NOT DISTINCT FROM d.live_version_id OR v.format = '{REMOTE_FORMAT}' AS is_current,
           d.enabled AND c.enabled AS is_enabled, c.places, coalesce(d.kb_id, 0) AS base_id
    FROM unnest((SELECT %(ids)s::int[])) wanted,
         LATERAL (SELECT * FROM chunks WHERE {{column}} = wanted OFFSET 0) c,
         LATERAL (SELECT * FROM parents WHERE id = c.parent_id OFFSET 0) p,
         LATERAL (SELECT * FROM versions WHERE id = c.version_id OFFSET 0) v,
         LATERAL (SELECT * FROM documents WHERE id = v.document_id OFFSET 0) d,
         LATERAL (SELECT * FROM knowledge_bases WHERE id = d.kb_id OFFSET 0) b
    WHERE {visible("d.kb_id", "d.id")} ORDER BY c.id
"""


@dataclass(frozen=True, slots=True)
class Source:
    """A chunk (`text`) in its parent (`passage`), and the version of the original that it came from."""

    chunk_id: int
    is_hint: bool
    parent_id: int
    origin: str
    document_id: int
    kb: str
    document: str
    title: str
    headings: list[str]
    text: str
    passage: str
    blob: str
    format: str
    page_count: int | None
    is_current: bool
    is_enabled: bool
    places: tuple[Place, ...]
    base_id: int = 0

    @property
    def page(self) -> int | None:
        return next((place.page or place.slide for place in self.places if place.page or place.slide), None)

    @property
    def has_original(self) -> bool:
        return self.format != REMOTE_FORMAT

    @property
    def place_label(self) -> Text | None:
        return next(filter(None, map(Place.label, self.places)), None)


async def open_source(db: Database, scope: Scope, chunk_id: int) -> Source:
    """Chunks of earlier versions open too, so a citation shows what it quoted."""
    found = await _select(db, scope, "id", [chunk_id]) if 0 < chunk_id < 2**31 else []
    if not found:
        raise NotFound(Text("This source was deleted, or is not shared with you.", "该来源已被删除，或未与您共享。"))
    return found[0]


async def of_chunks(db: Database, scope: Scope, chunk_ids: Sequence[int]) -> dict[int, Source]:
    """In place of a hint stands the first chunk of its parent."""
    found = await _select(db, scope, "id", chunk_ids)
    siblings = await of_parents(db, scope, [source.parent_id for source in found if source.is_hint])
    firsts = {source.parent_id: source for source in reversed(siblings)}
    shown = {source.chunk_id: firsts.get(source.parent_id) if source.is_hint else source for source in found}
    return {chunk_id: source for chunk_id, source in shown.items() if source}


async def of_parents(db: Database, scope: Scope, parent_ids: Sequence[int]) -> list[Source]:
    """The chunks of these parents that may be quoted, in reading order."""
    return [each for each in await _select(db, scope, "parent_id", parent_ids) if each.is_enabled and not each.is_hint]


async def _select(db: Database, scope: Scope, column: str, ids: Sequence[int]) -> list[Source]:
    if not ids:
        return []
    rows = await db.tuples(_SELECT.format(column=column), {"ids": id_array(set(ids)), **scope.params})
    return [_source(*row) for row in rows]


def _source(*columns: Any) -> Source:
    fields: list[Any] = [*columns[:-2], tuple(map(Place.from_json, columns[-2])), columns[-1]]
    return Source(*fields)
