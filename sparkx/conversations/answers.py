"""Stored answers. Citations are kept by the answer's id, and read back under the reader's present rights."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any
from uuid import UUID

from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, visible
from sparkx.conversations import store
from sparkx.core.events import Answer, Citation, Notice, QuickReply, Stage, Usage
from sparkx.core.text import Text
from sparkx.storage.database import Database


@dataclass(frozen=True, slots=True)
class StoredAnswer:
    """`lost_sources` counts the citations left out because their document is deleted or no longer readable."""

    answer: Answer
    reply_to: UUID | None
    lost_sources: int


async def save(db: Database, owner: Principal, answer: Answer, reply_to: UUID, awaiting: Mapping[str, Any]) -> None:
    """`awaiting` is what the answer asked back, for the next turn."""
    details = {
        "status": answer.status,
        "route": answer.route,
        "sources": len(answer.citations),
        "notices": [asdict(notice) for notice in answer.notices],
        "stages": [stage.as_data() for stage in answer.stages],
        "usage": asdict(answer.usage),
        "reasoning": answer.reasoning,
        "replies": [asdict(reply) for reply in answer.replies],
        "agent": answer.agent,
        "awaiting": dict(awaiting),
        "unsupported": answer.unsupported,
        "checked": answer.checked,
    }
    async with db.transaction() as tx:
        await store.save_message(
            tx,
            owner,
            answer.conversation_id,
            "answer",
            answer.text,
            message_id=answer.message_id,
            details=details,
            reply_to=reply_to,
            trace_id=answer.trace_id,
        )
        for citation in answer.citations:
            # The document may have been deleted while the answer was being written.
            await tx.execute(
                "INSERT INTO citations (message_id, n, chunk_id, page, quote)"
                " SELECT %s, %s, id, %s, %s FROM chunks WHERE id = %s FOR KEY SHARE",
                [answer.message_id, citation.n, citation.page, citation.quote, citation.chunk_id],
            )


async def awaited(db: Database, owner: Principal, conversation_id: UUID, agent: str) -> dict[str, Any]:
    """What the conversation's last answer asked back, if it is this agent's."""
    last = await db.row(
        "SELECT details -> 'awaiting' AS awaiting, details ->> 'agent' AS agent"
        " FROM messages m JOIN conversations c ON c.id = m.conversation_id"
        " WHERE c.id = %s AND c.user_id = %s AND kind = 'answer' ORDER BY position DESC LIMIT 1",
        [conversation_id, owner.id],
    )
    return (last["awaiting"] or {}) if last and last["agent"] == agent else {}


async def load(
    db: Database, scope: Scope, conversation_id: UUID, messages: Sequence[store.Message]
) -> dict[UUID, StoredAnswer]:
    """The answers among `messages`, by id."""
    answers = [message for message in messages if message.kind == "answer"]
    citations = await _readable_citations(db, scope, [message.id for message in answers]) if answers else {}
    return {
        message.id: _restored(conversation_id, message, tuple(citations.get(message.id, ()))) for message in answers
    }


async def _readable_citations(db: Database, scope: Scope, message_ids: list[UUID]) -> dict[UUID, list[Citation]]:
    rows = await db.rows(
        f"""
        SELECT message_id, n, coalesce(b.name, '') AS kb, d.name AS document, page, quote, chunk_id
        FROM citations JOIN chunks c ON c.id = chunk_id JOIN versions v ON v.id = c.version_id
        JOIN documents d ON d.id = v.document_id JOIN knowledge_bases b ON b.id = d.kb_id
        WHERE message_id = ANY(%(messages)s) AND {visible("d.kb_id", "d.id")} ORDER BY n
        """,
        {"messages": message_ids, **scope.params},
    )
    by_message: dict[UUID, list[Citation]] = defaultdict(list)
    for row in rows:
        message_id = row.pop("message_id")
        by_message[message_id].append(Citation(**row))
    return by_message


def _restored(conversation_id: UUID, message: store.Message, citations: tuple[Citation, ...]) -> StoredAnswer:
    details = message.details
    answer = Answer(
        conversation_id=conversation_id,
        message_id=message.id,
        trace_id=message.trace_id or message.id,
        text=message.text,
        status=details["status"],
        route=details["route"],
        citations=citations,
        notices=tuple(_notice(stored) for stored in details["notices"]),
        stages=tuple(Stage(**stored) for stored in details["stages"]),
        replies=tuple(QuickReply(**stored) for stored in details.get("replies", ())),
        agent=details.get("agent", ""),
        usage=Usage(**details["usage"]),
        # Reasoning repeats its sources at length, so it goes when one of them does.
        reasoning=details.get("reasoning", "") if len(citations) == details["sources"] else "",
        unsupported=tuple(details.get("unsupported", ())),
        checked=details.get("checked", 0),
    )
    return StoredAnswer(answer, message.reply_to, details["sources"] - len(citations))


def _notice(stored: dict[str, Any]) -> Notice:
    texts: dict[str, Any] = {name: Text.from_json(stored[name]) for name in ("text", "command_label") if stored[name]}
    return Notice(**stored | texts)
