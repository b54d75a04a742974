"""Answers that are handed out after they were written: to whoever polls a run, or repeats a request."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from sparkx.access.principal import Principal
from sparkx.access.scope import history_scope
from sparkx.conversations import answers, store
from sparkx.core.events import Answer, Notice
from sparkx.core.text import Language, Text
from sparkx.runs import calls
from sparkx.runs.store import AT_WORK, Run
from sparkx.storage.database import Database

_POLL_SECONDS = 0.2
_WITHHELD = Notice(
    "lost_sources",
    Text(
        "The answer is withheld: a source of it was deleted, or is no longer shared with you. Ask again.",
        "回答的来源已被删除或不再与您共享，因此不再提供该回答。请重新提问。",
    ),
)


@dataclass(frozen=True, slots=True)
class Outcome:
    answer: Answer | None
    error: Notice | None

    def as_data(self, language: Language) -> dict[str, Any]:
        return {
            "output": self.answer and self.answer.text,
            "reply": self.answer and self.answer.as_data(language),
            "error": self.error and self.error.as_data(language),
        }


async def of_run(db: Database, owner: Principal, run: Run) -> Outcome:
    """Nothing while it works."""
    if run.status in AT_WORK:
        return Outcome(None, None)
    answer = await _readable(db, owner, run.conversation_id, run.message_id)
    if run.error:
        return Outcome(answer, Notice(run.error["code"], Text.from_json(run.error["message"]), is_error=True))
    errors = (notice for notice in answer.notices if notice.is_error) if answer and run.status == "failed" else ()
    return Outcome(answer, next(iter(errors), None))


async def of_turn(db: Database, owner: Principal, conversation_id: UUID, message_id: UUID) -> Answer | None:
    """None if its process died before it stored anything. One that had called a tool goes on, and is waited for."""
    await store.get(db, owner, conversation_id)
    at_work = "SELECT 1 FROM runs WHERE conversation_id = %s AND message_id = %s AND status = ANY(%s)"
    while await db.value(at_work, [conversation_id, message_id, list(AT_WORK)]):  # noqa: ASYNC110 - in any process.
        await asyncio.sleep(_POLL_SECONDS)
    return await _readable(db, owner, conversation_id, message_id)


async def _readable(
    db: Database, owner: Principal, conversation_id: UUID | None, message_id: UUID | None
) -> Answer | None:
    """Its reader may never have seen it, so its words go with its sources."""
    if conversation_id is None or message_id is None:
        return None
    scope = await history_scope(db, owner, conversation_id)
    if (stored := await answers.get(db, scope, conversation_id, message_id)) is None:
        return None
    answer = stored.answer
    # A run that has asked something back keeps its earlier calls under an earlier answer.
    made = await calls.of_run(db, answer.run_id) if answer.run_id else ()
    read = {*stored.documents, *(document for call in made for document in call.documents)}
    if not (stored.lost_sources or await calls.lost_among(db, scope, read)):
        return answer
    notices = (*(notice for notice in answer.notices if notice.is_error), _WITHHELD)
    steps = tuple(map(calls.without_words, answer.steps))
    return replace(
        answer, text="", reasoning="", citations=(), unsupported=(), replies=(), steps=steps, notices=notices
    )
