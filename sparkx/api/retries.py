"""The `Idempotency-Key` header: a request that is sent again gets the first one's reply."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Annotated, Any

from fastapi import Header
from fastapi.responses import JSONResponse, Response
from starlette.background import BackgroundTask

from sparkx.agents.turn_state import Events
from sparkx.api.replies import Streamable
from sparkx.api.streams import event_stream, frame
from sparkx.commands.call import Call
from sparkx.core.events import TurnEvent
from sparkx.core.tasks import end
from sparkx.runs import idempotency
from sparkx.runs.idempotency import Claim

REPLAYED = {"Idempotent-Replayed": "true"}

RetryKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description=f"For {idempotency.KEPT_HOURS} hours, the same request with this key gets the first one's reply.",
    ),
]
Data = dict[str, Any]

# How long an answer goes on for a client that has left.
_UNWATCHED_SECONDS = 600


@asynccontextmanager
async def claimed(call: Call, key: str | None, *request: object) -> AsyncIterator[Claim | None]:
    if key is None:
        yield None
        return
    async with aclosing(await idempotency.claim(call.db, call.principal, key, request)) as claim:
        yield claim


async def answered_once(
    call: Call,
    key: str,
    body: Streamable,
    events: Events,
    *,
    reply: Callable[[Events], Awaitable[Response]],
    note_of: Callable[[TurnEvent], Data | None],
    recall: Callable[[Data], Awaitable[Data | None]],
) -> Response:
    """`note_of` says what to remember of an event, and `recall` makes a reply of that, unless the work was lost.

    The answer goes on when its client leaves, as it is the retry that will want it.
    """
    request = type(body).__name__, body.model_dump(exclude=set(Streamable.model_fields))
    async with AsyncExitStack() as stack:
        claim = await idempotency.claim(call.db, call.principal, key, request)
        stack.push_async_callback(claim.aclose)
        if claim.earlier and (data := await recall(claim.earlier)):
            again = event_stream(_replayed(data), call.language) if body.stream else JSONResponse(data)
            again.headers.update(REPLAYED)
            return again
        stack.pop_all()
    passed = asyncio.Queue[TurnEvent | None]()

    async def work() -> None:
        async with aclosing(claim), aclosing(events):
            async for event in events:
                if note := note_of(event):
                    await claim.note(note)
                passed.put_nowait(event)

    async def watch() -> Events:
        while event := await passed.get():
            yield event
        await working

    working = asyncio.create_task(work())
    working.add_done_callback(lambda _: passed.put_nowait(None))
    try:
        response = await reply(watch())
    except BaseException:
        await end(working)
        raise
    response.background = BackgroundTask(_let_finish, working)
    return response


async def _let_finish(working: "asyncio.Task[None]") -> None:
    try:
        await asyncio.wait([working], timeout=_UNWATCHED_SECONDS)
    finally:
        await end(working)


async def _replayed(reply: Mapping[str, Any]) -> AsyncIterator[str]:
    yield frame("start", {name: reply[name] for name in ("conversation_id", "message_id", "trace_id") if name in reply})
    yield frame("token", {"text": reply["answer"]})
    for name in ("step", "notice", "citation"):
        for each in reply.get(f"{name}s", ()):
            yield frame(name, each)
    yield frame("done", reply)
