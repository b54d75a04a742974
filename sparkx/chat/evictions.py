"""Closes the sockets of people who are no longer let in, wherever that was decided. One query covers them all."""

import asyncio
from contextlib import suppress

import socketio

from sparkx.access import standing
from sparkx.access.principal import Principal
from sparkx.chat.failures import error_view
from sparkx.chat.screen import Screen
from sparkx.core.errors import Unauthenticated, Unavailable
from sparkx.core.text import Text, language_of_locale
from sparkx.storage.database import Database


class Evictions:
    def __init__(self, db: Database, server: socketio.AsyncServer) -> None:
        self._db = db
        self._server = server
        self._connected: dict[str, Principal] = {}
        self._checking: asyncio.Task[None] | None = None

    def watch(self, sid: str, principal: Principal) -> None:
        self._connected[sid] = principal
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._keep_checking())

    async def _keep_checking(self) -> None:
        while self._connected:
            await asyncio.sleep(standing.RECHECK_SECONDS)
            is_connected = self._server.manager.is_connected
            self._connected = {sid: each for sid, each in self._connected.items() if is_connected(sid, "/")}
            checked = dict(self._connected)
            with suppress(Unavailable):
                lapses = await standing.lapses(self._db, list(checked.values()))
                for (sid, principal), cause in zip(checked.items(), lapses, strict=True):
                    if cause:
                        await self._evict(sid, principal, cause)

    async def _evict(self, sid: str, principal: Principal, cause: Text) -> None:
        screen, environ = Screen(self._server, sid), self._server.get_environ(sid) or {}
        await screen.show(error_view(Unauthenticated(cause), language_of_locale(environ.get("HTTP_ACCEPT_LANGUAGE"))))
        # That leads to the login page. A visitor's page is somebody else's site.
        if not principal.is_visitor:
            await screen.emit("reload", {})
        await self._server.disconnect(sid)
