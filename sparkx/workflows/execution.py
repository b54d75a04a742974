"""What the nodes of one run share, and what each is given."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from sparkx.agents.flows import Version
from sparkx.agents.relaying import EventQueue
from sparkx.agents.turn_state import Runtime, Turn
from sparkx.core.errors import SparkXError
from sparkx.core.events import TurnEvent
from sparkx.core.metering import ModelCall
from sparkx.core.settings import Settings
from sparkx.retrieval.found import Hit
from sparkx.runs.lease import Lease
from sparkx.storage.database import Database, id_array
from sparkx.storage.secrets import Secrets
from sparkx.workflows import steps, templates
from sparkx.workflows.definition import INPUT
from sparkx.workflows.kinds import NEXT
from sparkx.workflows.shape import Shape
from sparkx.workflows.steps import Step

Variables = Mapping[str, Any]


class FlowRuntime(Runtime, Protocol):
    @property
    def secrets(self) -> Secrets: ...

    @property
    def settings(self) -> Settings: ...


class Waiting(Exception):
    """A call waits for the person. The node runs again from its start once they have spoken."""


class NodeFailed(SparkXError):
    code = "node_failed"
    status = 502


@dataclass(frozen=True, slots=True)
class Outcome:
    output: dict[str, Any]
    port: str = NEXT


@dataclass
class Execution:
    """Marker n stands for `turn.prompted[n - 1]`, in every node. `said` holds the answers so far."""

    runtime: FlowRuntime
    turn: Turn
    lease: Lease
    subflows: Mapping[str, Version]
    steps: dict[str, Step]
    said: list[str] = field(default_factory=list)
    events: EventQueue = field(default_factory=asyncio.Queue)
    is_trial: bool = False
    # Whether its caller has left the conversation's own files out of its scope.
    is_narrowed: bool = False
    is_streaming: bool = False
    _noted: tuple[int, int] = (0, 0)

    def emit(self, event: TurnEvent) -> None:
        self.events.put_nowait(event)

    def number_of(self, hit: Hit) -> int:
        known = [each.source.parent_id for each in self.turn.prompted]
        if hit.source.parent_id not in known:
            self.turn.prompted = [*self.turn.prompted, hit]
        return [*known, hit.source.parent_id].index(hit.source.parent_id) + 1

    def show(self, coming: str = "") -> None:
        """Brings the reader's text to what has been said, and what a model is writing after it."""
        wanted, shown = "\n\n".join(filter(None, [*self.said, coming])), "".join(self.turn.pieces)
        if not wanted.startswith(shown) and self.turn.resettable:
            self.emit(self.turn.start_over())
            shown = ""
        if wanted != shown:
            self.emit(self.turn.write(wanted[len(shown) :] if wanted.startswith(shown) else f"\n\n{self.said[-1]}"))

    @asynccontextmanager
    async def writing(self, step: Step) -> AsyncIterator[Database]:
        """A transaction that stores the step, and with it the sources that its values may quote."""
        run, turn = self.lease.run, self.turn
        async with self.lease.writing(lambda: run.state) as tx:
            yield tx
            await steps.save(tx, run.id, step)
            if (sizes := (len(turn.prompted), len(turn.documents))) != self._noted:
                await tx.execute(
                    "WITH noted AS (UPDATE flow_runs SET sources = %(chunks)s::int[] WHERE run_id = %(run)s)"
                    " UPDATE runs SET documents = ARRAY(SELECT DISTINCT unnest(documents || %(documents)s::int[]))"
                    " WHERE id = %(run)s",
                    {
                        "run": run.id,
                        "chunks": id_array(hit.source.chunk_id for hit in turn.prompted),
                        "documents": id_array(turn.documents),
                    },
                )
        self._noted = sizes

    async def save(self, step: Step) -> None:
        async with self.writing(step):
            pass

    async def record(self, step: Step) -> None:
        """For a step that has ended. A Stop that lands now must not lose what has been paid for."""

        async def with_its_usage() -> None:
            try:
                await self.save(step)
            finally:
                await self.turn.record_usage()

        task = asyncio.ensure_future(with_its_usage())
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.gather(task, return_exceptions=True)
            raise

    async def before_acting(self) -> None:
        """Every write tells whether Stop was pressed. After that, nothing begins: it waits to be cancelled."""
        if self.turn.halted.is_set():
            await asyncio.Future()


@dataclass(frozen=True)
class Frame:
    """One pass through a flow, or through one round of a `loop`. Its steps' keys begin with `prefix`."""

    version: Version
    shape: Shape
    input: str
    prefix: str = ""
    loop: str | None = None
    outer: Variables = field(default_factory=dict)
    is_subflow: bool = False

    def variables(self, known: Mapping[str, Step]) -> dict[str, Any]:
        found = {name: known.get(self.prefix + name) for name in self.shape.members(self.loop)}
        return {**self.outer, INPUT: self.input} | {name: s.output for name, s in found.items() if s and s.port}


@dataclass(frozen=True)
class Visit:
    """One node at work. `walk` runs another frame to its end."""

    run: Execution
    frame: Frame
    name: str
    step: Step
    variables: Variables
    walk: Callable[[Frame], Awaitable[None]]

    @property
    def turn(self) -> Turn:
        return self.run.turn

    def text(self, source: str) -> str:
        return templates.text(source, self.variables)

    def value(self, source: str) -> Any:
        return templates.value(source, self.variables)

    def count(self, call: ModelCall) -> None:
        """For the turn's usage and the step's record. The budget is the caller's to charge."""
        self.turn.calls.append(call)
        self.step.model_calls += 1
        self.step.tokens += call.input_tokens + call.output_tokens
        self.step.cost = self.step.cost if call.cost is None else (self.step.cost or 0) + float(call.cost)
