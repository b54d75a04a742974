"""What one person may see, as a value. Every read of knowledge takes a `Scope`, and applies it before ranking."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from uuid import UUID

from sparkx.access.grants import Level
from sparkx.access.principal import Principal
from sparkx.storage.database import Database

# Admins own every named base. Files dropped into a conversation belong to its user alone, and only there.
_BASES = """
    WITH held AS (
        SELECT resource_kind, resource_id, max(level) AS level FROM grants
        WHERE user_id = %(user)s OR group_id IN (SELECT group_id FROM group_members WHERE user_id = %(user)s)
        GROUP BY 1, 2
    ), bases AS (
        SELECT b.id, CASE WHEN %(admin)s THEN 3 ELSE held.level END AS level
        FROM knowledge_bases b LEFT JOIN held ON resource_kind = 'kb' AND resource_id = b.id
        WHERE b.name IS NOT NULL AND (%(admin)s OR held.level IS NOT NULL)
        UNION ALL
        SELECT b.id, 3 FROM knowledge_bases b JOIN conversations c ON c.id = b.conversation_id
        WHERE c.id = %(conversation)s AND c.user_id = %(user)s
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


async def load_scope(db: Database, principal: Principal, conversation_id: UUID | None = None) -> Scope:
    rows = await db.rows(_BASES, {"user": principal.id, "admin": principal.is_admin, "conversation": conversation_id})
    return Scope(
        principal,
        {row["id"]: Level(row["level"]) for row in rows},
        frozenset(document for row in rows for document in row["hidden"]),
    )
