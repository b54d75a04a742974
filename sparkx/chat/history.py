"""A stored conversation as the chat shows it, under the reader's present rights."""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from sparkx.access.principal import Principal
from sparkx.access.scope import history_scope
from sparkx.agents.reach import findable
from sparkx.chat.agent_access import may_edit
from sparkx.chat.cards import Props
from sparkx.chat.guest_views import guest_answer_view
from sparkx.chat.views import Draft, View, answer_view, card_view, makes_a_sample, user_view
from sparkx.conversations import answers, feedback, store
from sparkx.core.errors import NotFound
from sparkx.core.events import Notice
from sparkx.core.text import Language, Text, say
from sparkx.knowledge import sources
from sparkx.storage.database import Database

_LOST_SOURCES = Notice(
    "lost_sources",
    Text("Some sources were deleted, or are no longer shared with you.", "部分来源已被删除，或不再与您共享。"),
)


def conversation_id_of(thread_id: str) -> UUID:
    try:
        return UUID(thread_id)
    except ValueError:
        raise NotFound(store.NO_SUCH_CONVERSATION) from None


async def conversation_view(db: Database, principal: Principal, conversation_id: UUID, language: Language) -> View:
    scope = await history_scope(db, principal, conversation_id)
    messages = await store.messages(db, principal, conversation_id)
    stored = await answers.load(db, scope, conversation_id, messages)
    cards = [message.details for message in messages if message.kind == "card"]
    await _hide_lost_passages(db, principal, conversation_id, cards, language)
    good = {key: one.answer.agent for key, one in stored.items() if makes_a_sample(one.answer) and not one.lost_sources}
    editable = {agent for agent in set(good.values()) if await may_edit(db, principal, agent)}
    view, draw = View(), guest_answer_view if principal.is_guest else answer_view
    for message in messages:
        if message.kind == "answer":
            draft = _draft(stored[message.id])
            draft.sample_for = good[message.id] if good.get(message.id) in editable else None
            view.include(draw(draft, language))
        elif message.kind == "card":
            view.include(card_view(message.id, message.details))
        else:
            # A question sent with files is stored twice, before and after they are indexed, and is shown once.
            view.include(user_view(message.reply_to or message.id, message.text, message.details.get("files", ())))
    for given in (await feedback.in_conversation(db, principal, conversation_id)).values():
        answer_id = str(given.message_id)
        if run := view.steps.get(answer_id):
            run["feedback"] = {"id": answer_id, "forId": answer_id, "value": int(given.liked), "comment": given.comment}
    return view


async def stored_answer(db: Database, principal: Principal, conversation_id: UUID, answer_id: UUID) -> Draft | None:
    scope = await history_scope(db, principal, conversation_id)
    stored = await answers.get(db, scope, conversation_id, answer_id)
    return _draft(stored) if stored else None


async def title_of(db: Database, principal: Principal, conversation: store.Conversation) -> str:
    """Until its first question, a conversation is named after its first files or its first card."""
    if conversation.title:
        return conversation.title
    opening = (await store.messages(db, principal, conversation.id))[:2]
    names = [", ".join(m.details.get("files", ())) or m.details.get("title") for m in opening]
    return next(filter(None, [*names, *(message.text for message in opening[::-1])]), "")[: store.LONGEST_TITLE]


def thread(principal: Principal, conversation: store.Conversation, title: str, view: View) -> dict[str, Any]:
    return {
        "id": str(conversation.id),
        # The sidebar groups conversations by this date, and their last use is the helpful one.
        "createdAt": conversation.updated_at.isoformat(),
        "name": title,
        "userId": str(principal.id),
        "userIdentifier": principal.name,
        "tags": [],
        "metadata": {},
        "steps": list(view.steps.values()),
        "elements": list(view.elements.values()),
    }


def _draft(stored: answers.StoredAnswer) -> Draft:
    draft = Draft(stored.answer.message_id)
    draft.take(stored.answer)
    if stored.lost_sources:
        draft.notices.append(_LOST_SOURCES)
    return draft


async def _hide_lost_passages(
    db: Database, principal: Principal, conversation_id: UUID, cards: Sequence[Props], language: Language
) -> None:
    """A search's card holds passages, and must not outlive the right to read them."""
    cited = [chunk_id for table in _tables(cards) for row in table["rows"] for chunk_id in _chunks_of(row)]
    if not cited:
        return
    allowed = set(await sources.of_chunks(db, await findable(db, principal, conversation_id), cited))
    for card in cards:
        for table in _tables([card]):
            kept = [row for row in table["rows"] if allowed.issuperset(_chunks_of(row))]
            if kept != table["rows"]:
                table["rows"], card["note"] = kept, say(_LOST_SOURCES.text, language)


def _chunks_of(row: Props) -> list[int]:
    return [each for each in (row["chunkId"], *row.get("restsOn", ())) if each]


def _tables(cards: Sequence[Props]) -> Iterator[Props]:
    return (table for card in cards for table in card.get("tables", ()))
