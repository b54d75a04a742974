"""A pytest plugin: real MCP servers in processes of their own, on any transport.

`new_desk(transport)` is docs/examples/order_desk.py, which acts once for each idempotency key. `new_lab(transport)` is
mcp_lab.py, which acts on every call: write(text, seconds), slow_read(seconds), fail(), huge(lines) and others.
"""

import asyncio
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from sparkx.tools.mcp import store
from tests.support.server import free_port

TRANSPORTS = ("http", "sse", "stdio")
ORDER_DESK = Path(__file__).parents[2] / "docs" / "examples" / "order_desk.py"
LAB = Path(__file__).with_name("mcp_lab.py")
# Over stdio SparkX starts the program, so this notes its id, and keeps it from starting while it should be down.
_LAUNCHER = 'test -e down && exit 1; echo $$ > pid; exec "$@"'


class McpServer:
    def __init__(self, script, transport, folder, *options):
        self.transport, self.folder, self.port = transport, folder, free_port()
        self.state_file, self.process = folder / "state.json", None
        self.url = "" if transport == "stdio" else f"http://127.0.0.1:{self.port}/{transport.replace('http', 'mcp')}"
        own = ["--transport", transport, "--port", str(self.port), "--state", str(self.state_file), *options]
        self._program = [sys.executable, str(script), *own]
        self.command = [] if self.url else ["sh", "-c", _LAUNCHER, "sh", *self._program]

    @property
    def arguments(self):
        """What follows `mcp add NAME` in the shell."""
        return (
            ["--url", self.url] if self.url else ["--command", shlex.join(self.command), "--folder", str(self.folder)]
        )

    async def add_to(self, product, name, **fields):
        """Gives the `Server`, without connecting to it."""
        folder = "" if self.url else str(self.folder)
        return await store.add(
            product.db, store.Server(0, name, self.transport, self.url, self.command, folder, **fields)
        )

    def start(self):
        (self.folder / "down").unlink(missing_ok=True)
        if not self.url or self.process:
            return self
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self._program, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
                return self
            time.sleep(0.05)
        raise AssertionError(f"The MCP server did not start:\n{(self.folder / 'log').read_text()}")

    def kill(self):
        """As `kill -9`. It stays down until it is started."""
        (self.folder / "down").touch()
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None
        elif self.is_running:
            os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)
            while self.is_running:
                time.sleep(0.02)

    stop = kill

    def restart(self):
        self.kill()
        return self.start()

    @property
    def is_running(self):
        if self.url:
            return self.process is not None
        if not (self.folder / "pid").exists():
            return False
        asked = ["ps", "-ww", "-o", "args=", "-p", (self.folder / "pid").read_text().strip()]
        return str(self.state_file) in subprocess.run(asked, capture_output=True, text=True).stdout

    async def until(self, is_so):
        """Such as `await lab.until(lambda: lab.writes)`."""
        async with asyncio.timeout(60):
            while not is_so():
                await asyncio.sleep(0.02)


class Desk(McpServer):
    """Orders A-1001 (shipped), A-1002 (packing, so it can be cancelled) and A-1003 (delivered)."""

    @property
    def tickets(self):
        """Each has an id, an order_id, a summary, and who it was filed `by`."""
        return self._state().get("tickets", [])

    @property
    def cancelled(self):
        return [key for key, order in self._state().get("orders", {}).items() if order["status"] == "cancelled"]

    def _state(self):
        return json.loads(self.state_file.read_text()) if self.state_file.exists() else {}


class Lab(McpServer):
    @property
    def writes(self):
        return [each["text"] for each in self.events("write")]

    def events(self, kind):
        """Of the kind "write" (with its text and key), "read" or "cancelled"."""
        lines = self.state_file.read_text().splitlines() if self.state_file.exists() else []
        return [event for event in map(json.loads, lines) if event["event"] == kind]


def _maker(kind, script, tmp_path_factory):
    made = []

    def create(transport="http", *options):
        made.append(kind(script, transport, tmp_path_factory.mktemp("mcp"), *options))
        return made[-1].start()

    yield create
    for server in made:
        server.kill()


@pytest.fixture(scope="module")
def new_desk(tmp_path_factory):
    yield from _maker(Desk, ORDER_DESK, tmp_path_factory)


@pytest.fixture(scope="module")
def new_lab(tmp_path_factory):
    yield from _maker(Lab, LAB, tmp_path_factory)


def _blank(server):
    server.state_file.unlink(missing_ok=True)
    return server.start()


@pytest.fixture(scope="module")
def _shared_desk(new_desk):
    return new_desk()


@pytest.fixture(scope="module")
def _shared_lab(new_lab):
    return new_lab()


@pytest.fixture
def desk(_shared_desk):
    """Over HTTP, with nothing done yet. The tests of a module share its process."""
    return _blank(_shared_desk)


@pytest.fixture
def lab(_shared_lab):
    return _blank(_shared_lab)
