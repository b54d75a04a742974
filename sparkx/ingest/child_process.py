"""Runs parsers in a child process, so that a crash, a hang or a runaway allocation costs only that file."""

import asyncio
import logging
import os
import pickle
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import psutil

from sparkx.core.errors import UnreadableFile
from sparkx.core.settings import Settings
from sparkx.core.tasks import end
from sparkx.core.text import Text
from sparkx.ingest.child import LENGTH, framed

logger = logging.getLogger(__name__)

Returned = TypeVar("Returned")
Handlers = Mapping[str, Callable[..., Awaitable[Any]]]

_WATCH_SECONDS = 0.2
# Starting takes a moment, so the process is kept between files; the OCR models are large, so not for long.
_IDLE_SECONDS = 20
# For a parser that reports progress for ever: room for 2,000 scanned pages at the default of SPARKX_PARSE_SECONDS.
_LONGEST_IN_SILENCES = 200
# Enough to let a question go first. Much more, and any busy program on the machine would starve ingestion.
_BACKGROUND_NICENESS = 3


class ChildProcess:
    """Takes calls in turn. It starts when needed, and again after any failure."""

    def __init__(self, settings: Settings, *, background: bool = True) -> None:
        self._settings = settings
        self._niceness = _BACKGROUND_NICENESS if background else 0
        self._turn = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._retirement: asyncio.Task[None] | None = None
        self._last_heard = 0.0
        self._began = 0.0
        self._is_answering = False

    async def call(
        self, function: Callable[..., Returned], *arguments: Any, handlers: Handlers | None = None
    ) -> Returned:
        """Runs `function(ask, *arguments)`. Raises its `SparkXError`, or `UnreadableFile` for any other end."""
        async with self._turn:
            if self._retirement:
                self._retirement.cancel()
            try:
                kind, *outcome = await self._watched(await self._started(), (function, arguments), handlers or {})
            except BaseException:
                await self.aclose()
                raise
            self._retirement = asyncio.create_task(self._retire())
        if kind == "refusal":
            raise outcome[0]
        if kind == "fault":
            logger.error("A parser failed:\n%s", outcome[1])
            raise _failed(Text(f"The parser failed ({outcome[0]}).", f"解析器出错（{outcome[0]}）。"))
        returned: Returned = outcome[0]
        return returned

    async def aclose(self) -> None:
        if self._retirement and self._retirement is not asyncio.current_task():
            self._retirement.cancel()
        process, self._process = self._process, None
        if process:
            # The whole group, for LibreOffice.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.communicate()

    async def _started(self) -> asyncio.subprocess.Process:
        if self._process is None or self._process.returncode is not None:
            # A parser reads untrusted files, and has no use for the server's secrets.
            environment = {name: value for name, value in os.environ.items() if not name.startswith("SPARKX_")}
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "sparkx.ingest.child", str(os.getpid()), str(self._niceness)),
                self._settings.log_format,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=environment | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,
            )
        return self._process

    async def _retire(self) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        await self.aclose()

    async def _watched(self, process: asyncio.subprocess.Process, request: object, handlers: Handlers) -> Any:
        self._began = self._last_heard = time.monotonic()
        talk = asyncio.create_task(self._talk(process, request, handlers))
        try:
            while not (await asyncio.wait([talk], timeout=_WATCH_SECONDS))[0]:
                self._check_limits(process)
            return talk.result()
        finally:
            await end(talk)

    async def _talk(self, process: asyncio.subprocess.Process, request: object, handlers: Handlers) -> Any:
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            while True:
                # Writing to a child that has died is an error of another kind on uvloop.
                if process.stdin.is_closing():
                    raise BrokenPipeError
                process.stdin.write(framed(request))
                await process.stdin.drain()
                (size,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
                message = pickle.loads(await process.stdout.readexactly(size))
                if message[0] != "ask":
                    return message
                request = await self._answer(handlers[message[1]], message[2])
        except (asyncio.IncompleteReadError, ConnectionError):
            status = await process.wait()
            cause = signal.Signals(-status).name if status < 0 else f"exit {status}"
            raise _failed(Text(f"The parser crashed ({cause}).", f"解析器崩溃（{cause}）。")) from None

    async def _answer(self, handler: Callable[..., Awaitable[Any]], arguments: tuple[Any, ...]) -> Any:
        """The child waits meanwhile, perhaps for a model, so its clocks stand still."""
        asked, self._is_answering = time.monotonic(), True
        try:
            return await handler(*arguments)
        finally:
            self._last_heard, self._is_answering = time.monotonic(), False
            self._began += self._last_heard - asked

    def _check_limits(self, process: asyncio.subprocess.Process) -> None:
        seconds, megabytes, now = self._settings.parse_seconds, self._settings.parse_memory_mb, time.monotonic()
        is_late = now - self._last_heard > seconds or now - self._began > seconds * _LONGEST_IN_SILENCES
        if is_late and not self._is_answering:
            raise _failed(
                Text(
                    f"The parser hung, and was ended by the limit of {seconds} s (SPARKX_PARSE_SECONDS).",
                    f"解析器无响应，已按 {seconds} 秒的上限（SPARKX_PARSE_SECONDS）终止。",
                )
            )
        if _memory_of(process.pid) > megabytes * 1024 * 1024:
            raise _failed(
                Text(
                    f"The parser needed more than {megabytes} MB of memory (SPARKX_PARSE_MEMORY_MB).",
                    f"解析器所需内存超过 {megabytes} MB（SPARKX_PARSE_MEMORY_MB）。",
                )
            )


def _memory_of(pid: int) -> int:
    """Resident memory is watched, because an address-space limit trips on what onnxruntime merely reserves."""
    try:
        process = psutil.Process(pid)
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.Error:
        return 0


def _failed(cause: Text) -> UnreadableFile:
    return UnreadableFile(
        Text(f"{cause.en} Save the file again, or split it, and add that.", f"{cause.zh}请重新保存或拆分文件后再添加。")
    )
