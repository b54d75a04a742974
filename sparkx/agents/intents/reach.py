"""Which of the bases and documents that intents name a person may see."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sparkx.access.scope import Scope, visible
from sparkx.agents.intents.tree import Intent
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.storage.database import Database

_VISIBLE = f"""
    SELECT given FROM unnest(%(kbs)s::text[]) given JOIN knowledge_bases b ON lower(b.name) = lower(given)
    WHERE b.id = ANY(%(scope_bases)b::int[]) AND (%(scope_only)b::int[] IS NULL
        OR EXISTS (SELECT FROM documents d WHERE d.kb_id = b.id AND {visible("d.kb_id", "d.id")}))
    UNION ALL
    SELECT given FROM unnest(%(documents)s::text[]) given
    JOIN knowledge_bases b ON lower(b.name) = lower(split_part(given, '/', 1))
    JOIN documents d ON d.kb_id = b.id AND d.name = substr(given, strpos(given, '/') + 1)
    WHERE {visible("d.kb_id", "d.id")}
"""
_WHOLE_BASES = """
    SELECT id FROM knowledge_bases WHERE id = ANY(%(scope_bases)b::int[])
      AND (name IS NULL OR lower(name) IN (SELECT lower(given) FROM unnest(%(kbs)s::text[]) given))
"""
_DOCUMENTS = f"""
    SELECT d.id, d.kb_id FROM documents d JOIN knowledge_bases b ON b.id = d.kb_id
    WHERE {visible("d.kb_id", "d.id")} AND (d.kb_id = ANY(%(whole)s::int[]) OR (lower(b.name), d.name) IN (
        SELECT lower(split_part(given, '/', 1)), substr(given, strpos(given, '/') + 1)
        FROM unnest(%(documents)s::text[]) given))
"""


@dataclass(frozen=True)
class Reach:
    names: frozenset[str]

    @classmethod
    async def of(cls, db: Database, scope: Scope, intents: Sequence[Intent]) -> "Reach":
        kbs = list({name for intent in intents for name in intent.kbs})
        documents = list({name for intent in intents for name in intent.documents})
        if not (kbs or documents):
            return cls(frozenset())
        return cls(frozenset(await db.column(_VISIBLE, {"kbs": kbs, "documents": documents, **scope.params})))

    def seen(self, intent: Intent) -> Intent | None:
        """The intent without what is out of sight, or None if that is all it leads to."""
        if not (intent.kbs or intent.documents):
            return intent
        kbs, documents = self._kept(intent.kbs), self._kept(intent.documents)
        return intent.model_copy(update={"kbs": kbs, "documents": documents}) if kbs or documents else None

    def _kept(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name in self.names)


async def within(db: Database, scope: Scope, intents: Sequence[Intent]) -> list[Intent]:
    reach = await Reach.of(db, scope, intents)
    return [seen for intent in intents if (seen := reach.seen(intent))]


async def listed_for(db: Database, scope: Scope, intents: Sequence[Intent]) -> list[Intent]:
    """An admin also gets those whose bases are gone, in order to mend them."""
    return list(intents) if scope.principal.is_admin else await within(db, scope, intents)


async def require(db: Database, scope: Scope, intents: Sequence[Intent]) -> None:
    """Raises `InvalidInput` for the first base or document that is missing or hidden."""
    reach = await Reach.of(db, scope, intents)
    for intent in intents:
        if name := next((each for each in (*intent.kbs, *intent.documents) if each not in reach.names), None):
            raise InvalidInput(
                Text(
                    f"Intent “{intent.name}”: you have no knowledge base or document “{name}”. /kb lists yours.",
                    f"意图“{intent.name}”：您没有名为“{name}”的知识库或文档。可用 /kb 查看。",
                )
            )


async def preferred(db: Database, scope: Scope, intent: Intent) -> Scope | None:
    """The part of `scope` that the intent names, with the conversation's own files. None if it names none."""
    if not (intent.kbs or intent.documents):
        return None
    params = {"kbs": list(intent.kbs), "documents": list(intent.documents), **scope.params}
    whole = await db.column(_WHOLE_BASES, params)
    if not intent.documents:
        return scope.narrowed_to(whole)
    chosen = await db.tuples(_DOCUMENTS, params | {"whole": whole})
    return scope.narrowed_to({base for _, base in chosen}).within([document for document, _ in chosen])
