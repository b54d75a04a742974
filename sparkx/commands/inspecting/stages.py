"""A stored trace with its ids turned back into passages, as far as the reader may see them now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sparkx.access import audit
from sparkx.access.scope import Scope
from sparkx.agents.reach import findable
from sparkx.commands.call import Call
from sparkx.commands.events import Words
from sparkx.conversations import traces
from sparkx.conversations.traces import StoredTrace, TracedAnswer
from sparkx.core.errors import NotFound
from sparkx.core.text import Text, joined
from sparkx.core.tracing import STAGES, Span
from sparkx.knowledge import sources
from sparkx.knowledge.sources import Source

UNREADABLE = Text("Deleted, or not shared with you", "已删除，或未与您共享")

FAILURES = {"timeout": Text("timed out", "超时"), "error": Text("failed", "出错")}
SKIPS = {
    "clear_lead": Text("the first hit led clearly", "首条结果明显领先"),
    "busy": Text("the machine was busy", "机器繁忙"),
    "failed": Text("the rerank model failed", "重排模型出错"),
}
_AFTER_CHANNELS = ("dedupe", "fuse")


@dataclass(frozen=True, slots=True)
class Placed:
    """A hit as it left a stage. Ranks start at 1. `source` is None if the reader cannot open it."""

    rank: int
    score: float
    chunk_id: int
    source: Source | None

    @property
    def mark(self) -> str:
        return f"#{self.rank} · {self.score:.2f}"

    @property
    def name(self) -> Words:
        return name_of(self.source) if self.source else UNREADABLE

    def as_data(self) -> dict[str, Any]:
        return {"rank": self.rank, "score": self.score}


@dataclass(frozen=True)
class Stages:
    """`scope` is the reader's. `answer` is None for a search on its own."""

    trace: StoredTrace
    scope: Scope
    sources: Mapping[int, Source]
    answer: TracedAnswer | None

    @property
    def ranking(self) -> list[str]:
        """The stages that gave a list of hits, in order."""
        return list(dict.fromkeys(span.name for span in self.trace.spans if "hits" in span.details))

    @property
    def channels(self) -> list[str]:
        """Whatever gave hits or failed before they were merged, so that a new channel needs no entry here."""
        names = []
        for span in self.trace.spans:
            if span.name in _AFTER_CHANNELS:
                break
            if "hits" in span.details or "failed" in span.details:
                names.append(span.name)
        return names

    @property
    def failed_channels(self) -> dict[str, str]:
        return {name: reason for name in self.channels if (reason := self.details(name).get("failed"))}

    def ran(self, name: str) -> bool:
        return any(span.name == name for span in self.trace.spans)

    def details(self, name: str) -> Mapping[str, Any]:
        """Of its last run, which is the one that counted."""
        return next((span.details for span in reversed(self.trace.spans) if span.name == name), {})

    def hits(self, name: str) -> list[Placed]:
        return self.placed(self.details(name).get("hits", ()))

    def placed(self, hits: Sequence[Sequence[Any]]) -> list[Placed]:
        return [Placed(rank, score, chunk, self.sources.get(chunk)) for rank, (chunk, score) in enumerate(hits, 1)]

    def best_of(self, name: str, document_id: int) -> Placed | None:
        return next((hit for hit in self.hits(name) if hit.source and hit.source.document_id == document_id), None)

    def path_of(self, chunk_id: int) -> dict[str, Placed | None]:
        """Where a passage stood in each stage."""
        return {
            name: next((hit for hit in self.hits(name) if hit.source and hit.source.chunk_id == chunk_id), None)
            for name in self.ranking
        }


def label_of(stage: str) -> Words:
    return STAGES.get(stage, stage)


def name_of(source: Source) -> Words:
    return joined([source.document, place], ", ", " ") if (place := source.place_label) else source.document


def channel_failure(name: str, reason: str) -> Text:
    return joined([label_of(name), FAILURES.get(reason, reason)])


async def read(call: Call, trace: StoredTrace) -> Stages:
    """The files of the trace's own conversation count, if it is the reader's."""
    scope = await findable(call.db, call.principal, trace.conversation_id or call.conversation_id)
    answer = await traces.answer_of(call.db, trace)
    chunk_ids = {*(answer.cited if answer else ()), *(each for span in trace.spans for each in _chunk_ids(span))}
    return Stages(trace, scope, await sources.of_chunks(call.db, scope, list(chunk_ids)), answer)


async def chosen(call: Call, typed_id: str | None, action: str) -> StoredTrace:
    """The trace named, else the caller's last in this conversation, else their last. Another person's is audited."""
    if typed_id is None:
        return await _latest(call)
    try:
        trace = await traces.get(call.db, call.principal, UUID(typed_id.strip()))
    except ValueError:
        trace = None
    if trace is None:
        raise NotFound(
            Text(
                f"You have no trace “{typed_id[:60]}”. /trace list shows your recent ones.",
                f"没有找到您的追踪记录“{typed_id[:60]}”。可用 /trace list 查看最近的记录。",
            )
        )
    if trace.user_id != call.principal.id:
        arguments = {"line": call.line, "trace": str(trace.id), "user": trace.user_name}
        await audit.record(call.db, call.principal, door=call.door, action=action, arguments=arguments, outcome="ok")
    return trace


async def _latest(call: Call) -> StoredTrace:
    for conversation_id in dict.fromkeys([call.conversation_id, None]):
        if found := await traces.recent(call.db, call.principal, 1, conversation_id):
            return found[0]
    raise NotFound(
        Text(
            "There is nothing to look into yet. Ask a question or /search first.",
            "暂无可查看的记录。请先提问或使用 /search。",
        )
    )


def _chunk_ids(span: Span) -> list[int]:
    details = span.details
    firsts = [pair[0] for key in ("hits", "below_threshold", "documents") for pair in details.get(key, ())]
    return [*firsts, *(chunk_id for pair in details.get("dropped", ()) for chunk_id in pair)]
