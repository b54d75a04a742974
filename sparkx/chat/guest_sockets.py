"""A widget's guest on the chat's socket. The session comes in the greeting, and any login cookie is ignored."""

import functools
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

import socketio
from chainlit.session import WebsocketSession
from chainlit.user import PersistedUser
from pydantic import BaseModel, ValidationError

from sparkx.access import guests
from sparkx.access.principal import Principal
from sparkx.core.errors import Forbidden, SparkXError
from sparkx.core.text import Text
from sparkx.services import Services

# No header can set this key, as theirs begin with HTTP_.
_SESSION = "sparkx.guest_session"


class NoCommands(Forbidden):
    def __init__(self) -> None:
        super().__init__(Text("Please ask in words, with no / at the start.", "请直接提问，不要以 / 开头。"))


class _Greeting(BaseModel):
    guestSession: str
    threadId: UUID


def greets_as_guest(auth: Any) -> bool:
    return isinstance(auth, dict) and "guestSession" in auth


def is_guest(environ: dict[str, Any]) -> bool:
    return _SESSION in environ


async def connect(
    services: Services, server: socketio.AsyncServer, sid: str, environ: dict[str, Any], auth: Any
) -> bool:
    try:
        greeting = _Greeting.model_validate(auth)
        widget, guest = await guests.of_session(services.db, services.secrets, greeting.guestSession)
        await guests.count_request(services.db, guest)
    except (ValidationError, SparkXError):
        return False
    session = WebsocketSession(
        id=str(uuid4()),
        socket_id=sid,
        emit=functools.partial(server.emit, to=sid),
        emit_call=functools.partial(server.call, to=sid),
        user_env={},
        client_type="copilot",
        environ=environ | {_SESSION: greeting.guestSession},
        # The Copilot names a conversation before it exists, and looks for it under that name after a reload.
        thread_id=str(greeting.threadId),
        user=PersistedUser(id=str(guest.id), identifier=guest.name, createdAt=datetime.now(UTC).isoformat()),
    )
    # Given to the constructor, it would have Chainlit list the profiles, which a guest has no login for.
    session.chat_profile = widget.agent
    # Chainlit would otherwise keep it in memory long after the guest has left.
    session.to_clear = True
    return True


async def principal_of(services: Services, environ: dict[str, Any]) -> Principal:
    return (await guests.of_session(services.db, services.secrets, environ[_SESSION]))[1]


async def count_question(services: Services, environ: dict[str, Any]) -> None:
    widget, guest = await guests.of_session(services.db, services.secrets, environ[_SESSION])
    await guests.count_question(services.db, widget, guest)
