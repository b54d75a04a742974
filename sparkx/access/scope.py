"""What one person may see, as a value. Every read of knowledge takes a `Scope`, and applies it before ranking."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from uuid import UUID

from sparkx.access.grants import AGENT_LEVEL, HELD_BY_USER, Level, viewer
from sparkx.access.principal import Principal
from sparkx.core.text import storable
from sparkx.storage.database import Database

# Admins own every named base. Files dropped into a conversation belong to its user alone, and only there.
_BASES = f"""
    WITH held AS (
        SELECT resource_kind, resource_id, max(least(level, %(most)s::int)) AS level FROM grants
        WHERE {HELD_BY_USER} GROUP BY 1, 2
    ), published AS (
        SELECT resource_id AS id FROM publications JOIN agents ON agents.id = agent_id
        WHERE resource_kind = 'kb' AND (lower(agents.name) = lower(%(agent)s) OR %(past_agents)s AND EXISTS (
            SELECT FROM messages m JOIN conversations c ON c.id = m.conversation_id
            WHERE c.id = %(conversation)s AND c.user_id = %(person)s AND m.details ->> 'agent' = agents.name
        )) AND {AGENT_LEVEL} IS NOT NULL
    ), bases AS (
        SELECT b.id, CASE WHEN %(admin)s THEN %(most)s::int ELSE coalesce(held.level, 1) END AS level
        FROM knowledge_bases b LEFT JOIN held ON resource_kind = 'kb' AND resource_id = b.id
        WHERE b.name IS NOT NULL AND (%(admin)s OR held.level IS NOT NULL OR b.id IN (SELECT id FROM published))
        UNION ALL
        SELECT b.id, 3 FROM knowledge_bases b JOIN conversations c ON c.id = b.conversation_id
        WHERE c.id = %(conversation)s AND c.user_id = %(person)s
    )
    SELECT id, level, ARRAY(
        SELECT d.id FROM documents d
        WHERE d.kb_id = bases.id AND d.restricted AND bases.level < 3
          AND d.id NOT IN (SELECT resource_id FROM held WHERE resource_kind = 'document')
    ) AS hidden
    FROM bases
"""


@dataclass(frozen=True, slots=True)
class Scope:
    """`levels` maps the id of each readable base to the level held on it. `only_documents` is a filter's narrowing."""

    principal: Principal
    levels: Mapping[int, Level]
    hidden_documents: frozenset[int]
    only_documents: frozenset[int] | None = None

    @property
    def params(self) -> dict[str, list[int] | None]:
        """The parameters that `visible()` refers to."""
        only = None if self.only_documents is None else list(self.only_documents)
        return {"scope_bases": list(self.levels), "scope_hidden": list(self.hidden_documents), "scope_only": only}

    @property
    def fingerprint(self) -> str:
        """For the key of a cache. It is the same for all who may read the same."""
        only = None if self.only_documents is None else sorted(self.only_documents)
        return repr((sorted(self.levels), sorted(self.hidden_documents), only))

    def within(self, document_ids: Collection[int]) -> "Scope":
        chosen = frozenset(document_ids)
        return replace(self, only_documents=chosen if self.only_documents is None else chosen & self.only_documents)

    def narrowed_to(self, base_ids: Collection[int]) -> "Scope":
        return replace(self, levels={base: level for base, level in self.levels.items() if base in base_ids})


def visible(base_column: str, document_column: str) -> str:
    """The SQL condition for rows that a scope may see. The query must be given `Scope.params`."""
    return (
        f"({base_column} = ANY(%(scope_bases)b::int[]) AND {document_column} <> ALL(%(scope_hidden)b::int[])"
        f" AND (%(scope_only)b::int[] IS NULL OR {document_column} = ANY(%(scope_only)b::int[])))"
    )


async def load_scope(
    db: Database, principal: Principal, conversation_id: UUID | None = None, *, agent: str | None = None
) -> Scope:
    """With an `agent` that the person may use, also the bases that are published through it."""
    return await _load(db, principal, conversation_id, agent, past_agents=False)


async def history_scope(
    db: Database, principal: Principal, conversation_id: UUID | None, *, agent: str | None = None
) -> Scope:
    """For reading a conversation's answers and sources again: also what is still published through its agents."""
    return await _load(db, principal, conversation_id, agent, past_agents=True)


async def _load(
    db: Database, principal: Principal, conversation_id: UUID | None, agent: str | None, *, past_agents: bool
) -> Scope:
    place = {"conversation": conversation_id, "agent": agent and storable(agent), "past_agents": past_agents}
    rows = await db.rows(_BASES, {"person": principal.id, **viewer(principal), **place})
    return Scope(
        principal,
        {row["id"]: Level(row["level"]) for row in rows},
        frozenset(document for row in rows for document in row["hidden"]),
    )
