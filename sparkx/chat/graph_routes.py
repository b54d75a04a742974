"""What public/elements/Graph.jsx draws. Each request checks the reader's rights again."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sparkx.access.grants import Level
from sparkx.access.scope import load_scope
from sparkx.chat.login import reader
from sparkx.core.text import Language, say
from sparkx.graph.stores.choosing import store_of
from sparkx.graph.view.browsing import Browser, Statement
from sparkx.graph.view.picture import Node
from sparkx.knowledge import bases
from sparkx.services import Services

_MOST_TIES_TO_A_NEIGHBOUR = 20


class _Asked(BaseModel):
    kbs: list[str] = Field([], max_length=100)
    language: Language = "en"


class _Name(_Asked):
    name: str = Field(max_length=1000)


class _Around(_Asked):
    node: str = Field(max_length=1000)
    matching: str = Field("", max_length=1000)
    start: int = Field(0, ge=0)
    count: int = Field(12, ge=1, le=50)


def graph_routes(services: Services) -> APIRouter:
    """Names travel in the body, as proxies log addresses."""
    db, router = services.db, APIRouter(prefix="/chat/graph")

    async def browser(asked: _Asked) -> Browser:
        scope = await bases.narrow(db, await load_scope(db, reader()), asked.kbs)
        return Browser(db, store_of(db, services.models), scope)

    @router.post("/find")
    async def find(asked: _Name) -> dict[str, Any]:
        graph = await browser(asked)
        found = await graph.find(asked.name)
        return {
            "node": found.node and found.node.id,
            "choices": [_node(each, asked.language) for each in found.choices],
            "remark": say(found.remark or "", asked.language),
            "mayBuild": found.is_unbuilt and Level.OWNER in graph.scope.levels.values(),
        }

    @router.post("/around")
    async def around(asked: _Around) -> dict[str, Any]:
        graph = await browser(asked)
        whole = await graph.around(asked.node)
        matched = whole.matching(asked.matching)
        shown = matched.part(slice(asked.start, asked.start + asked.count), _MOST_TIES_TO_A_NEIGHBOUR)
        return {
            "centre": _node(whole.centre, asked.language),
            "neighbours": [_node(each, asked.language) for each in shown.neighbours()],
            "facts": [_fact(each, asked.language) for each in await graph.statements(shown.ties)],
            "total": len(whole.neighbours()),
            "matched": len(matched.neighbours()),
            "isCut": whole.is_cut,
        }

    return router


def _node(node: Node, language: Language) -> dict[str, Any]:
    words = {"name": node.name, "type": say(node.type_label, language), "description": node.description}
    return words | {"kind": node.kind, "kb": node.kb, "id": node.id, "chunkId": node.chunk_id}


def _fact(stated: Statement, language: Language) -> dict[str, Any]:
    tie = stated.tie
    place = {"chunkId": tie.chunk_id, "document": stated.document, "quote": stated.quote}
    return {"source": tie.source.id, "label": say(stated.label, language), "target": tie.target.id} | place
