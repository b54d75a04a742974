"""Flows as LangGraph graphs. Importing this takes seconds, so it is done on a thread.

Each node waits for all that lead to it, and is passed over unless one of them left by a port towards it. So a join
needs no node of its own, and never waits for a branch that was not taken.
"""

import asyncio
import contextvars
import operator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from sparkx.core.tasks import cancellable
from sparkx.workflows.checkpoints import Checkpoints
from sparkx.workflows.execution import Execution, Frame, Waiting
from sparkx.workflows.kinds import EACH
from sparkx.workflows.shape import Shape
from sparkx.workflows.visiting import visited


class _State(TypedDict):
    ports: Annotated[dict[str, str], operator.or_]


@dataclass(frozen=True)
class _Place:
    run: Execution
    frame: Frame


async def run_flow(run: Execution, frame: Frame) -> None:
    """From its last checkpoint, if it has one. Raises `Waiting`."""
    saver = Checkpoints(run.turn.db, run.lease)
    await saver.prepare()
    config: RunnableConfig = {"configurable": {"thread_id": str(run.lease.run.id)}}
    graph = _compiled(frame.shape, None).copy({"checkpointer": saver})
    start = None if await saver.aget_tuple(config) else _State(ports={})
    _raise_if_waiting(await graph.ainvoke(start, config, context=_Place(run, frame), durability="sync"))


async def _walk(run: Execution, frame: Frame) -> None:
    """A round or a sub-flow needs no checkpoint of its own: playing it again only reads its steps."""
    walking = _compiled(frame.shape, frame.loop).ainvoke(_State(ports={}), context=_Place(run, frame))
    # LangGraph finds its parent graph in the context, and would make this a part of that.
    _raise_if_waiting(await cancellable(asyncio.create_task(walking, context=contextvars.Context())))


def _raise_if_waiting(state: Any) -> None:
    if state.get("__interrupt__"):
        raise Waiting


@lru_cache(256)
def _compiled(shape: Shape, loop: str | None) -> CompiledStateGraph[_State, _Place, _State, _State]:
    graph, members = StateGraph(_State, context_schema=_Place), shape.members(loop)
    for name in members:
        graph.add_node(f"node {name}", partial(_node, name))
    for name in members:
        before = sorted({f"node {source}" for source, _ in shape.ways_in[name] if source != loop})
        graph.add_edge(before if len(before) > 1 else next(iter(before), START), f"node {name}")
    return graph.compile()


async def _node(name: str, state: _State) -> _State:
    place = get_runtime(_Place).context
    ways = place.frame.shape.ways_in[name]
    if ways and not any(way == (place.frame.loop, EACH) or state["ports"].get(way[0]) == way[1] for way in ways):
        return _State(ports={})
    # Away from LangGraph's context, so that an agent's own graph inside the node is not checkpointed with this one.
    visiting = visited(place.run, place.frame, name, partial(_walk, place.run))
    try:
        return _State(ports={name: await cancellable(asyncio.create_task(visiting, context=contextvars.Context()))})
    except Waiting:
        # It is resumed without a value: the node reads the person's word from the record of calls.
        interrupt(name)
        raise
