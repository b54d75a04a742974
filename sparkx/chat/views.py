"""Messages as Chainlit's steps and elements. A live reply and a reloaded one are built by the same functions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID, uuid4

from sparkx.agents.acting.runs import UNDER_WAY
from sparkx.chat import steps
from sparkx.chat.cards import Props, as_typed
from sparkx.chat.markdown import escape_markdown, literal, with_flags
from sparkx.commands.line import command_line
from sparkx.core.events import (
    Answer,
    Citation,
    Notice,
    PathStep,
    QuickReply,
    Reasoning,
    Reset,
    Stage,
    Token,
    ToolStep,
    TurnEvent,
)
from sparkx.core.text import Language, Text, say
from sparkx.core.tracing import STAGES, duration

ASSISTANT = "SparkX"
_THINKING, _THOUGHT = Text("Thinking…", "正在思考…"), Text("Reasoning", "思考过程")
_UNSUPPORTED = Text("⚠ not in the sources", "⚠ 来源中无依据")
_STOPPED = Notice("stopped", Text("You stopped this answer.", "您已停止这个回答。"))
_EXPLAIN_A_STOP = (_STOPPED.code, "budget_", UNDER_WAY.code)


@dataclass
class View:
    """Both by id, in the order shown. `dropped` are steps to take off the page, if they are on it."""

    steps: dict[str, dict[str, Any]] = field(default_factory=dict)
    elements: dict[str, dict[str, Any]] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)

    def include(self, other: "View") -> None:
        self.steps |= other.steps
        self.elements |= other.elements

    def overlay(self, live: "View") -> None:
        """What was stored under an answer, such as the notice that it is under way, gives way to the live reply."""
        under_answers = {f"{step_id}-text" for step_id in live.steps}
        self.elements = {key: each for key, each in self.elements.items() if each["forId"] not in under_answers}
        self.include(live)

    def add_step(self, step_id: str, kind: str, **fields: Any) -> None:
        self.steps[step_id] = {"id": step_id, "type": kind, "name": ASSISTANT, "output": "", **fields}

    def add_element(self, step_id: str, name: str, props: Props) -> None:
        element_id = f"{step_id}-{name}"
        element = {"id": element_id, "forId": step_id, "type": "custom", "name": name, "display": "inline"}
        self.elements[element_id] = element | {"props": props}

    def refresh_agents(self, current: str | None = None) -> None:
        """Has the page read the agents again, or turn its picker to `current`."""
        if step_id := next(iter(self.steps), None):
            self.add_element(step_id, "Agents", {"id": str(uuid4()), "current": current})


@dataclass
class Draft:
    """An answer as far as it has come. `sample_for` is the agent for which the reader may save it as a sample."""

    message_id: UUID
    text: str = ""
    reasoning: str = ""
    has_reasoned: bool = False
    restarted: bool = False
    stages: dict[str, Stage] = field(default_factory=dict)
    citations: list[Citation] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    unsupported: Sequence[str] = ()
    finished: bool = False
    trace_id: UUID | None = None
    replies: Sequence[QuickReply] = ()
    is_light: bool = False
    sample_for: str | None = None
    calls: dict[UUID, ToolStep] = field(default_factory=dict)
    project_id: int | None = None
    run_id: UUID | None = None

    def take(self, event: TurnEvent) -> None:
        match event:
            case Token():
                self.text += event.text
            case Reasoning():
                self.reasoning, self.has_reasoned = self.reasoning + event.text, True
            case Reset():
                self.text, self.reasoning, self.restarted = "", "", True
            case Stage():
                self.stages[event.name] = event
            case Citation():
                self.citations.append(event)
            case Notice():
                self.notices.append(event)
            case ToolStep():
                self.calls[event.id] = event
            case Answer():
                self.calls, self.project_id = {step.id: step for step in event.steps}, event.project_id
                self.text, self.citations, self.notices = event.text, list(event.citations), list(event.notices)
                self.reasoning, self.unsupported = event.reasoning, event.unsupported
                self.stages, self.finished = {stage.name: stage for stage in event.stages}, True
                self.trace_id, self.replies = event.trace_id, event.replies
                self.run_id = event.run_id if event.status in ("answered", "no_evidence") else None
                self.is_light = event.route in ("smalltalk", "system") and "generate" not in self.stages
                if event.status == "stopped":
                    self.stop()

    def as_followed(self) -> "Draft":
        """A page that follows the run shows by itself that the work goes on."""
        return replace(self, notices=[notice for notice in self.notices if notice.code != UNDER_WAY.code])

    def stop(self) -> None:
        self.finished = True
        # An answer also stops when its model fails or its budget is spent, and then a notice says so.
        if not any(notice.is_error or notice.code.startswith(_EXPLAIN_A_STOP) for notice in self.notices):
            self.notices.append(_STOPPED)


def makes_a_sample(answer: Answer) -> bool:
    """A complete answer that its sources bear out. A file dropped into the conversation is no source for others."""
    is_sound = answer.status == "answered" and not answer.unsupported and not any(n.is_error for n in answer.notices)
    is_sourced = bool(answer.citations) and all(citation.kb for citation in answer.citations)
    return answer.route == "knowledge" and is_sound and is_sourced


def user_view(message_id: UUID, text: str, file_names: Sequence[str] = ()) -> View:
    view = View()
    view.add_step(str(message_id), "user_message", name="user", output=text, command=None)
    if file_names:
        view.add_element(str(message_id), "Files", {"names": list(file_names)})
    return view


def card_view(message_id: UUID, card: Props) -> View:
    view = View()
    view.add_step(str(message_id), "assistant_message")
    view.add_element(str(message_id), "Card", card | {"id": str(message_id)})
    return view


def answer_view(draft: Draft, language: Language) -> View:
    """Chainlit gives feedback to the run around an answer, so the run has the answer's id."""
    run, view = str(draft.message_id), View()
    state = {"start": True, "end": draft.finished}
    # Chainlit knows a run by this name.
    view.add_step(run, "run", name="on_message", **state)
    if draft.is_light:
        view.dropped.add(f"{run}-stages")
    elif stages := list(draft.stages.values()):
        at_work = next((stage for stage in stages[::-1] if stage.milliseconds is None), stages[-1])
        name = _summary(stages, language) if draft.finished else f"{_label(at_work, language)}…"
        # Without `avatarName`, the page asks the server for a picture named after the step.
        timings = {"output": _timings(stages, language), "metadata": {"avatarName": ASSISTANT}}
        view.add_step(f"{run}-stages", "tool", parentId=run, name=name, **timings, **state)
    if draft.reasoning or draft.has_reasoned:
        thinking = not (draft.text or draft.finished)
        name = say(_THINKING if thinking else _THOUGHT, language)
        thoughts = {"output": escape_markdown(draft.reasoning), "metadata": {"avatarName": ASSISTANT}}
        view.add_step(f"{run}-reasoning", "tool", parentId=run, name=name, start=True, end=not thinking, **thoughts)
    for call in draft.calls.values():
        shown = {"output": steps.details(call, language), "metadata": {"avatarName": ASSISTANT}}
        state = {"start": True, "end": draft.finished or call.status != "running", "isError": call.status == "failed"}
        view.add_step(f"{call.id}-call", "tool", parentId=run, name=steps.title(call, language), **shown, **state)
    # After a restart the step is drawn even while empty, which takes the earlier text off the page.
    if draft.text or draft.finished or draft.restarted:
        flagged = with_flags(draft.text, draft.unsupported, say(_UNSUPPORTED, language))
        text = escape_markdown(flagged, {citation.n for citation in draft.citations})
        view.add_step(f"{run}-text", "assistant_message", parentId=run, output=text, streaming=not draft.finished)
    if draft.finished and draft.calls:
        calls = list(draft.calls.values())
        files = [*steps.files(calls, draft.project_id), *steps.reports(calls, draft.run_id)]
        acts = {"approvals": steps.approvals(calls), "files": files}
        if any(acts.values()):
            view.add_element(f"{run}-text", "Acts", acts)
    if draft.finished and any((under := _under(draft, language)).values()):
        view.add_element(f"{run}-text", "Sources", under)
    return view


def _under(draft: Draft, language: Language) -> Props:
    agent = draft.sample_for
    return {
        "citations": [_chip(citation) for citation in sorted(draft.citations, key=lambda citation: citation.n)],
        "paths": _paths(draft.citations),
        "notices": [_notice(notice, language) for notice in draft.notices],
        "replies": [{"label": reply.label, "message": reply.message} for reply in draft.replies],
        "trace": f"/trace {draft.trace_id}" if draft.trace_id and draft.stages and not draft.is_light else None,
        "save": as_typed(command_line("sample add", agent, from_answer=str(draft.message_id))) if agent else None,
    }


def _chip(citation: Citation) -> Props:
    names = {"n": citation.n, "document": citation.document, "page": citation.page}
    return names | {"quote": citation.quote, "chunkId": citation.chunk_id}


def _paths(citations: Sequence[Citation]) -> list[Props]:
    """Citations that were reached by the same steps share a line."""
    numbers: dict[tuple[PathStep, ...], list[int]] = {}
    for citation in sorted(citations, key=lambda citation: citation.n):
        numbers.setdefault(citation.path, []).append(citation.n)
    return [{"numbers": cited, "steps": list(map(_path_step, path))} for path, cited in numbers.items() if path]


def _path_step(step: PathStep) -> Props:
    words = {"source": step.source, "label": step.label, "target": step.target}
    return words | {"document": step.document, "chunkId": step.chunk_id}


def _notice(notice: Notice, language: Language) -> Props:
    line = notice.command and as_typed(notice.command)
    label = say(notice.command_label, language) if notice.command_label else line
    return {"text": say(notice.text, language), "isError": notice.is_error, "line": line, "label": label}


def _summary(stages: Sequence[Stage], language: Language) -> str:
    writing = "act" if any(stage.name == "act" for stage in stages) else "generate"
    main = [
        stage for stage in stages if stage.name in ("retrieve", "notes", "combine", writing, "quote", "flow")
    ] or stages
    return " · ".join(f"{_label(stage, language)} {_duration(stage)}".strip() for stage in main)


def _timings(stages: Sequence[Stage], language: Language) -> str:
    header = say(Text("| Stage | Time |", "| 阶段 | 耗时 |"), language)
    rows = [f"| {literal(_label(stage, language))} | {_duration(stage)} |" for stage in stages]
    return "\n".join([header, "|:--|--:|", *rows])


def _label(stage: Stage, language: Language) -> str:
    label = say(STAGES.get(stage.name, stage.name), language)
    return f"{label} {stage.done}/{stage.total}" if stage.total else label


def _duration(stage: Stage) -> str:
    return "" if stage.milliseconds is None else duration(stage.milliseconds)
