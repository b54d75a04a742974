"""The intents of each agent, and the vectors of their examples."""

import asyncio
from collections.abc import Collection, Sequence
from hashlib import blake2b

import numpy as np
from psycopg.types.json import Jsonb

from sparkx.agents.intents.tree import MOST_INTENTS, Intent
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.models.embedder import Embedder, Vectors
from sparkx.storage.database import Database

# Few enough that a question does not wait long behind them.
_EMBEDDED_AT_ONCE = 8
_STORED_AT_ONCE = 256


async def revision(db: Database, agent_id: int) -> str | None:
    """Differs after any change. None when the agent has no intents."""
    found: str | None = await db.value(
        "SELECT count(*) || ':' || sum(revision) FROM intents WHERE agent_id = %s", [agent_id]
    )
    return found


async def of_agent(db: Database, agent_id: int) -> list[Intent]:
    stored = await db.column("SELECT fields FROM intents WHERE agent_id = %s ORDER BY id", [agent_id])
    return await asyncio.to_thread(lambda: [Intent(**fields) for fields in stored])


async def named(db: Database, agent_id: int, name: str) -> Intent | None:
    fields = await db.value("SELECT fields FROM intents WHERE agent_id = %s AND key = %s", [agent_id, name.casefold()])
    return Intent(**fields) if fields else None


async def locked(tx: Database, agent_id: int) -> list[Intent]:
    """The intents, which nobody else can change until the transaction ends."""
    await tx.execute("SELECT FROM agents WHERE id = %s FOR NO KEY UPDATE", [agent_id])
    return await of_agent(tx, agent_id)


async def save(tx: Database, agent_id: int, intents: Sequence[Intent]) -> None:
    """Each takes the place of the one with its name."""
    await tx.execute(
        """
        INSERT INTO intents (agent_id, key, fields)
        SELECT %s, given ->> 0, given -> 1 FROM jsonb_array_elements(%s) AS given
        ON CONFLICT (agent_id, key) DO UPDATE SET fields = excluded.fields, revision = DEFAULT
        """,
        [agent_id, Jsonb([[intent.key, intent.as_data()] for intent in intents])],
    )
    if await tx.value("SELECT count(*) FROM intents WHERE agent_id = %s", [agent_id]) > MOST_INTENTS:
        raise InvalidInput(
            Text(
                f"An agent can have up to {MOST_INTENTS:,} intents. Merge some, or split the agent.",
                f"一个智能体最多有 {MOST_INTENTS} 个意图。请合并意图，或拆分智能体。",
            )
        )


async def delete(tx: Database, agent_id: int, keys: Collection[str]) -> None:
    await tx.execute("DELETE FROM intents WHERE agent_id = %s AND key = ANY(%s)", [agent_id, list(keys)])


async def vectors_of(db: Database, embedder: Embedder, agent_id: int, texts: Sequence[str]) -> Vectors:
    """For all the texts that the agent learns from. Embeds those not yet stored, and forgets those that are gone."""
    space = f"{embedder.identity} {embedder.dimensions}\n"
    digests = [blake2b((space + text).encode(), digest_size=16).digest() for text in texts]
    known = dict(await db.tuples("SELECT digest, vector FROM intent_vectors WHERE agent_id = %s", [agent_id]))
    if gone := known.keys() - set(digests):
        await db.execute("DELETE FROM intent_vectors WHERE agent_id = %s AND digest = ANY(%s)", [agent_id, list(gone)])
    new = [(digest, text) for digest, text in dict(zip(digests, texts, strict=True)).items() if digest not in known]
    for start in range(0, len(new), _STORED_AT_ONCE):
        batch = dict(new[start : start + _STORED_AT_ONCE])
        made = [vector.tobytes() for vector in await embedded(embedder, list(batch.values()))]
        known |= zip(batch, made, strict=True)
        await db.execute(
            "INSERT INTO intent_vectors SELECT a.id, v.* FROM agents a, unnest(%b::bytea[], %b::bytea[]) v"
            " WHERE a.id = %s ORDER BY 2 ON CONFLICT DO NOTHING",
            [list(batch), made, agent_id],
        )
    return np.frombuffer(b"".join(known[digest] for digest in digests), np.float32).reshape(len(texts), -1)


async def embedded(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    """Examples are questions, so they are embedded as such."""
    starts = range(0, len(texts), _EMBEDDED_AT_ONCE)
    parts = [await embedder.embed_queries(texts[start : start + _EMBEDDED_AT_ONCE]) for start in starts]
    return np.concatenate(parts, dtype=np.float32)
