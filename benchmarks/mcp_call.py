"""python -m benchmarks.mcp_call [ROUNDS]: a tool call on a kept session, against a bare MCP client's.

SparkX's call includes reading the tool's marks and the server's row, the identity header and the idempotency key. Each
round makes one call of each kind to the example order desk, in a shuffled order.
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from sparkx.access import users
from sparkx.access.scope import load_scope
from sparkx.core.settings import Settings
from sparkx.retrieval.settings import RetrievalSettings
from sparkx.services import open_services
from sparkx.storage.startup import ready_database
from sparkx.tools import marks
from sparkx.tools.mcp import store
from sparkx.tools.tool import Context
from sparkx.tools.workspace import projects
from tests.support.mcp_servers import ORDER_DESK, TRANSPORTS, Desk

TARGET = 1.5
WARM_UP_ROUNDS = 20
TOOL, ARGUMENTS, ANSWER = "look_up_order", {"order_id": "A-1001"}, "Standing desk"


@asynccontextmanager
async def bare_session(desk):
    if desk.url:
        client = (sse_client if desk.transport == "sse" else streamable_http_client)(desk.url)
    else:
        client = stdio_client(StdioServerParameters(command=desk.command[0], args=desk.command[1:], cwd=desk.folder))
    async with client as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()
        yield session


async def sparkx_caller(services, desk):
    db, folder = services.db, "" if desk.url else str(desk.folder)
    server = store.Server(0, desk.transport, desk.transport, desk.url, desk.command, folder, identity_header="X-User")
    health = await services.tools.mcp.check(await store.add(db, server), is_patient=True)
    tool = next(each for each in health.tools if each.name.endswith(TOOL))
    await marks.mark(db, tool, safe=True)
    admin = (await users.get(db, "admin")).principal
    scope, project = await load_scope(db, admin), await projects.current(db, admin)

    async def call():
        [marked] = await marks.marked(db, [tool])
        return (await marked.run(Context(scope, project.id, str(uuid4()), RetrievalSettings()), ARGUMENTS)).text

    return call


async def medians(services, desk, rounds):
    async with bare_session(desk) as session:

        async def bare():
            return (await session.call_tool(TOOL, ARGUMENTS)).content[0].text

        times, chance = {bare: [], await sparkx_caller(services, desk): []}, random.Random(0)
        for _ in range(WARM_UP_ROUNDS + rounds):
            for call in chance.sample(list(times), 2):
                began = time.perf_counter()
                assert ANSWER in await call()
                times[call].append((time.perf_counter() - began) * 1000)
    return [statistics.median(each[WARM_UP_ROUNDS:]) for each in times.values()]


async def main(folder, rounds):
    settings, ratios = Settings(home=folder / "home", embedder="none"), []
    with ready_database(settings) as conninfo:
        async with open_services(settings, conninfo) as services:
            for transport in TRANSPORTS:
                desk = Desk(ORDER_DESK, transport, folder).start()
                try:
                    bare, ours = await medians(services, desk, rounds)
                finally:
                    desk.stop()
                ratios.append(ours / bare)
                print(f"{transport:5}  bare {bare:.2f} ms  SparkX {ours:.2f} ms  {ratios[-1]:.2f} times")
    return max(ratios) > TARGET


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(asyncio.run(main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 500)))
