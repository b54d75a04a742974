"""An OpenAI-compatible server on loopback that plays one fault for every request, to many clients at once."""

import asyncio
import json
import socket
import threading
import time
from contextlib import suppress

import pytest

HEALTHY_PIECES = ("Staff ", "get ", "ten ", "days ", "of ", "leave ", "a ", "year.")
HEALTHY_TEXT = "".join(HEALTHY_PIECES)
BROKEN_TEXT = "BROKEN half of an answer "
MID_ANSWER_FAULTS = ("cut", "error-in-200", "broken-json")
FAULTS = ("refused", "401", "429", "500", "hang", "keep-alives", "role-then-error", "empty", *MID_ANSWER_FAULTS)

_STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
_STREAM_END = b"0\r\n\r\n"


def _frame(text):
    return b"%x\r\n%s\r\n" % (len(text.encode()), text.encode())


def _event(data):
    return _frame(f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n")


def _chunk(**fields):
    return _event({"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": "faulty"} | fields)


def _delta(finish_reason=None, **delta):
    return _chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])


def _response(status, body, headers=""):
    body = json.dumps(body)
    head = f"HTTP/1.1 {status} Status\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n{headers}"
    return f"{head}\r\n{body}".encode()


def _error(message, code):
    return {"error": {"message": message, "type": code, "code": code}}


_OPENING = _STREAM_HEAD + _delta(role="assistant", content="")
_DONE = _event("[DONE]") + _STREAM_END
_CRASH = _event(_error("The engine died.", "server_error")) + _DONE
_USAGE = _chunk(choices=[], usage={"prompt_tokens": 100, "completion_tokens": 8, "total_tokens": 108})
_BROKEN = _OPENING + _delta(content=BROKEN_TEXT)
_CANNED = {
    "401": _response(401, _error("Incorrect API key provided.", "invalid_api_key")),
    "500": _response(500, _error("The server had an error.", "server_error")),
    "role-then-error": _OPENING + _CRASH,
    "empty": _STREAM_HEAD + _DONE,
    "cut": _BROKEN,
    "error-in-200": _BROKEN + _CRASH,
    "broken-json": _BROKEN + _event('{"choices": [{"delta": {"cont') + _delta("stop") + _DONE,
}


class FaultServer:
    """`fault` is one of `FAULTS`, "healthy", or "stall", which sends some text and then only keep-alives.

    A healthy answer waits `delay` before its first piece and `gap` before each of the others.
    """

    model = "faulty"

    def __init__(self, fault="healthy", delay=0, gap=0):
        self.delay, self.gap, self.retry_after = delay, gap, "30"
        self.requests = 0
        self.active = 0  # The requests being answered now.
        self.most_active = 0
        self.abandoned = 0  # The requests whose client left before the end.
        self._port, self._listener, self._placeholder, self._connections = 0, None, None, set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.fault = fault
        self.base_url = f"http://127.0.0.1:{self._port}/v1"

    @property
    def fault(self):
        return self._fault

    @fault.setter
    def fault(self, fault):
        assert fault in (*FAULTS, "healthy", "stall"), f"unknown fault {fault}"
        self._fault = fault
        self._run(self._switch(listening=fault != "refused"))

    async def until(self, condition, seconds=5):
        """Waits until `condition(server)` holds."""
        deadline = time.monotonic() + seconds
        while not condition(self):
            assert time.monotonic() < deadline, f"{self.requests} requests, {self.active} still being answered"
            await asyncio.sleep(0.005)

    def close(self):
        if not self._loop.is_closed():
            self._run(self._switch(listening=False))
            self._placeholder.close()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _run(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(10)

    async def _switch(self, listening):
        if self._listener and not listening:
            self._listener.close()
            self._listener = None
            for connection in self._connections:
                connection.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)
        if not (self._listener or self._placeholder):
            # A socket that is bound and not listening refuses connections, and keeps the port ours.
            self._placeholder = socket.socket()
            self._placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._placeholder.bind(("127.0.0.1", self._port))
            self._port = self._placeholder.getsockname()[1]
        if listening and not self._listener:
            self._listener = await asyncio.start_server(self._serve, sock=self._placeholder, backlog=1024)
            self._placeholder = None

    async def _serve(self, reader, writer):
        self._connections.add(asyncio.current_task())
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while await self._answer(reader, writer):
                await writer.drain()
        writer.close()
        self._connections.discard(asyncio.current_task())

    async def _answer(self, reader, writer):
        """Whether the connection can take another request."""
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        if head.startswith(b"get "):
            writer.write(_response(200, {"object": "list", "data": [{"id": self.model, "object": "model"}]}))
            return True
        await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        fault = self._fault
        self.requests += 1
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            await self._play(fault, reader, writer)
        except ConnectionError:
            self.abandoned += 1
            raise
        finally:
            self.active -= 1
        return fault != "cut"

    async def _play(self, fault, reader, writer):
        if fault in _CANNED:
            writer.write(_CANNED[fault])
        elif fault == "429":
            limit = _error("Rate limit reached.", "rate_limit_exceeded")
            writer.write(_response(429, limit, f"retry-after: {self.retry_after}\r\n"))
        elif fault == "hang":
            await _pause(reader, 3600)
        elif fault == "healthy":
            writer.write(_OPENING)
            for n, piece in enumerate(HEALTHY_PIECES):
                await _pause(reader, self.gap if n else self.delay)
                writer.write(_delta(content=piece))
            writer.write(_delta("stop") + _USAGE + _DONE)
        else:
            writer.write(_BROKEN if fault == "stall" else _OPENING)
            while True:
                writer.write(_frame(": keep-alive\n\n\n") + _delta(content=""))
                await _pause(reader, 0.05)


async def _pause(reader, seconds):
    """A client sends nothing while it waits, so the end of a read means that it has gone."""
    if seconds:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await reader.read(1)
            raise ConnectionResetError


@pytest.fixture
def fault_server():
    """Starts servers: `fault_server("500")`, `fault_server("healthy", delay=0.2)`."""
    started = []

    def start(*args, **options):
        started.append(FaultServer(*args, **options))
        return started[-1]

    yield start
    for server in started:
        server.close()
