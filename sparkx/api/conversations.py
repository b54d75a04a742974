"""The caller's conversations, and their feedback on answers."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal
from uuid import UUID

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from sparkx.access.scope import history_scope
from sparkx.api.caller import Asker
from sparkx.api.replies import CitationReply, NoticeReply, PathReply, StepReply
from sparkx.conversations import answers, feedback, store
from sparkx.conversations.answers import StoredAnswer
from sparkx.conversations.store import Conversation, Message
from sparkx.core.events import QuickReply, Route, Status, Usage
from sparkx.core.text import Language, storable

router = APIRouter()

_EPOCH, _TICK = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_Cursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,17}\.[0-9a-f]{32}$", description="The `next` of the page before.")
]


class ConversationReply(BaseModel):
    id: UUID
    title: str | None
    created_at: datetime
    updated_at: datetime


class Conversations(BaseModel):
    conversations: list[ConversationReply]
    next: str | None = Field(description="Send it as `after` for the next page. Null on the last.")


class Renaming(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: str = Field(max_length=store.LONGEST_TITLE, pattern=r"\S")


class Rating(BaseModel):
    model_config = ConfigDict(extra="forbid")

    liked: bool
    comment: str = Field("", max_length=feedback.LONGEST_COMMENT)


class QuestionMessage(BaseModel):
    id: UUID
    kind: Literal["question"]
    text: str
    created_at: datetime


class AnswerMessage(BaseModel):
    id: UUID
    kind: Literal["answer"]
    text: str
    created_at: datetime
    reply_to: UUID | None
    agent: str
    status: Status
    route: Route
    citations: list[CitationReply]
    paths: list[PathReply]
    lost_sources: int = Field(description="The citations and results left out, as they may no longer be read.")
    unsupported: list[str]
    notices: list[NoticeReply]
    replies: list[QuickReply]
    steps: list[StepReply]
    run_id: UUID | None
    trace_id: UUID
    usage: Usage
    feedback: Rating | None


class WholeConversation(ConversationReply):
    messages: list[Annotated[QuestionMessage | AnswerMessage, Field(discriminator="kind")]]


@router.get("/conversations")
async def list_conversations(
    call: Asker,
    limit: Annotated[int, Query(ge=1, le=200)] = 30,
    after: _Cursor = None,
    containing: Annotated[str, Query(max_length=200, description="Only those with these words.")] = "",
) -> Conversations:
    """The caller's conversations, the last used first."""
    place = _place_at(after) if after else None
    found = await store.recent(call.db, call.principal, limit=limit + 1, after=place, containing=containing)
    return Conversations(
        conversations=[ConversationReply(**asdict(each)) for each in found[:limit]],
        next=_cursor_at(found[limit - 1]) if len(found) > limit else None,
    )


@router.get("/conversations/{conversation_id}")
async def read_conversation(call: Asker, conversation_id: UUID) -> WholeConversation:
    """Its questions and answers, oldest first, with the citations that the caller may still read."""
    db, owner = call.db, call.principal
    conversation = await store.get(db, owner, conversation_id)
    said = [each for each in await store.messages(db, owner, conversation_id) if each.kind in ("question", "answer")]
    stored = await answers.load(db, await history_scope(db, owner, conversation_id), conversation_id, said)
    ratings = await feedback.in_conversation(db, owner, conversation_id)
    return WholeConversation(
        **asdict(conversation),
        messages=[_shown(each, stored.get(each.id), ratings.get(each.id), call.language) for each in said],
    )


@router.patch("/conversations/{conversation_id}")
async def rename_conversation(call: Asker, conversation_id: UUID, body: Renaming) -> ConversationReply:
    """Give it another title."""
    await store.rename(call.db, call.principal, conversation_id, body.title)
    return ConversationReply(**asdict(await store.get(call.db, call.principal, conversation_id)))


@router.delete("/conversations/{conversation_id}", status_code=204)
async def delete_conversation(call: Asker, conversation_id: UUID) -> None:
    """Delete it, with its runs, traces, feedback and files."""
    await store.delete(call.db, call.principal, conversation_id)


@router.put("/messages/{message_id}/feedback")
async def give_feedback(call: Asker, message_id: UUID, body: Rating) -> Rating:
    """Rate an answer that the caller got, or change its rating."""
    await feedback.give(call.db, call.principal, message_id, liked=body.liked, comment=body.comment)
    return Rating(liked=body.liked, comment=storable(body.comment))


@router.delete("/messages/{message_id}/feedback", status_code=204)
async def withdraw_feedback(call: Asker, message_id: UUID) -> None:
    """Withdraw the rating, if there is one."""
    await feedback.withdraw(call.db, call.principal, message_id)


def _cursor_at(last: Conversation) -> str:
    """A place, not a conversation, which could be used or deleted before the next page is read."""
    return f"{(last.updated_at - _EPOCH) // _TICK}.{last.id.hex}"


def _place_at(cursor: str) -> tuple[datetime, UUID]:
    ticks, _, conversation = cursor.partition(".")
    return _EPOCH + int(ticks) * _TICK, UUID(conversation)


def _shown(
    message: Message, stored: StoredAnswer | None, rated: feedback.Feedback | None, language: Language
) -> QuestionMessage | AnswerMessage:
    if stored is None:
        return QuestionMessage(id=message.id, kind="question", text=message.text, created_at=message.created_at)
    return AnswerMessage(
        **stored.answer.as_data(language),
        id=message.id,
        kind="answer",
        text=message.text,
        created_at=message.created_at,
        reply_to=stored.reply_to,
        agent=stored.answer.agent,
        lost_sources=stored.lost_sources,
        feedback=Rating(liked=rated.liked, comment=rated.comment) if rated else None,
    )
