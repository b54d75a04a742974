"""L3: long-term facts, kept for each user and agent. Every change holds the lock on their row of `memories`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from sparkx.agents.memory.clipping import as_line
from sparkx.storage.database import Database

Part = Literal["profile", "constraints", "facts", "preferences"]

FIRST_TURN = 8
EVERY_TURNS = 6
MOST_IN_A_PART = 8
FACT_TOKENS = 40

_MESSAGE_TOKENS = 300
_MOST_UNREAD = 60
_IS_ENABLED = "EXISTS (SELECT FROM switches WHERE name = 'long_memory' AND is_on)"
_FACTS = """
    SELECT f.id, part, text, a.name AS agent
    FROM memory_facts f JOIN memories m ON m.id = f.memory_id JOIN agents a ON a.id = m.agent_id
"""
_IN_ORDER = "ORDER BY a.id, array_position(ARRAY['profile', 'constraints', 'facts', 'preferences'], part), f.id"


@dataclass(frozen=True, slots=True)
class Fact:
    id: int
    part: Part
    text: str
    agent: str


@dataclass(frozen=True, slots=True)
class Learned:
    """`replaces` is the id of the fact that it makes out of date."""

    part: Part
    text: str
    replaces: int | None = None


@dataclass(frozen=True, slots=True)
class Memory:
    id: int
    user_id: int
    agent_id: int
    agent: str
    revision: int


async def is_enabled(db: Database) -> bool:
    return bool(await db.value(f"SELECT {_IS_ENABLED}"))


async def set_enabled(db: Database, is_on: bool) -> None:
    await db.execute(
        "INSERT INTO switches VALUES ('long_memory', %s) ON CONFLICT (name) DO UPDATE SET is_on = excluded.is_on",
        [is_on],
    )


async def of_user(db: Database, user_id: int) -> list[Fact]:
    return await db.records(Fact, f"{_FACTS} WHERE user_id = %s {_IN_ORDER}", [user_id])


async def in_use(db: Database, user_id: int, agent_id: int) -> list[Fact]:
    """None while the global switch is off."""
    query = f"{_FACTS} WHERE user_id = %s AND agent_id = %s AND {_IS_ENABLED} {_IN_ORDER}"
    return await db.records(Fact, query, [user_id, agent_id])


async def hear(tx: Database, user_id: int, agent_id: int, conversation_id: UUID, said: str) -> int | None:
    """Keeps a message to be read, if the global switch is on. Returns the memory's id when a reading is due."""
    memory = await tx.row(
        f"INSERT INTO memories AS m (user_id, agent_id) SELECT %s, id FROM agents WHERE id = %s AND {_IS_ENABLED}"
        " FOR KEY SHARE ON CONFLICT (user_id, agent_id) DO UPDATE SET turns = m.turns + 1 RETURNING id, turns",
        [user_id, agent_id],
    )
    if memory is None:
        return None
    await tx.execute(
        "INSERT INTO memory_inbox (memory_id, conversation_id, text) VALUES (%s, %s, %s)",
        [memory["id"], conversation_id, as_line(said, _MESSAGE_TOKENS)],
    )
    await tx.execute(
        "DELETE FROM memory_inbox WHERE id IN"
        " (SELECT id FROM memory_inbox WHERE memory_id = %s ORDER BY id DESC OFFSET %s)",
        [memory["id"], _MOST_UNREAD],
    )
    is_due = memory["turns"] >= FIRST_TURN and (memory["turns"] - FIRST_TURN) % EVERY_TURNS == 0
    return int(memory["id"]) if is_due else None


async def enabled_memory(db: Database, memory_id: int) -> Memory | None:
    return await db.record(
        Memory,
        "SELECT m.id, user_id, agent_id, a.name AS agent, m.revision FROM memories m JOIN agents a ON a.id = agent_id"
        f" WHERE m.id = %s AND {_IS_ENABLED}",
        [memory_id],
    )


async def unread(db: Database, memory_id: int) -> dict[int, str]:
    """Oldest first, by id."""
    return dict(await db.tuples("SELECT id, text FROM memory_inbox WHERE memory_id = %s ORDER BY id", [memory_id]))


async def merge(db: Database, seen: Memory, read: Sequence[int], learned: Sequence[Learned]) -> None:
    """Does nothing if the memory has changed since it was `seen`: a twin job was first, or something was forgotten."""
    async with db.transaction() as tx:
        if not await tx.execute(
            f"UPDATE memories SET revision = revision + 1 WHERE id = %s AND revision = %s AND {_IS_ENABLED}",
            [seen.id, seen.revision],
        ):
            return
        await tx.execute("DELETE FROM memory_inbox WHERE id = ANY(%s)", [list(read)])
        for each in learned:
            await tx.execute(
                "DELETE FROM memory_facts WHERE memory_id = %s AND (id = %s OR lower(text) = lower(%s))",
                [seen.id, each.replaces, each.text],
            )
            await tx.execute(
                "INSERT INTO memory_facts (memory_id, part, text) VALUES (%s, %s, %s)", [seen.id, each.part, each.text]
            )
        await tx.execute(
            "DELETE FROM memory_facts WHERE id IN (SELECT id FROM ("
            " SELECT id, row_number() OVER (PARTITION BY part ORDER BY id DESC) AS age"
            " FROM memory_facts WHERE memory_id = %s) aged WHERE age > %s)",
            [seen.id, MOST_IN_A_PART],
        )


async def forget(db: Database, user_id: int, fact_id: int | None = None) -> int:
    """One fact, or without an id all of the user's. Unread messages go too, since they may say it again."""
    async with db.transaction() as tx:
        given = {"user": user_id, "fact": fact_id}
        memories = await tx.column(
            "UPDATE memories SET revision = revision + 1 WHERE user_id = %(user)s"
            " AND (%(fact)s::int IS NULL OR id = (SELECT memory_id FROM memory_facts WHERE id = %(fact)s))"
            " RETURNING id",
            given,
        )
        await tx.execute("DELETE FROM memory_inbox WHERE memory_id = ANY(%s)", [memories])
        return await tx.execute(
            "DELETE FROM memory_facts WHERE memory_id = ANY(%(memories)s) AND id = coalesce(%(fact)s::int, id)",
            given | {"memories": memories},
        )
