"""What the stages of a turn share, and the answer so far."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import UUID, uuid4

from sparkx.access.scope import Scope
from sparkx.agents.history import Exchange
from sparkx.agents.markers import MarkerFilter
from sparkx.agents.memory.briefing import Recalled
from sparkx.agents.settings import AgentSettings
from sparkx.conversations import usage
from sparkx.core.admission import Admission
from sparkx.core.events import Citation, Notice, QuickReply, Reasoning, Reset, Route, Status, Token, TurnEvent, Usage
from sparkx.core.metering import ModelCall
from sparkx.core.text import Language, storable
from sparkx.core.tracing import Trace
from sparkx.models.embedder import Embedder
from sparkx.models.gateway import Models
from sparkx.retrieval.filters import NO_FILTERS, Filters
from sparkx.retrieval.found import Hit
from sparkx.runs.lease import Lease
from sparkx.storage.database import Database
from sparkx.tools.toolbox import Toolbox

Events = AsyncGenerator[TurnEvent, None]


class Runtime(Protocol):
    """The parts of a process that a turn uses."""

    @property
    def db(self) -> Database: ...

    @property
    def models(self) -> Models: ...

    @property
    def tools(self) -> Toolbox: ...

    @property
    def admission(self) -> Admission: ...


@dataclass(frozen=True, slots=True)
class Checked:
    """`text` has its markers corrected. `checked` counts its claims, and `unsupported` are those that failed."""

    text: str
    citations: tuple[Citation, ...] = ()
    unsupported: tuple[str, ...] = ()
    checked: int = 0
    declined: bool = False


@dataclass
class Turn:
    db: Database
    models: Models
    scope: Scope
    agent_name: str
    agent: AgentSettings
    question: str
    language: Language
    history: Sequence[Exchange]
    pictures: Sequence[bytes]
    pictures_are_new: bool
    resettable: bool
    filters: Filters = NO_FILTERS
    trace: Trace = field(default_factory=Trace)
    kbs: Sequence[str] = ()
    # None for a conversation's first turn, while `stored_in` is always the id that it has or will get.
    conversation_id: UUID | None = None
    stored_in: UUID = field(default_factory=uuid4)
    question_id: UUID | None = None
    message_id: UUID = field(default_factory=uuid4)
    pieces: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    status: Status = "answered"
    citations: list[Citation] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    calls: list[ModelCall] = field(default_factory=list)
    prompted: Sequence[Hit] = ()
    # What an answer without a model chose its sentences from.
    quoted: Sequence[Hit] = ()
    # Documents that the answer or its notices may tell of, though no model was shown them.
    named_documents: set[int] = field(default_factory=set)
    # For comparing the answer with `prompted`: a local one, or one that has seen those passages.
    embedder: Embedder | None = None
    markers: MarkerFilter = field(default_factory=lambda: MarkerFilter(0))
    checked: Checked | None = None
    agent_id: int = 0
    is_trial: bool = False
    is_flow: bool = False
    # Of an agent inside a flow, whose own turn records what this one uses.
    is_part: bool = False
    # Whether a model was asked for the answer itself, and not only to read the question.
    was_written: bool = False
    # The question as it stands alone.
    asked: str = ""
    route: Route = "knowledge"
    template: str = ""
    memory: Recalled = field(default_factory=Recalled)
    replies: list[QuickReply] = field(default_factory=list)
    # What the last answer asked back, and what this one does.
    awaited: Mapping[str, Any] = field(default_factory=dict)
    awaiting: dict[str, Any] = field(default_factory=dict)
    tools: Toolbox = field(init=False, repr=False)
    # Held from the first tool call on, or from the start by a submitted question.
    lease: Lease | None = None
    halted: asyncio.Event = field(default_factory=asyncio.Event)
    project_id: int | None = None
    tool_results: Sequence[str] = ()
    idempotent_tools: set[str] = field(default_factory=set)
    _recorded_calls: int = 0

    def __post_init__(self) -> None:
        self.asked = self.asked or self.question

    @property
    def usage(self) -> Usage:
        costs = [call.cost for call in self.calls if call.cost is not None]
        tokens = sum(call.input_tokens for call in self.calls), sum(call.output_tokens for call in self.calls)
        return Usage(len(self.calls), *tokens, cost=sum(costs) if costs else None)

    @property
    def documents(self) -> set[int]:
        """Those that its words may come from, cited or not."""
        return self.named_documents | {hit.source.document_id for hit in self.prompted}

    async def record_usage(self) -> None:
        if self.is_part:
            return
        new, self._recorded_calls = self.calls[self._recorded_calls :], len(self.calls)
        await usage.record(self.db, new, principal=self.scope.principal, agent=self.agent_name, trace_id=self.trace.id)

    def write(self, text: str) -> Token:
        self.pieces.append(storable(text))
        return Token(self.pieces[-1])

    def think(self, text: str) -> Reasoning:
        self.thoughts.append(storable(text))
        return Reasoning(self.thoughts[-1])

    def note(self, notice: Notice) -> Notice:
        self.notices.append(notice)
        return notice

    def start_over(self) -> Reset:
        self.checked = None
        self.pieces.clear()
        self.thoughts.clear()
        self.markers = MarkerFilter(len(self.prompted))
        return Reset()
