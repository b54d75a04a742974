"""Writing one install's copy in Neo4j. Every label and index is SparkX's own, and every node names its install."""

from hashlib import sha256
from typing import TYPE_CHECKING
from uuid import uuid4

from sparkx.graph.stores.feed import Batch, Position

if TYPE_CHECKING:
    from sparkx.graph.stores.bolt import Bolt, Run

_WRITING_SECONDS = 120

_SCHEMA = (
    "CREATE CONSTRAINT sparkx_copy IF NOT EXISTS FOR (n:SparkXCopy) REQUIRE n.install IS UNIQUE",
    "CREATE CONSTRAINT sparkx_entity IF NOT EXISTS FOR (n:SparkXEntity) REQUIRE (n.install, n.id) IS UNIQUE",
    "CREATE CONSTRAINT sparkx_chunk IF NOT EXISTS FOR (n:SparkXChunk) REQUIRE (n.install, n.id) IS UNIQUE",
    "CREATE INDEX sparkx_fact IF NOT EXISTS FOR ()-[r:SPARKX_FACT]-() ON (r.install, r.chunk)",
    "CREATE INDEX sparkx_mention IF NOT EXISTS FOR ()-[r:SPARKX_MENTIONS]-() ON (r.type)",
)
_STAMP = "MATCH (copy:SparkXCopy {install: $install}) RETURN copy.stamp"
_SIZE = """
    RETURN [COUNT { (e:SparkXEntity {install: $install}) WHERE e.id IS NOT NULL },
            COUNT { ()-[f:SPARKX_FACT {install: $install}]->() WHERE f.chunk IS NOT NULL }]
"""
_BEGIN = "MERGE (copy:SparkXCopy {install: $install}) SET copy.stamp = $stamp"
# The first SET takes the node's lock, so that the stamp is compared after any other writer has finished.
_RESTAMP = """
    MATCH (copy:SparkXCopy {install: $install}) SET copy.written = datetime()
    WITH copy WHERE copy.stamp = $before SET copy.stamp = $stamp RETURN true
"""
# Relationships go before their nodes, so that a hub does not make one huge transaction.
_CLEAR = (
    "MATCH ()-[x:SPARKX_FACT {install: $install}]->() WHERE x.chunk IS NOT NULL"
    " WITH x LIMIT 10000 DELETE x RETURN count(*)",
    "MATCH (x:SparkXChunk {install: $install}) WHERE x.id IS NOT NULL"
    " WITH x LIMIT 2000 DETACH DELETE x RETURN count(*)",
    "MATCH (x:SparkXEntity {install: $install}) WHERE x.id IS NOT NULL AND NOT EXISTS { (x)--() }"
    " WITH x LIMIT 10000 DELETE x RETURN count(*)",
)
_REMOVE_FACTS = "MATCH ()-[f:SPARKX_FACT {install: $install}]->() WHERE f.chunk IN $batch.chunks DELETE f"
_REMOVE_CHUNKS = """
    MATCH (c:SparkXChunk {install: $install})-[:SPARKX_MENTIONS]->(e) WHERE c.id IN $batch.chunks
    DETACH DELETE c RETURN DISTINCT e.id
"""
_ADD_MENTIONS = """
    UNWIND $batch.mentions AS row
    MERGE (c:SparkXChunk {install: $install, id: row.chunk})
    MERGE (e:SparkXEntity {install: $install, id: row.entity})
    CREATE (c)-[:SPARKX_MENTIONS {type: row.type, base: row.base, document: row.document}]->(e)
"""
_ADD_FACTS = """
    UNWIND $batch.facts AS row
    MATCH (s:SparkXEntity {install: $install, id: row.source})
    MATCH (t:SparkXEntity {install: $install, id: row.target})
    CREATE (s)-[:SPARKX_FACT {
        install: $install, id: row.id, chunk: row.chunk, base: row.base, document: row.document
    }]->(t)
"""
_REMOVE_UNUSED = (
    "MATCH (e:SparkXEntity {install: $install}) WHERE e.id IN $batch.entities AND NOT EXISTS { (e)--() } DELETE e"
)


def type_digest(install: str, entity_type: str) -> str:
    """A type is compared and never read, so Neo4j need not have its text."""
    return sha256(f"{install} {entity_type}".encode(errors="surrogatepass")).hexdigest()[:32]


async def is_at(run: "Run", position: Position) -> bool:
    return await run(_STAMP, install=position.install) == [position.stamp]


async def size(bolt: "Bolt", install: str) -> tuple[int, int]:
    async with bolt.transaction(_WRITING_SECONDS) as run:
        [(entities, facts)] = await run(_SIZE, install=install)
    return entities, facts


async def start_afresh(bolt: "Bolt", install: str) -> str:
    """Empties the copy, and returns its new stamp."""
    async with bolt.transaction(_WRITING_SECONDS) as run:
        for statement in _SCHEMA:
            await run(statement)
    stamp = uuid4().hex
    async with bolt.transaction(_WRITING_SECONDS) as run:
        await run(_BEGIN, install=install, stamp=stamp)
    for statement in _CLEAR:
        deleted = True
        while deleted:
            async with bolt.transaction(_WRITING_SECONDS) as run:
                [deleted] = await run(statement, install=install)
    return stamp


async def write(bolt: "Bolt", position: Position, batch: Batch) -> str | None:
    """Returns the new stamp, or None if the copy was not at `position`."""
    install, stamp = position.install, uuid4().hex
    mentions = [row | {"type": type_digest(install, str(row["type"]))} for row in batch.mentions]
    async with bolt.transaction(_WRITING_SECONDS) as run:
        if not await run(_RESTAMP, install=install, before=position.stamp, stamp=stamp):
            return None
        await run(_REMOVE_FACTS, install=install, batch={"chunks": batch.chunk_ids})
        mentioned_before = await run(_REMOVE_CHUNKS, install=install, batch={"chunks": batch.chunk_ids})
        await run(_ADD_MENTIONS, install=install, batch={"mentions": mentions})
        await run(_ADD_FACTS, install=install, batch={"facts": batch.facts})
        await run(_REMOVE_UNUSED, install=install, batch={"entities": mentioned_before})
    return stamp
