"""Chainlit's view of the stored conversations, always limited to the person who is asking."""

from datetime import UTC, datetime
from typing import Any, cast

from chainlit.data.base import BaseDataLayer
from chainlit.types import Feedback, PageInfo, PaginatedResponse, Pagination, ThreadDict, ThreadFilter
from chainlit.user import PersistedUser, User

from sparkx.chat.history import conversation_id_of, conversation_view, thread, title_of
from sparkx.chat.login import reader
from sparkx.chat.views import View
from sparkx.conversations import feedback, store
from sparkx.storage.database import Database

LONGEST_PAGE = 100


class DataLayer(BaseDataLayer):
    def __init__(self, db: Database) -> None:
        self._db = db

    async def get_user(self, identifier: str) -> PersistedUser:
        """Chainlit also takes a token from a header, so the answer is the user whom the gate checked."""
        principal = reader()
        return PersistedUser(id=str(principal.id), identifier=principal.name, createdAt=datetime.now(UTC).isoformat())

    async def create_user(self, user: User) -> None:
        """Users are made by `/user create`, never by logging in."""

    async def list_threads(self, pagination: Pagination, filters: ThreadFilter) -> PaginatedResponse[ThreadDict]:
        principal, size = reader(), min(max(pagination.first, 1), LONGEST_PAGE)
        after = conversation_id_of(pagination.cursor) if pagination.cursor else None
        found = await store.recent(self._db, principal, limit=size + 1, after=after, containing=filters.search or "")
        threads = [thread(principal, one, await title_of(self._db, principal, one), View()) for one in found[:size]]
        first, last = (threads[0]["id"], threads[-1]["id"]) if threads else (None, None)
        return PaginatedResponse(PageInfo(len(found) > size, first, last), cast(list[ThreadDict], threads))

    async def get_thread_author(self, thread_id: str) -> str:
        """Someone else's conversation is not found, like one that does not exist."""
        await store.get(self._db, reader(), conversation_id_of(thread_id))
        return reader().name

    async def get_thread(self, thread_id: str) -> ThreadDict:
        principal = reader()
        conversation = await store.get(self._db, principal, conversation_id_of(thread_id))
        view = await conversation_view(self._db, principal, conversation.id, "en")
        return cast(
            ThreadDict, thread(principal, conversation, await title_of(self._db, principal, conversation), view)
        )

    async def update_thread(
        self,
        thread_id: str,
        name: str | None = None,
        user_id: str | None = None,
        metadata: dict[str, Any] | None = None,
        tags: list[str] | None = None,
    ) -> None:
        if name is not None:
            await store.rename(self._db, reader(), conversation_id_of(thread_id), name)

    async def delete_thread(self, thread_id: str) -> None:
        await store.delete(self._db, reader(), conversation_id_of(thread_id))

    async def upsert_feedback(self, given: Feedback) -> str:
        answer_id = conversation_id_of(given.forId)
        await feedback.give(self._db, reader(), answer_id, liked=given.value == 1, comment=given.comment or "")
        return str(answer_id)

    async def delete_feedback(self, feedback_id: str) -> bool:
        await feedback.withdraw(self._db, reader(), conversation_id_of(feedback_id))
        return True

    async def build_debug_url(self) -> str:
        return ""

    async def get_favorite_steps(self, user_id: str) -> list[Any]:
        return []

    async def _ignore(self, *_args: Any, **_options: Any) -> None:
        """The core stores every message, and steps and elements are built from those."""

    create_step = update_step = delete_step = create_element = get_element = delete_element = close = _ignore
