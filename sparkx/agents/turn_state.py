"""What the stages of a turn share, and the answer so far."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from sparkx.access.scope import Scope
from sparkx.agents.history import Exchange
from sparkx.agents.markers import MarkerFilter
from sparkx.agents.memory.briefing import Recalled
from sparkx.agents.settings import AgentSettings
from sparkx.core.events import Citation, Notice, QuickReply, Reasoning, Reset, Route, Status, Token, TurnEvent, Usage
from sparkx.core.metering import ModelCall
from sparkx.core.text import Language, storable
from sparkx.core.tracing import Trace
from sparkx.models.embedder import Embedder
from sparkx.models.gateway import Models
from sparkx.retrieval.filters import NO_FILTERS, Filters
from sparkx.retrieval.found import Hit
from sparkx.storage.database import Database

Events = AsyncGenerator[TurnEvent, None]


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
    conversation_id: UUID | None = None
    pieces: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    status: Status = "answered"
    citations: list[Citation] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    calls: list[ModelCall] = field(default_factory=list)
    prompted: Sequence[Hit] = ()
    # For comparing the answer with `prompted`: a local one, or one that has seen those passages.
    embedder: Embedder | None = None
    markers: MarkerFilter = field(default_factory=lambda: MarkerFilter(0))
    checked: Checked | None = None
    agent_id: int = 0
    is_trial: bool = False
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

    def __post_init__(self) -> None:
        self.asked = self.asked or self.question

    @property
    def usage(self) -> Usage:
        costs = [call.cost for call in self.calls if call.cost is not None]
        tokens = sum(call.input_tokens for call in self.calls), sum(call.output_tokens for call in self.calls)
        return Usage(len(self.calls), *tokens, cost=sum(costs) if costs else None)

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
