"""Stored answers. Citations are kept by the answer's id, and read back under the reader's present rights."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, visible
from sparkx.conversations import paths, store
from sparkx.core.events import Answer, Citation, Notice, QuickReply, Stage, ToolStep, Usage
from sparkx.core.text import Text
from sparkx.runs import calls
from sparkx.storage.database import Database


@dataclass(frozen=True, slots=True)
class StoredAnswer:
    """`lost_sources` counts the citations and results left out because their document is gone or no longer readable.

    `documents` are those that its words may come from, cited or not.
    """

    answer: Answer
    reply_to: UUID | None
    lost_sources: int
    documents: Sequence[int]


async def save(
    db: Database,
    owner: Principal,
    answer: Answer,
    reply_to: UUID,
    awaiting: Mapping[str, Any],
    documents: Collection[int] = (),
) -> None:
    """`awaiting` is what the answer asked back, for the next turn. A run's answer replaces its earlier state."""
    details = {
        "status": answer.status,
        "route": answer.route,
        "sources": len(answer.citations),
        "documents": sorted(documents),
        "notices": [asdict(notice) for notice in answer.notices],
        "stages": [stage.as_data() for stage in answer.stages],
        "usage": asdict(answer.usage),
        "reasoning": answer.reasoning,
        "replies": [asdict(reply) for reply in answer.replies],
        "agent": answer.agent,
        "awaiting": dict(awaiting),
        "unsupported": answer.unsupported,
        "checked": answer.checked,
        "run": answer.run_id and str(answer.run_id),
        "project": answer.project_id,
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
        if answer.run_id:
            await tx.execute("DELETE FROM citations WHERE message_id = %s", [answer.message_id])
        for citation in answer.citations:
            # The document may have been deleted while the answer was being written.
            await tx.execute(
                "INSERT INTO citations (message_id, n, chunk_id, page, quote)"
                " SELECT %s, %s, id, %s, %s FROM chunks WHERE id = %s FOR KEY SHARE",
                [answer.message_id, citation.n, citation.page, citation.quote, citation.chunk_id],
            )
            await paths.save(tx, answer.message_id, citation)


async def mark_stopped(db: Database, message_id: UUID, notices: Sequence[Notice]) -> None:
    """For the answer of a run that is ended from outside. What it said about waiting no longer holds."""
    changes = {"status": "stopped", "notices": [asdict(notice) for notice in notices], "replies": [], "awaiting": {}}
    await db.execute("UPDATE messages SET details = details || %s WHERE id = %s", [Jsonb(changes), message_id])


async def awaited(db: Database, owner: Principal, conversation_id: UUID, agent: str) -> dict[str, Any]:
    """What the answer that was written last asked back, if it is this agent's. An approval continues an older one."""
    last = await db.row(
        """
        WITH newest AS (
            SELECT m.id, m.created_at FROM messages m JOIN conversations c ON c.id = m.conversation_id
            WHERE c.id = %(id)s AND c.user_id = %(user)s AND kind = 'answer' ORDER BY position DESC LIMIT 1
        )
        SELECT details -> 'awaiting' AS awaiting, details ->> 'agent' AS agent FROM newest JOIN messages m
        ON m.id = coalesce((
            SELECT message_id FROM runs WHERE conversation_id = %(id)s AND status = 'needs_input'
              AND updated_at > newest.created_at ORDER BY updated_at DESC LIMIT 1), newest.id)
        """,
        {"id": conversation_id, "user": owner.id},
    )
    return (last["awaiting"] or {}) if last and last["agent"] == agent else {}


async def load(
    db: Database, scope: Scope, conversation_id: UUID, messages: Sequence[store.Message]
) -> dict[UUID, StoredAnswer]:
    """The answers among `messages`, by id."""
    answers = [message for message in messages if message.kind == "answer"]
    citations = await _readable_citations(db, scope, [message.id for message in answers]) if answers else {}
    acted = [message.id for message in answers if message.details.get("run")]
    steps = await calls.steps_by_message(db, scope, acted) if acted else {}
    return {
        each.id: _restored(conversation_id, each, tuple(citations.get(each.id, ())), tuple(steps.get(each.id, ())))
        for each in answers
    }


async def get(db: Database, scope: Scope, conversation_id: UUID, message_id: UUID) -> StoredAnswer | None:
    messages = [each for each in await store.messages(db, scope.principal, conversation_id) if each.id == message_id]
    return (await load(db, scope, conversation_id, messages)).get(message_id)


async def _readable_citations(db: Database, scope: Scope, message_ids: list[UUID]) -> dict[UUID, list[Citation]]:
    rows = await db.rows(
        f"""
        SELECT message_id, n, coalesce(b.name, '') AS kb, coalesce(v.remote_name, d.name) AS document, page, quote,
               chunk_id
        FROM citations JOIN chunks c ON c.id = chunk_id JOIN versions v ON v.id = c.version_id
        JOIN documents d ON d.id = v.document_id JOIN knowledge_bases b ON b.id = d.kb_id
        WHERE message_id = ANY(%(messages)s) AND {visible("d.kb_id", "d.id")} ORDER BY n
        """,
        {"messages": message_ids, **scope.params},
    )
    ways = await paths.readable(db, scope, message_ids) if rows else {}
    by_message: dict[UUID, list[Citation]] = defaultdict(list)
    for row in rows:
        message_id = row.pop("message_id")
        by_message[message_id].append(Citation(**row, path=ways.get((message_id, row["n"]), ())))
    return by_message


def _restored(
    conversation_id: UUID, message: store.Message, citations: tuple[Citation, ...], steps: tuple[ToolStep, ...]
) -> StoredAnswer:
    details = message.details
    lost = details["sources"] - len(citations) + sum(step.result is None for step in steps)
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
        reasoning="" if lost else details.get("reasoning", ""),
        unsupported=tuple(details.get("unsupported", ())),
        checked=details.get("checked", 0),
        steps=steps,
        run_id=UUID(details["run"]) if details.get("run") else None,
        project_id=details.get("project"),
    )
    return StoredAnswer(answer, message.reply_to, lost, details.get("documents", ()))


def _notice(stored: dict[str, Any]) -> Notice:
    texts: dict[str, Any] = {name: Text.from_json(stored[name]) for name in ("text", "command_label") if stored[name]}
    return Notice(**stored | texts)
