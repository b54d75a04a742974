"""Builds the web application and runs it, or a worker alone."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager

import uvicorn
from fastapi import FastAPI

from sparkx.access import passwords, users
from sparkx.api.application import build_api
from sparkx.api.metrics import on_own_port
from sparkx.core.listening import listen_on
from sparkx.core.settings import Settings
from sparkx.core.tasks import end
from sparkx.core.text import Language, Text, say
from sparkx.knowledge.terms import terms
from sparkx.monitoring.metrics import Metrics
from sparkx.monitoring.watchers import monitored
from sparkx.services import Services, open_services
from sparkx.storage import jobs
from sparkx.storage.startup import EMBEDDED_FOLDER, ready_database

_CLOSING_SECONDS = 5
_TIDYING_SECONDS = 300
_NOT_MOVED = Text(
    "This database is new, and the embedded one still holds what you had. To move that here, stop SparkX, run "
    "`SPARKX_DATABASE_URL= sparkx backup FILE`, and then `sparkx restore FILE`.",
    "这是一个新数据库，原有数据仍在内置数据库中。如需迁移，请停止 SparkX，"
    "先运行 `SPARKX_DATABASE_URL= sparkx backup 文件`，再运行 `sparkx restore 文件`。",
)


class _WebServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, services: Services) -> None:
        super().__init__(config)
        self._services = services

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Uvicorn would close the chat's sockets at once. A second Ctrl-C does not wait."""
        services = self._services
        for server in self.servers:
            server.close()
        await services.admission.drain(services.settings.drain_seconds, lambda: self.force_exit)
        services.db.peers.is_leaving = True
        await services.admission.cut_off()
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again on its way out, before the worker and the database have stopped."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self.handle_exit, number, None)
        yield


def serve(settings: Settings, language: Language, *, with_worker: bool) -> None:
    gc.disable()  # Until all is imported.
    # It reports each browser that goes away as an error.
    logging.getLogger("engineio.server").setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # After each read or write, the event loop waits this long for a thread that is checking an answer.
    sys.setswitchinterval(0.0005)
    # The port is taken first: a second start should fail before it touches anything.
    with (
        listen_on(settings.host, settings.port, "SPARKX_PORT") as listener,
        ready_database(settings) as conninfo,
        asyncio.Runner(loop_factory=_new_loop) as runner,
    ):
        runner.run(_serve(settings, conninfo, listener, language, with_worker))


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def work(settings: Settings, language: Language) -> None:
    with ready_database(settings) as conninfo:
        asyncio.run(_work(settings, conninfo, language))


async def _serve(
    settings: Settings, conninfo: str, listener: socket.socket, language: Language, with_worker: bool
) -> None:
    async with open_services(settings, conninfo) as services, AsyncExitStack() as stack:
        # Only threads work meanwhile: importing Chainlit holds the event loop, and a query under way would time out.
        await services.models.embedders.begin_loading()
        dictionary = asyncio.get_running_loop().run_in_executor(None, terms, "预热")
        metrics = await stack.enter_async_context(monitored(services))
        config = uvicorn.Config(
            _build_app(services, metrics), log_config=None, access_log=False, timeout_graceful_shutdown=_CLOSING_SECONDS
        )
        await asyncio.gather(dictionary, _load_models(services, language))
        if with_worker:
            await stack.enter_async_context(services.worker.running())
        # Not waited for: a first question joins it, and everything else can be served meanwhile.
        stack.push_async_callback(end, asyncio.create_task(services.models.chats.prepare()))
        # A worker does this too, but each machine has a cache of its own.
        tidying = jobs.repeat(lambda: asyncio.to_thread(services.blobs.tidy), _TIDYING_SECONDS)
        stack.push_async_callback(end, asyncio.create_task(tidying))
        # All that was imported stays for good, and going through it would stall every answer for a moment.
        gc.freeze()
        # At the usual threshold of 700, what an answer holds for a few seconds is gone through again and again.
        gc.set_threshold(20_000)
        gc.enable()
        await _announce(services, language)
        await _WebServer(config, services).serve([listener])


async def _work(settings: Settings, conninfo: str, language: Language) -> None:
    stop = asyncio.Event()
    async with open_services(settings, conninfo) as services:
        await _load_models(services, language)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with monitored(services) as metrics, on_own_port(services, metrics), services.worker.running():
            print(say(Text("The SparkX worker is running.", "SparkX 后台任务进程已启动。"), language), flush=True)
            await stop.wait()


def _build_app(services: Services, metrics: Metrics) -> FastAPI:
    from sparkx.chat.mount import mount_chat

    app = build_api(services)
    app.state.metrics = metrics
    mount_chat(app, services)
    return app


async def _load_models(services: Services, language: Language) -> None:
    """Now, so that the first question does not wait for them."""
    await services.models.embedders.default()
    await asyncio.to_thread(terms, "预热")
    if problem := services.models.embedders.problem:
        print(f"sparkx: {say(problem, language)}", file=sys.stderr)


async def _announce(services: Services, language: Language) -> None:
    settings = services.settings
    given = settings.admin_password.get_secret_value() if settings.admin_password else None
    password = given or passwords.random_password()
    is_first_start = await users.set_first_password(services.db, password)
    address = settings.address
    if is_first_start and given:
        login = Text("Log in as admin with SPARKX_ADMIN_PASSWORD.", "请以 admin 登录，密码为 SPARKX_ADMIN_PASSWORD。")
    elif is_first_start:
        login = Text(
            f"Log in as admin. Password (shown only once): {password}",
            f"请以 admin 登录。密码（只显示一次）：{password}",
        )
    else:
        login = Text(
            "Forgot the password? sparkx user reset-password admin", "忘记密码？sparkx user reset-password admin"
        )
    for line in (Text(f"SparkX is running at {address}", f"SparkX 已启动：{address}"), login):
        print(say(line, language), flush=True)
    if is_first_start and settings.database_url and (settings.home / EMBEDDED_FOLDER).exists():
        print(f"sparkx: {say(_NOT_MOVED, language)}", file=sys.stderr)
