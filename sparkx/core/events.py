"""The events of a turn. The chat, the API and the shell all read this one stream."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal
from uuid import UUID

from sparkx.core.errors import SparkXError
from sparkx.core.text import Language, Text, say

Status = Literal["answered", "no_evidence", "needs_input", "stopped"]
Route = Literal["smalltalk", "sample", "knowledge", "system", "tool", "flow"]
CallStatus = Literal["waiting", "ready", "running", "done", "failed", "rejected", "stopped", "needs_checking", "asking"]

CALL_LABELS: Mapping[CallStatus, Text] = {
    "waiting": Text("needs approval", "等待批准"),
    "ready": Text("not begun", "尚未开始"),
    "running": Text("running…", "正在执行…"),
    "done": Text("done", "已完成"),
    "failed": Text("failed", "失败"),
    "rejected": Text("rejected", "已拒绝"),
    "stopped": Text("stopped", "已停止"),
    "needs_checking": Text("needs checking", "需要核实"),
    "asking": Text("waits for your answer", "等待您回答"),
}


@dataclass(frozen=True, slots=True)
class Started:
    """Always first. The question is stored by now, and the answer will be stored as `message_id`."""

    conversation_id: UUID
    message_id: UUID
    trace_id: UUID

    def as_data(self) -> dict[str, Any]:
        return {name: str(value) for name, value in asdict(self).items()}


@dataclass(frozen=True, slots=True)
class Stage:
    """Sent when a stage begins, without `milliseconds`, and again when it ends. `tracing.STAGES` labels the names.

    One that works through parts is also sent as it goes, with how many of the `total` are `done`.
    """

    name: str
    milliseconds: float | None = None
    done: int | None = None
    total: int | None = None

    def as_data(self) -> dict[str, Any]:
        counts = {"done": self.done, "total": self.total} if self.total else {}
        return {"name": self.name, "milliseconds": self.milliseconds, **counts}


@dataclass(frozen=True, slots=True)
class Token:
    """The next piece of the answer, as Markdown that is not yet escaped for any door."""

    text: str


@dataclass(frozen=True, slots=True)
class Reasoning:
    """The next piece of a model's thinking. It is shown folded, and is never part of the answer or of history."""

    text: str


@dataclass(frozen=True, slots=True)
class Reset:
    """The model failed in mid-answer: discard all tokens and reasoning so far. What follows starts afresh."""


@dataclass(frozen=True, slots=True)
class PathStep:
    """An `Edge` as a reader is shown it, with the document that states it."""

    source: str
    label: str
    target: str
    chunk_id: int
    kb: str
    document: str

    def as_data(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "chunk_id"}


@dataclass(frozen=True, slots=True)
class Citation:
    """The source behind the marker `[n]`. `kb` is empty for a file dropped into the conversation.

    `path` is how the graph or a link led to its passage, if one did.
    """

    n: int
    kb: str
    document: str
    page: int | None
    quote: str
    chunk_id: int
    path: tuple[PathStep, ...] = ()

    def as_data(self) -> dict[str, Any]:
        return {"n": self.n, "kb": self.kb, "document": self.document, "page": self.page, "quote": self.quote}


@dataclass(frozen=True, slots=True)
class Edge:
    """One step of the way by which the graph led to a passage. The chunk is the one that says so."""

    source: str
    label: str
    target: str
    chunk_id: int


@dataclass(frozen=True, slots=True)
class Notice:
    """Something the reader should know about the answer. `command` is a line that helps, if they may run one."""

    code: str
    text: Text
    is_error: bool = False
    command: str | None = None
    command_label: Text | None = None

    @classmethod
    def of(cls, error: SparkXError) -> "Notice":
        return cls(error.code, error.message, is_error=True)

    def as_data(self, language: Language) -> dict[str, Any]:
        return {"code": self.code, "message": say(self.text, language)}


@dataclass(frozen=True, slots=True)
class QuickReply:
    """A button under an answer, in the turn's language. Pressing it is the same as typing `message`."""

    label: str
    message: str


@dataclass(frozen=True, slots=True)
class ToolStep:
    """A tool call, sent again whenever its status changes. One that is "waiting" needs approval.

    `result` is None where it came from a document that the reader may no longer read. `files` are paths in the
    workspace. `is_uncertain` says that a call which gave no result may have taken effect.
    """

    id: UUID
    tool: str
    arguments: Mapping[str, Any]
    status: CallStatus
    result: str | None = ""
    files: tuple[str, ...] = ()
    milliseconds: float | None = None
    is_edited: bool = False
    is_uncertain: bool = False

    def as_data(self) -> dict[str, Any]:
        return asdict(self) | {"id": str(self.id), "files": list(self.files)}


@dataclass(frozen=True, slots=True)
class Usage:
    """Calls that failed count too. `cost` is None where no model that was called has prices."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """Always last, and already stored. It repeats all that the stream held, but `text` has its markers corrected.

    `checked` counts the sentences that were compared with the sources. `unsupported` are those that failed, each as it
    stands in `text`. The answer of a run has its `run_id`, and the `project_id` of the workspace that its tools used.
    """

    conversation_id: UUID
    message_id: UUID
    trace_id: UUID
    text: str
    status: Status
    route: Route
    citations: tuple[Citation, ...]
    notices: tuple[Notice, ...]
    stages: tuple[Stage, ...]
    usage: Usage
    reasoning: str = ""
    unsupported: tuple[str, ...] = ()
    checked: int = 0
    replies: tuple[QuickReply, ...] = ()
    agent: str = ""
    steps: tuple[ToolStep, ...] = ()
    run_id: UUID | None = None
    project_id: int | None = None

    @property
    def failure(self) -> Notice | None:
        return next((notice for notice in self.notices if notice.is_error), None)

    def as_data(self, language: Language) -> dict[str, Any]:
        """The form that programs get, from the API and from the shell."""
        return {
            "answer": self.text,
            "status": self.status,
            "route": self.route,
            "citations": [citation.as_data() for citation in self.citations],
            "paths": [
                {"n": each.n, "steps": [step.as_data() for step in each.path]} for each in self.citations if each.path
            ],
            "unsupported": list(self.unsupported),
            "notices": [notice.as_data(language) for notice in self.notices],
            "replies": [asdict(reply) for reply in self.replies],
            "steps": [step.as_data() for step in self.steps],
            "run_id": self.run_id and str(self.run_id),
            "conversation_id": str(self.conversation_id),
            "message_id": str(self.message_id),
            "trace_id": str(self.trace_id),
            "usage": asdict(self.usage),
        }


TurnEvent = Started | Stage | Token | Reasoning | Reset | Citation | Notice | ToolStep | Answer
