"""What was said earlier in a conversation."""

import json
from typing import NamedTuple
from uuid import UUID

from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, history_scope
from sparkx.conversations import answers, store
from sparkx.conversations.answers import StoredAnswer
from sparkx.core.events import Answer, ToolStep
from sparkx.storage.database import Database

# For a message `a`. Small talk says nothing worth a place in the window or among the topics.
COUNTS_AS_A_TURN = "a.kind = 'answer' AND a.details ->> 'route' <> 'smalltalk'"

_MOST_STEPS, _LONGEST_ARGUMENTS = 24, 200


class Exchange(NamedTuple):
    question: str
    answer: str


async def stored_answers(db: Database, principal: Principal, conversation_id: UUID) -> dict[UUID, StoredAnswer]:
    """By message id, each with the citations that this reader may still open."""
    scope = await history_scope(db, principal, conversation_id)
    return await answers.load(db, scope, conversation_id, await store.messages(db, principal, conversation_id))


async def recent_exchanges(db: Database, scope: Scope, conversation_id: UUID, turns: int) -> list[Exchange]:
    """Oldest first. An answer from a document since deleted or restricted is left out: a model could repeat it."""
    messages = await db.records(
        store.Message,
        f"""
        SELECT m.id, m.kind, m.text, m.details, m.reply_to, m.trace_id, m.created_at
        FROM (SELECT a.id, a.reply_to FROM messages a JOIN conversations c ON c.id = a.conversation_id
              WHERE c.id = %s AND c.user_id = %s AND {COUNTS_AS_A_TURN} ORDER BY a.position DESC LIMIT %s) recent
        JOIN messages m ON m.id IN (recent.id, recent.reply_to) ORDER BY m.position
        """,
        [conversation_id, scope.principal.id, turns],
    )
    questions = {message.id: message.text for message in messages if message.kind == "question"}
    return [
        Exchange(questions[stored.reply_to], said)
        for stored in (await answers.load(db, scope, conversation_id, messages)).values()
        if stored.reply_to in questions and not stored.lost_sources and (said := _as_told(stored.answer))
    ]


def _as_told(answer: Answer) -> str:
    """An answer that broke off does not say what its calls did, and a model that goes on must not repeat them."""
    if answer.status != "stopped" or not answer.steps:
        return answer.text
    made = [f"- {step.tool} {_arguments(step)}: {_outcome(step)}" for step in answer.steps[-_MOST_STEPS:]]
    return "\n".join([answer.text, "[This answer was stopped. Its tool calls:", *made, "]"]).strip()


def _arguments(step: ToolStep) -> str:
    return json.dumps(step.arguments, ensure_ascii=False)[:_LONGEST_ARGUMENTS]


def _outcome(step: ToolStep) -> str:
    if step.is_uncertain:
        return "may have taken effect; do not repeat it unless the person says so"
    return step.status if step.status in ("done", "failed") else "not run"
