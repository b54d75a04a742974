"""Postgres's side of the copy in Neo4j: which chunks have changed, and what they hold now."""

from dataclasses import dataclass

from sparkx.access.scope import Scope
from sparkx.storage.database import Database, id_array

_FED_BY = ("graph_mentions", "graph_facts", "keyword_entries")
_CHUNKS_PER_BATCH = 200

# A restored dump has the same seed. It is another install, and must not write over the first one's copy.
_POSITION = """
    SELECT md5(concat_ws(' ', seed, (SELECT system_identifier FROM pg_control_system()),
                         (SELECT oid FROM pg_database WHERE datname = current_database()))) AS install, stamp
    FROM graph_mirror
"""
_TRIGGERS_OFF = """
    SELECT name FROM unnest(%s::text[]) name JOIN pg_trigger ON tgrelid = name::regclass
    WHERE tgname = 'note_graph_change' AND tgenabled = 'D'
"""
_TAKE = f"""
    DELETE FROM graph_changes WHERE (kb_id, chunk_id) IN (
        SELECT DISTINCT kb_id, chunk_id FROM graph_changes ORDER BY 1, 2 LIMIT {_CHUNKS_PER_BATCH}
    ) RETURNING chunk_id
"""
_LIVE = "chunk_id = ANY(%s::int[]) AND EXISTS (SELECT FROM keyword_entries live WHERE live.chunk_id = t.chunk_id)"
_MENTIONS = f"""
    SELECT DISTINCT chunk_id AS chunk, kb_id AS base, document_id AS document, entity_id AS entity, type
    FROM graph_mentions t WHERE {_LIVE}
"""
_FACTS = f"""
    SELECT id, chunk_id AS chunk, kb_id AS base, document_id AS document, source_id AS source, target_id AS target
    FROM graph_facts t WHERE source_id <> target_id AND {_LIVE}
"""


@dataclass(frozen=True, slots=True)
class Position:
    """`stamp` is new with each write to Neo4j, and kept on both sides. When they differ, the copy is not trusted."""

    install: str
    stamp: str | None


@dataclass(frozen=True, slots=True)
class Batch:
    """All that these chunks hold now, which is nothing for one that no longer answers."""

    chunk_ids: list[int]
    mentions: list[dict[str, int | str]]
    facts: list[dict[str, int]]


async def turn_on(db: Database) -> None:
    await db.execute(
        "INSERT INTO graph_mirror SELECT WHERE NOT EXISTS (SELECT FROM graph_mirror) ON CONFLICT DO NOTHING"
    )
    await db.execute("UPDATE graph_mirror SET followed_at = now() WHERE followed_at < now() - interval '1 hour'")
    for table in await db.column(_TRIGGERS_OFF, [list(_FED_BY)]):
        await set_stamp(db, None)
        # This waits for the table's writers, so each change is either in the feed or there for the first copy.
        await db.execute(f"ALTER TABLE {table} ENABLE TRIGGER note_graph_change")


async def turn_off_if_unread(db: Database) -> None:
    """Without this, the feed would grow for ever once Neo4j is taken away."""
    if await db.execute(
        "UPDATE graph_mirror SET stamp = NULL WHERE stamp IS NOT NULL AND followed_at < now() - interval '7 days'"
    ):
        for table in _FED_BY:
            await db.execute(f"ALTER TABLE {table} DISABLE TRIGGER note_graph_change")
        await db.execute("DELETE FROM graph_changes")


async def position(db: Database) -> Position | None:
    return await db.record(Position, _POSITION)


async def position_if_current(db: Database, scope: Scope) -> Position | None:
    """None while Neo4j lacks a change to one of the scope's bases."""
    current = "WHERE stamp IS NOT NULL AND NOT EXISTS (SELECT FROM graph_changes WHERE kb_id = ANY(%s::int[]))"
    return await db.record(Position, f"{_POSITION} {current}", [id_array(scope.levels)])


async def hold(tx: Database) -> Position:
    """Writers to Neo4j take turns."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('graph_mirror'))")
    [held] = await tx.records(Position, _POSITION)
    return held


async def set_stamp(db: Database, stamp: str | None) -> None:
    await db.execute("UPDATE graph_mirror SET stamp = %s", [stamp])


async def waiting(db: Database) -> int:
    return int(await db.value("SELECT count(DISTINCT chunk_id) FROM graph_changes"))


async def add_everything(tx: Database) -> None:
    await tx.execute("INSERT INTO graph_changes (kb_id, chunk_id) SELECT DISTINCT kb_id, chunk_id FROM graph_mentions")


async def take(tx: Database) -> Batch | None:
    """Others still see these changes as waiting until `tx` commits."""
    if not (chunk_ids := sorted(set(await tx.column(_TAKE)))):
        return None
    asked = [id_array(chunk_ids)]
    return Batch(chunk_ids, await tx.rows(_MENTIONS, asked), await tx.rows(_FACTS, asked))
