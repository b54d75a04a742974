"""One process with default settings, under load over the chat's socket. Run it alone.

    python -m benchmarks.chat_load [--seconds 60] [--turns 10000] [--at-once 50]

200 conversations are open, and 50 are being answered at any moment: when one ends, the one that has been idle longest
asks. No question is asked twice. Then short answers follow, as fast as they go, while the server's memory is watched.
"""

import argparse
import asyncio
import itertools
import json
import random
import tempfile
import time
from collections import deque
from pathlib import Path
from uuid import uuid4

import aiohttp
import httpx
import psutil

from benchmarks.corpus import write_documents
from benchmarks.model_server import FIRST_TOKEN_SECONDS, TOKENS, TOKENS_A_SECOND, ModelServer
from sparkx.evaluation.metrics import percentile
from tests.support.server import Server, free_port

OPEN, LONE_TURNS = 200, 10
TURN_SECONDS = FIRST_TOKEN_SECONDS + TOKENS / TOKENS_A_SECOND
TOPICS = ("travel", "budget", "invoice", "audit", "security", "training", "delivery", "contract")
NUMBERS = itertools.count(1)


class Tab:
    """Socket.IO's frames over a bare WebSocket, so that the clients leave the processor to the server."""

    def __init__(self, socket):
        self._socket, self._ended, self._first, self.errors = socket, asyncio.Event(), None, []
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def opened(cls, session, url):
        socket = await session.ws_connect(f"{url}/ws/socket.io/?EIO=4&transport=websocket")
        await socket.receive()
        await socket.send_str("40" + json.dumps({"clientType": "webapp", "sessionId": str(uuid4()), "threadId": ""}))
        await socket.receive()
        await (tab := cls(socket))._send("connection_successful", None)
        return tab

    async def ask(self, manner=""):
        """The seconds to the first token."""
        number = next(NUMBERS)
        text = f"What is the {TOPICS[number % len(TOPICS)]} policy for request R{number}{manner}?"
        began, self._first = time.perf_counter(), None
        await self._send("client_message", {"message": {"id": str(uuid4()), "output": text}})
        if self._first is None:
            self.errors.append("no answer")
        return (self._first or time.perf_counter()) - began

    async def _send(self, event, payload):
        self._ended.clear()
        await self._socket.send_str("42" + json.dumps([event, payload]))
        await asyncio.wait_for(self._ended.wait(), 120)

    async def _read(self):
        async for frame in self._socket:
            data = frame.data
            if data == "2":
                await self._socket.send_str("3")
            elif data.startswith('42["task_end"'):
                self._ended.set()
            elif '"isError":true' in data or '"tone":"error"' in data:
                self.errors.append(data[:400])
            elif self._first is None and '"type":"assistant_message"' in data and '"output":""' not in data:
                self._first = time.perf_counter()


async def keep_asking(tabs, at_once, is_over, manner="", spread=0.0):
    """Each turn's start and its seconds to the first token."""
    idle, times = deque(tabs), []

    async def one_after_another():
        await asyncio.sleep(random.uniform(0, spread))
        while not is_over(len(times)):
            tab, began = idle.popleft(), time.perf_counter()
            times.append((began, await tab.ask(manner)))
            idle.append(tab)

    await asyncio.gather(*(one_after_another() for _ in range(at_once)))
    return times


def megabytes(server):
    return psutil.Process(server.process.pid).memory_info().rss / 2**20


def milliseconds(times):
    return f"p50 {1000 * percentile(times, 0.5):,.0f} ms, p95 {1000 * percentile(times, 0.95):,.0f} ms"


async def measure(server, options):
    at_once = options.at_once
    login = httpx.post(f"{server.url}/login", data={"username": "admin", "password": server.admin_password})
    cookie = "; ".join(f"{name}={value}" for name, value in login.raise_for_status().cookies.items())
    async with aiohttp.ClientSession(headers={"Cookie": cookie}, connector=aiohttp.TCPConnector(limit=0)) as session:
        tabs = [await Tab.opened(session, server.url) for _ in range(OPEN)]
        await tabs[-1].ask()
        lone = [await tab.ask() for tab in tabs[: options.lone]]
        print(f"A lone user: {milliseconds(lone)}", flush=True)

        process, began = psutil.Process(server.process.pid), time.perf_counter()
        used, ends = sum(process.cpu_times()[:2]), began + options.seconds
        print(f"Server {process.pid}: the load begins", flush=True)
        turns = await keep_asking(tabs, at_once, lambda _: time.perf_counter() > ends, spread=TURN_SECONDS)
        times, each = [seconds for _, seconds in turns], (sum(process.cpu_times()[:2]) - used) / len(turns)
        ratio = percentile(times, 0.95) / percentile(lone, 0.95)
        print(f"{at_once} at once, {len(times):,} turns: {milliseconds(times)}, {ratio:.2f} times a lone user's p95")
        print(f"The server's processor time for a turn: {1000 * each:.0f} ms", flush=True)
        burst = await asyncio.gather(*(tab.ask() for tab in tabs[:at_once]))
        print(f"{at_once} asked in the same instant: {milliseconds(burst)}", flush=True)

        for done in range(0, options.turns, 1000):
            began = time.perf_counter()
            count = len(await keep_asking(tabs, at_once, lambda count: count > 1000 - at_once, ", briefly"))
            rate = count / (time.perf_counter() - began)
            print(
                f"After {done + count:,} short turns: {megabytes(server):,.0f} MB, {rate:.0f} turns a second",
                flush=True,
            )
        errors = [error for tab in tabs for error in tab.errors]
        children = sum(each.memory_full_info().pss for each in process.children(recursive=True)) / 2**20
        print(f"Memory: {megabytes(server):,.0f} MB, and {children:,.0f} MB in its child processes")
        print(f"Errors: {len(errors)} {errors[:3]}")


def main(options):
    with tempfile.TemporaryDirectory() as scratch, ModelServer(free_port()) as model:
        server = Server(Path(scratch), **model.environment).start()
        try:
            server.run("kb", "create", "docs")
            server.run("doc", "add", "docs", write_documents(Path(scratch) / "documents", 20, 4), "--wait")
            asyncio.run(measure(server, options))
        finally:
            server.stop()
            print(server.log[-2000:] if "Traceback" in server.log else "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--turns", type=int, default=10_000)
    parser.add_argument("--at-once", type=int, default=50, help="how many are being answered at any moment")
    parser.add_argument("--lone", type=int, default=LONE_TURNS, help="how many turns the lone user takes")
    main(parser.parse_args())
