"""Conversations and their messages. Everything here is limited to the conversation's own user, admins included."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.core.errors import NotFound
from sparkx.core.text import Text, storable
from sparkx.storage.database import Database

MessageKind = Literal["question", "answer", "command", "card"]

LONGEST_TITLE = 60

NO_SUCH_CONVERSATION = Text(
    "That conversation does not exist, or is not yours. Start a new one.", "该对话不存在或不属于您，请新建对话。"
)
_SELECT = "SELECT id, title, created_at, updated_at FROM conversations"


@dataclass(frozen=True, slots=True)
class Conversation:
    """`title` is None until the first question, or until it is renamed."""

    id: UUID
    title: str | None
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True, slots=True)
class Message:
    id: UUID
    kind: MessageKind
    text: str
    details: dict[str, Any]
    reply_to: UUID | None
    trace_id: UUID | None
    created_at: datetime


async def get(db: Database, owner: Principal, conversation_id: UUID) -> Conversation:
    found = await db.record(Conversation, f"{_SELECT} WHERE id = %s AND user_id = %s", [conversation_id, owner.id])
    if found is None:
        raise NotFound(NO_SUCH_CONVERSATION)
    return found


async def agent_of(db: Database, owner: Principal, conversation_id: UUID) -> str | None:
    """The name of the agent that last answered or took a command there. It may since be deleted or unshared."""
    name: str | None = await db.value(
        "SELECT details ->> 'agent' FROM messages m JOIN conversations c ON c.id = m.conversation_id"
        " WHERE c.id = %s AND c.user_id = %s AND kind IN ('answer', 'command') AND details ->> 'agent' <> ''"
        # An answer to a command such as /research leaves the conversation with its own agent.
        " AND (kind = 'command' OR NOT EXISTS (SELECT FROM messages k WHERE k.conversation_id = c.id"
        " AND k.kind = 'command' AND k.reply_to = m.reply_to)) ORDER BY position DESC LIMIT 1",
        [conversation_id, owner.id],
    )
    return name


async def ensure(db: Database, owner: Principal, conversation_id: UUID, title: str | None = None) -> None:
    """Create the conversation or mark it as just used. `title` is taken only if it has none."""
    if not await db.execute(
        "INSERT INTO conversations AS c (id, user_id, title) VALUES (%s, %s, %s) ON CONFLICT (id) DO UPDATE"
        " SET updated_at = now(), title = coalesce(c.title, excluded.title) WHERE c.user_id = excluded.user_id",
        [conversation_id, owner.id, _as_title(title or "")],
    ):
        raise NotFound(NO_SUCH_CONVERSATION)


async def recent(
    db: Database,
    owner: Principal,
    *,
    limit: int = 30,
    after: UUID | tuple[datetime, UUID] | None = None,
    containing: str = "",
) -> list[Conversation]:
    """Newest first. `after` is the last conversation of the previous page, perhaps with its `updated_at` back then."""
    moment, last = after if isinstance(after, tuple) else (None, after)
    return await db.records(
        Conversation,
        f"""
        {_SELECT} c WHERE user_id = %(user)s
          AND (%(after)s::uuid IS NULL OR (updated_at, id) < (coalesce(%(moment)s::timestamptz,
               (SELECT updated_at FROM conversations WHERE id = %(after)s AND user_id = %(user)s)), %(after)s))
          AND (%(words)s = '' OR strpos(lower(title), lower(%(words)s)) > 0 OR EXISTS (
               SELECT FROM messages WHERE conversation_id = c.id AND strpos(lower(text), lower(%(words)s)) > 0))
        ORDER BY updated_at DESC, id DESC LIMIT %(limit)s
        """,
        {"user": owner.id, "after": last, "moment": moment, "words": storable(containing), "limit": limit},
    )


async def rename(db: Database, owner: Principal, conversation_id: UUID, title: str) -> None:
    await get(db, owner, conversation_id)
    await db.execute("UPDATE conversations SET title = %s WHERE id = %s", [_as_title(title), conversation_id])


async def delete(db: Database, owner: Principal, conversation_id: UUID) -> None:
    """The files dropped into it go too."""
    await get(db, owner, conversation_id)
    await db.execute("DELETE FROM conversations WHERE id = %s", [conversation_id])


async def messages(
    db: Database, owner: Principal, conversation_id: UUID, *, last_turns: int | None = None
) -> list[Message]:
    """Oldest first. With `last_turns`, only that many of the newest questions and answers."""
    newest_first = await db.records(
        Message,
        """
        SELECT m.id, kind, text, details, reply_to, trace_id, m.created_at
        FROM messages m JOIN conversations c ON c.id = m.conversation_id
        WHERE c.id = %(id)s AND c.user_id = %(user)s AND (%(turns)s::int IS NULL OR kind IN ('question', 'answer'))
        ORDER BY position DESC LIMIT 2 * %(turns)s
        """,
        {"id": conversation_id, "user": owner.id, "turns": last_turns},
    )
    return newest_first[::-1]


async def save_message(
    db: Database,
    owner: Principal,
    conversation_id: UUID,
    kind: MessageKind,
    text: str = "",
    *,
    message_id: UUID | None = None,
    details: Mapping[str, Any] | None = None,
    reply_to: UUID | None = None,
    trace_id: UUID | None = None,
) -> UUID:
    """Add a message to a conversation that exists. A card or a run's answer with a known id is replaced in its place.

    Browsers choose the ids of their own messages, so any other id that is taken is refused.
    """
    message_id = message_id or uuid4()
    if not await db.execute(
        """
        INSERT INTO messages AS m (id, conversation_id, kind, text, details, reply_to, trace_id)
        SELECT %s, id, %s, %s, %s, %s, %s FROM conversations WHERE id = %s AND user_id = %s
        ON CONFLICT (id) DO UPDATE SET text = excluded.text, details = excluded.details, trace_id = excluded.trace_id
        WHERE m.conversation_id = excluded.conversation_id AND m.kind = excluded.kind
          AND (m.kind = 'card' OR m.details ->> 'run' = excluded.details ->> 'run')
        """,
        [message_id, kind, storable(text), Jsonb(dict(details or {})), reply_to, trace_id, conversation_id, owner.id],
    ):
        raise NotFound(NO_SUCH_CONVERSATION)
    return message_id


def _as_title(text: str) -> str | None:
    line = " ".join(storable(text).split())
    return (line if len(line) <= LONGEST_TITLE else line[: LONGEST_TITLE - 1] + "…") or None
