"""What the flow editor in public/flow reads and writes. Each request checks the person's rights again."""

import asyncio
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Header
from pydantic import BaseModel, Field

from sparkx.access import audit
from sparkx.access.grants import Level
from sparkx.agents import flows
from sparkx.agents.acting import runs
from sparkx.chat.login import reader
from sparkx.conversations import outcomes
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Language, Text, language_of_locale, storable
from sparkx.runs import store as run_store
from sparkx.runs.decisions import Decision, Verdict
from sparkx.runs.store import FLOW, NotWaiting
from sparkx.services import Services
from sparkx.workflows import catalogue, definition, starting, steps, store, writing
from sparkx.workflows.definition import INPUT, LONGEST_YAML
from sparkx.workflows.kinds import Looping
from sparkx.workflows.references import Author
from sparkx.workflows.shape import shape_of

Locale = Annotated[str, Header(alias="Accept-Language")]

_MOST_STEPS_SHOWN = 500


class _Change(BaseModel):
    """`text` is YAML, and `flow` the editor's changes to it. Without `revision`, it replaces whatever is stored."""

    text: str = Field(max_length=LONGEST_YAML)
    flow: dict[str, Any] | None = None
    revision: int | None = Field(None, ge=0, lt=2**31)


class _Revision(BaseModel):
    revision: int = Field(ge=0, lt=2**31)


class _Input(BaseModel):
    text: str


class _Verdict(BaseModel):
    call: UUID
    verdict: Verdict


def flow_routes(services: Services) -> APIRouter:
    db, router = services.db, APIRouter(prefix="/chat/flows/{name}")

    async def author_of(name: str) -> Author:
        return Author(services, reader(), await store.get(db, reader(), name, Level.EDITOR))

    async def audited(action: str, name: str) -> None:
        named = {"line": f"{action} {storable(name)}"}
        await audit.record(db, reader(), door="chat", action=action, arguments=named, outcome="ok")

    @router.get("")
    async def opened(name: str, locale: Locale = "") -> dict[str, Any]:
        author, language = await author_of(name), language_of_locale(locale)
        return await _draft(author, language) | catalogue.for_editor(language) | {"choices": await author.names()}

    @router.get("/tools")
    async def tools(name: str) -> dict[str, Any]:
        """Apart, since a server that is down takes seconds to say so."""
        found = await (await author_of(name)).tools()
        return {key: list(tool.parameters.get("required") or ()) for key, tool in found.items()}

    @router.post("/draft")
    async def save(name: str, change: _Change, locale: Locale = "") -> dict[str, Any]:
        author = await author_of(name)
        assert author.flow
        await store.save(db, author.flow, await asyncio.to_thread(_written, change), change.revision)
        return await _draft(author, language_of_locale(locale))

    @router.post("/publish")
    async def publish(name: str, seen: _Revision, locale: Locale = "") -> dict[str, Any]:
        await store.publish(author := await author_of(name), seen.revision)
        await audited("flow publish", name)
        return await _draft(author, language_of_locale(locale))

    @router.post("/test")
    async def test(name: str, given: _Input) -> dict[str, Any]:
        author = await author_of(name)
        assert author.flow
        run = await starting.begin_test(author, (await store.draft_of(db, author.flow)).text, given.text)
        await audited("flow test", name)
        return {"run": run.id}

    router.include_router(_run_routes(services))
    return router


def _run_routes(services: Services) -> APIRouter:
    db, router = services.db, APIRouter(prefix="/runs/{run_id}")

    async def own(run_id: UUID) -> run_store.Run:
        if (run := await run_store.get(db, reader(), run_id)).kind != FLOW:
            raise NotWaiting
        return run

    @router.get("")
    async def progress(run_id: UUID, locale: Locale = "") -> dict[str, Any]:
        run = await own(run_id)
        found, made, _ = await steps.readable(db, reader(), run)
        outcome = await outcomes.of_run(db, reader(), run)
        listed = {"nodes": [each.as_data() for each in found[:_MOST_STEPS_SHOWN]], "calls": [c.as_data() for c in made]}
        return {"status": run.status, **listed, **outcome.as_data(language_of_locale(locale))}

    @router.post("/reply")
    async def reply(run_id: UUID, given: _Input, locale: Locale = "") -> None:
        await starting.reply(services, reader(), await own(run_id), given.text, language_of_locale(locale))

    @router.post("/decide")
    async def decide(run_id: UUID, given: _Verdict) -> None:
        await flows.decide(db, reader(), await own(run_id), Decision(given.call, given.verdict, "chat"))

    @router.post("/stop")
    async def stop(run_id: UUID) -> None:
        await runs.stop(db, await own(run_id))

    return router


def _written(change: _Change) -> str:
    if change.flow is None:
        return change.text
    try:
        if isinstance(change.flow.get("nodes"), dict):
            return writing.merged(change.text, change.flow)
    except RecursionError:
        pass
    raise InvalidInput(Text("The editor sent no flow. Reload the page.", "编辑器发来的内容不是流程。请刷新页面。"))


async def _draft(author: Author, language: Language) -> dict[str, Any]:
    assert author.flow
    draft = await store.draft_of(author.runtime.db, author.flow)
    faults, shape = await author.faults(draft.text), shape_of(draft.text)
    variables = {
        name: [INPUT, *(f"{other}.{each}" for other, fields in known.items() for each in fields)]
        for name, node in shape.nodes.items()
        for known in [shape.variables(name, after_a_round=isinstance(node, Looping))]
    }
    return {
        "name": author.flow.name,
        "text": draft.text,
        "flow": await asyncio.to_thread(definition.data_of, draft.text),
        "revision": draft.revision,
        "published": draft.published,
        "isChanged": draft.is_changed,
        "faults": [each.as_data(language) for each in faults],
        "variables": variables,
    }
