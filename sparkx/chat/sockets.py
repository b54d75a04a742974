"""The chat's socket events.

They replace Chainlit's handlers, which trust ids from the browser, keep every message in memory for good, hide errors,
and answer Stop in English. A reply belongs to its conversation and not to a tab, so it outlives a reload.
"""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote
from uuid import UUID
from weakref import WeakValueDictionary

import socketio
from chainlit.session import WebsocketSession
from pydantic import ValidationError
from starlette.requests import cookie_parser

from sparkx.access.principal import Principal
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.chat import answering, command_cards, guest_sockets, history, payloads, reply
from sparkx.chat.agent_access import AgentGone, is_gone
from sparkx.chat.elsewhere import Elsewhere
from sparkx.chat.evictions import Evictions
from sparkx.chat.failures import error_view
from sparkx.chat.login import principal_of, reading_as
from sparkx.chat.queues import Entry, Queue
from sparkx.chat.replying import Replying
from sparkx.chat.screen import Screen
from sparkx.chat.uploads import Uploads
from sparkx.chat.views import View, user_view
from sparkx.commands.catalogue import build_registry
from sparkx.commands.line import is_command
from sparkx.commands.redacting import redacted
from sparkx.conversations import store
from sparkx.core.errors import InvalidInput, NotFound, SparkXError, Unauthenticated
from sparkx.core.text import Language, Text, language_of_locale, say, storable
from sparkx.runs import store as runs
from sparkx.runs.decisions import Decision, arguments_from
from sparkx.services import Services

_MALFORMED = Text("SparkX could not read that message. Reload the page.", "SparkX 无法读取这条消息，请刷新页面。")


@dataclass(frozen=True)
class _Tab:
    """One connected page, with its user as they are now."""

    sid: str
    session: WebsocketSession
    principal: Principal
    language: Language

    @property
    def conversation_id(self) -> UUID:
        return UUID(self.session.thread_id)

    @property
    def room(self) -> str:
        return _room(self.session)


def _room(session: WebsocketSession) -> str:
    """A guest's browser chooses the conversation's id, so the id alone must not lead into somebody else's room."""
    return f"{getattr(session.user, 'id', '')}/{session.thread_id}"


class Sockets:
    def __init__(self, services: Services, uploads: Uploads, server: socketio.AsyncServer) -> None:
        self._services = services
        self._uploads = uploads
        self._server = server
        self._registry = build_registry()
        self._stock = server.handlers["/"]
        self._evictions = Evictions(services.db, server)
        self._queues: dict[str, Queue] = {}
        self._elsewhere = Elsewhere(services, server, self._queues, functools.partial(self._handle, self._refresh))
        self._arrivals: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def take_over(self) -> None:
        """Any other event, such as editing a message, now has no handler."""
        self._server.handlers["/"] = {name: self._stock[name] for name in ("disconnect", "clear_session")}
        self._server.on("connect", self._connect)
        handlers = {
            "connection_successful": self._open,
            "client_message": self._message,
            "card_reply": self._card_reply,
            "approval_reply": self._approval_reply,
            "stop": self._stop,
        }
        for event, handler in handlers.items():
            self._server.on(event, functools.partial(self._handle, handler))

    async def _connect(self, sid: str, environ: dict[str, Any], auth: Any = None) -> bool:
        if guest_sockets.greets_as_guest(auth):
            return await guest_sockets.connect(self._services, self._server, sid, environ, auth)
        try:
            greeting = payloads.Greeting.model_validate(auth)
            principal = await self._principal(environ)
            # Given no conversation, Chainlit makes up a new id. The browser's is used only once it proves to be theirs.
            with reading_as(principal):
                await self._stock["connect"](
                    sid, environ, {"sessionId": str(greeting.sessionId), "clientType": "webapp"}
                )
        except (ValidationError, SparkXError, ConnectionRefusedError):
            return False
        session = WebsocketSession.require(sid)
        session.thread_id_to_resume = greeting.threadId
        # Only a name. Whatever uses the agent checks that it is theirs to use.
        session.chat_profile = storable(unquote(greeting.chatProfile or ""))
        return True

    async def _principal(self, environ: dict[str, Any]) -> Principal:
        if guest_sockets.is_guest(environ):
            return await guest_sockets.principal_of(self._services, environ)
        return await principal_of(self._services.db, cookie_parser(environ.get("HTTP_COOKIE", "")))

    async def _handle(self, handler: Callable[[_Tab, Any], Awaitable[None]], sid: str, payload: Any = None) -> None:
        if (session := WebsocketSession.get(sid)) is None:
            return
        language = language_of_locale(session.environ.get("HTTP_ACCEPT_LANGUAGE"))
        try:
            # Each event has a task of its own, and without the lock a later one could pass the login check first.
            async with self._arrivals.setdefault(_room(session), asyncio.Lock()):
                principal = await self._principal(session.environ)
                self._evictions.watch(sid, principal)
                await handler(_Tab(sid, session, principal, language), payload)
        except Exception as error:  # noqa: BLE001
            # The text of a validation error repeats its input, which may be a secret.
            shown = InvalidInput(_MALFORMED) if isinstance(error, ValidationError) else error
            screen = Screen(self._server, sid)
            await screen.show(error_view(shown, language, is_guest=guest_sockets.is_guest(session.environ)))
            if _room(session) not in self._queues:
                await screen.emit("task_end", {})
            if isinstance(error, Unauthenticated):
                await screen.emit("reload", {})

    async def _open(self, tab: _Tab, _payload: Any) -> None:
        screen = Screen(self._server, tab.sid)
        if wanted := tab.session.thread_id_to_resume:
            try:
                await self._resume(tab, history.conversation_id_of(wanted), screen)
            except NotFound as error:
                await screen.emit("resume_thread_error", say(error.message, tab.language))
        await self._server.enter_room(tab.sid, tab.room)
        await screen.emit("task_start" if tab.room in self._queues else "task_end", {})
        commands = [
            {"id": noun.name, "description": say(noun.summary, tab.language), "icon": noun.icon}
            for noun in self._registry.nouns_for(tab.principal)
        ]
        await screen.emit("set_commands", commands)
        is_idle = wanted and tab.room not in self._queues
        if is_idle and (run := await runs.running_in(self._services.db, tab.principal, tab.conversation_id)):
            await self._start(tab, lambda to: answering.follow(to, run))

    async def _refresh(self, tab: _Tab, _payload: Any) -> None:
        screen = Screen(self._server, tab.sid)
        with suppress(NotFound):
            await self._resume(tab, tab.conversation_id, screen)
        await screen.emit("task_start" if tab.room in self._queues else "task_end", {})

    async def _resume(self, tab: _Tab, conversation_id: UUID, screen: Screen) -> None:
        db = self._services.db
        conversation = await store.get(db, tab.principal, conversation_id)
        tab.session.thread_id = str(conversation_id)
        await self._server.enter_room(tab.sid, tab.room)
        # Taken before the read, as a reply that ends during it may be missing from what is read.
        queue = self._queues.get(tab.room)
        written = queue.written if queue else View()
        view = await history.conversation_view(db, tab.principal, conversation_id, tab.language)
        agent = queue.agent if queue else await store.agent_of(db, tab.principal, conversation_id) or DEFAULT_AGENT
        tab.session.chat_profile = agent
        has_lost_agent = await is_gone(db, tab.principal, agent)
        view.overlay(written)
        if queue := self._queues.get(tab.room):
            view.overlay(queue.written)
            view.include(queue.waiting)
        if has_lost_agent:
            view.include(error_view(AgentGone(agent), tab.language))
        elif not tab.principal.is_guest:
            view.refresh_agents(agent)
        await screen.emit("first_interaction", {"interaction": "resume", "thread_id": str(conversation_id)})
        await screen.emit("resume_thread", history.thread(tab.principal, conversation, conversation.title or "", view))

    async def _message(self, tab: _Tab, payload: Any) -> None:
        sent = payloads.Message.model_validate(payload)
        if tab.principal.is_guest and is_command(sent.text):
            raise guest_sockets.NoCommands
        file_ids = [file.id for file in sent.fileReferences or ()]
        shown = user_view(sent.message.id, redacted(sent.text) if is_command(sent.text) else sent.text)
        await self._start(tab, lambda to: reply.to_message(to, sent.message.id, sent.text, file_ids), shown)

    async def _card_reply(self, tab: _Tab, payload: Any) -> None:
        sent = payloads.CardReply.model_validate(payload)
        if sent.cancel:
            await self._start(tab, lambda to: command_cards.cancel(to, sent.card))
        else:
            await self._start(tab, lambda to: reply.to_card(to, sent.card, sent.values, sent.files))

    async def _approval_reply(self, tab: _Tab, payload: Any) -> None:
        sent = payloads.ApprovalReply.model_validate(payload)
        arguments = None if sent.arguments is None else arguments_from(sent.arguments)
        decision = Decision(sent.call, sent.verdict, "chat", arguments, sent.note)
        await self._start(tab, lambda to: answering.decide(to, decision))

    async def _stop(self, tab: _Tab, _payload: Any) -> None:
        if queue := self._queues.get(tab.room):
            queue.stop()
        else:
            self._elsewhere.stop(tab.room)
            # The process that said that it was replying may have died.
            await Screen(self._server, tab.sid).emit("task_end", {})

    async def _start(self, tab: _Tab, work: Callable[[Replying], Awaitable[None]], message: View | None = None) -> None:
        if tab.principal.is_guest:
            await guest_sockets.count_question(self._services, tab.session.environ)
        # A page may lose its connection just after it has sent, and finds the reply when it is back.
        if self._server.manager.is_connected(tab.sid, "/"):
            await self._server.enter_room(tab.sid, tab.room)
        room, conversation_id, environ = tab.room, tab.conversation_id, tab.session.environ
        remembered = await store.agent_of(self._services.db, tab.principal, conversation_id)
        if room not in self._queues:
            agent = remembered or tab.session.chat_profile or DEFAULT_AGENT
            self._queues[room] = Queue(self._server, room, agent, functools.partial(self._ended, room))
            self._elsewhere.began(room)
        queue = self._queues[room]

        async def take_turn(screen: Screen, has_waited: bool) -> None:
            try:
                principal = await self._principal(environ) if has_waited else tab.principal
                parts = self._services, self._registry, self._uploads
                with self._services.admission.work():
                    await work(Replying(*parts, screen, principal, conversation_id, tab.language, queue.agent))
            except Exception as error:  # noqa: BLE001
                await screen.show(error_view(error, tab.language, is_guest=tab.principal.is_guest))

        await queue.add(Entry(take_turn, tab.language, message or View()))

    def _ended(self, room: str) -> None:
        del self._queues[room]
        self._elsewhere.ended(room)
