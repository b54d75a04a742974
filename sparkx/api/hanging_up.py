"""Work ends when its client stops waiting, also for a reply that is sent whole."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from starlette.requests import Request

from sparkx.core.errors import SparkXError
from sparkx.core.tasks import end
from sparkx.core.text import Text

Returned = TypeVar("Returned")


class HungUp(SparkXError):
    """Nobody reads this one. 499 is what proxies log for it."""

    code = "hung_up"
    status = 499


async def while_connected(request: Request, work: Awaitable[Returned]) -> Returned:
    """The request's body must have been read."""
    working, watching = asyncio.ensure_future(work), asyncio.ensure_future(_disconnection(request))
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise HungUp(Text("The client closed the connection.", "客户端已断开连接。"))
        return working.result()
    finally:
        await end(working)
        await end(watching)


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
