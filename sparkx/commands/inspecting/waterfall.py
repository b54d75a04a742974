"""A trace's spans as the bars of a waterfall, each with what went in and what came out."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sparkx.commands import search_filters
from sparkx.commands.agent_labels import SETTINGS
from sparkx.commands.agent_settings import described
from sparkx.commands.common import DOCUMENT, THIS_CONVERSATION
from sparkx.commands.events import Interval, Row, Table, Tone, Words
from sparkx.commands.inspecting.stages import FAILURES, SKIPS, UNREADABLE, Placed, Stages, label_of, name_of
from sparkx.conversations.traces import TracedCall
from sparkx.core.text import Text, counted, joined
from sparkx.core.tracing import Span
from sparkx.retrieval.filters import Filters
from sparkx.retrieval.settings import RetrievalSettings

_HITS_SHOWN = 10
_LONGEST_VALUE = 300
_QUESTION = Text("Question", "问题")
_LABELS = {
    "query": _QUESTION,
    "settings": Text("Settings", "设置"),
    "bases": Text("Knowledge bases", "知识库"),
    "left_out": Text("Left out", "未采用"),
    "filters": Text("Filters", "筛选条件"),
    "agent": Text("Agent", "智能体"),
    "failed": Text("Outcome", "结果"),
    "skipped": Text("Skipped, as", "跳过原因"),
    "dropped": Text("Duplicates dropped", "去掉的重复片段"),
    "below_threshold": Text("Under a threshold", "低于阈值"),
    "score": Text("Score", "得分"),
    "cut": Text("Needed", "所需得分"),
    "enough": Text("Enough", "是否足够"),
    "calls": Text("Models tried", "尝试的模型"),
    "documents": Text("Documents", "文档"),
    "sections": Text("Sections", "分段数"),
    "checked": Text("Sentences checked", "已核对的句子"),
    "unsupported": Text("Not in the sources", "来源中未找到"),
}
_YES_NO = {True: Text("Yes", "是"), False: Text("No", "否")}
# The settings that each stage reads.
_READS = {
    "keyword": ("depth", "channel_seconds"),
    "vector": ("depth", "channel_seconds"),
    "graph": ("graph", "channel_seconds"),
    "links": ("link_hops",),
    "fuse": ("fusion", "vector_weight", "vector_threshold", "keyword_threshold"),
    "rerank": ("rerank", "rerank_depth", "rerank_threshold"),
    "diversify": ("top_k", "diversity"),
}
_READ_THE_QUESTION = ("keyword", "embed", "vector", "qa", "graph", "rerank", "evidence", "generate", "quote")
_WRITERS = ("generate", "quote")


@dataclass(frozen=True)
class Waterfall:
    """`base_names` are those that the reader may see."""

    stages: Stages
    calls: Sequence[TracedCall]
    base_names: Mapping[int, str]

    @property
    def answer_text(self) -> str | None:
        """An answer repeats its sources, so another person's is withheld from a reader who cannot open them all."""
        answer, stages = self.stages.answer, self.stages
        if answer is None:
            return None
        is_own = stages.trace.user_id == stages.scope.principal.id
        drawn_on = [*answer.cited, *(hit.chunk_id for hit in stages.hits("pack"))]
        drawn_on += [chunk_id for chunk_id, _ in stages.details("read").get("documents", ())]
        is_readable = len(answer.cited) == answer.source_count and all(each in stages.sources for each in drawn_on)
        return answer.text if is_own or is_readable else None

    def intervals(self) -> list[Interval]:
        spans = self.stages.trace.spans
        last_writer = next((span for span in reversed(spans) if span.name in _WRITERS), spans[-1] if spans else None)
        # The reply that nothing was found sends its reader here for the nearest passages.
        is_refused = self.stages.answer is not None and self.stages.answer.status == "no_evidence"
        nearest = next((span for span in reversed(spans) if span.details.get("hits")), None)
        return [
            Interval(
                label_of(span.name),
                span.start,
                span.milliseconds,
                depth=int(any(_encloses(earlier, span) for earlier in spans[:index])),
                summary=_summary(span.details),
                tone=_tone(span.details),
                tables=[table for table in self._tables(span, span is last_writer) if table.rows],
                is_open=is_refused and span is nearest,
            )
            for index, span in enumerate(spans)
        ]

    def span_data(self, span: Span) -> dict[str, Any]:
        details = dict(span.details)
        if "hits" in details:
            details["hits"] = [_hit_data(hit) for hit in self.stages.placed(details["hits"])]
        return {"name": span.name, "start": span.start, "milliseconds": span.milliseconds, "details": details}

    def _tables(self, span: Span, gives_the_answer: bool) -> Iterator[Table]:
        facts = [*self._inputs(span), *self._facts(span.details), *(self._answer() if gives_the_answer else ())]
        hits = self.stages.placed(span.details.get("hits", ()))
        yield Table([], facts or [Row([Text("Began at", "开始于"), f"{span.start:.1f} ms"])] * (not hits))
        yield _hits_table(hits)
        if gives_the_answer:
            yield _calls_table(self.calls)

    def _inputs(self, span: Span) -> Iterator[Row]:
        search = self.stages.details("retrieve")
        if span.name in _READ_THE_QUESTION and "query" not in span.details:
            yield Row([_QUESTION, _clipped(search.get("query", self.stages.trace.query))])
        if read := {
            name: value for name, value in search.get("settings", {}).items() if name in _READS.get(span.name, ())
        }:
            yield Row([_LABELS["settings"], described(read)])

    def _facts(self, details: Mapping[str, Any]) -> Iterator[Row]:
        for key, value in details.items():
            if key != "hits" and (words := self._value(key, value)) not in ("", Text("", "")):
                yield Row([_LABELS.get(key) or (SETTINGS[key].label if key in SETTINGS else key), words])

    def _value(self, key: str, value: Any) -> Words:
        match key, value:
            case "settings", dict():
                return described({name: value[name] for name in value if _is_worth_showing(name, value[name])})
            case "bases" | "left_out", list():
                return joined((self._base_name(each) for each in value), ", ", "、")
            case "filters", dict():
                return " ".join(search_filters.as_typed(Filters.from_data(value)))
            case "failed", str():
                return FAILURES.get(value, value)
            case "skipped", str():
                return SKIPS.get(value, value)
            case "dropped" | "below_threshold" | "documents", list():
                names = list(dict.fromkeys(self._name(pair[0]) for pair in value))
                return joined([*names[:_HITS_SHOWN], *["…"] * (len(names) > _HITS_SHOWN)], "\n", "\n")
            case "calls", [[str(), bool()], *_]:
                return ", ".join(model for model, _ in value)
        return _plain(value)

    def _base_name(self, base_id: int) -> Words:
        return self.base_names.get(base_id, THIS_CONVERSATION if base_id in self.stages.scope.levels else UNREADABLE)

    def _name(self, chunk_id: int) -> Words:
        return name_of(source) if (source := self.stages.sources.get(chunk_id)) else UNREADABLE

    def _answer(self) -> Iterator[Row]:
        if answer := self.stages.answer:
            withheld = Text(
                "Withheld: it draws on documents that you cannot open", "已隐藏：其中用到了您无权查看的文档"
            )
            yield Row([Text("Answer", "回答"), withheld if self.answer_text is None else self.answer_text])
            if answer.cited:
                yield Row([Text("Cited", "引用"), joined(map(self._name, answer.cited), "\n", "\n")])


def _encloses(outer: Span, inner: Span) -> bool:
    """Channels overlap without holding one another, and they are the spans that have hits or fail."""
    is_channel = "hits" in outer.details or "failed" in outer.details or outer.name == "embed"
    end = outer.start + outer.milliseconds
    return not is_channel and inner.start < end and inner.start + inner.milliseconds <= end + 0.02


def _is_worth_showing(name: str, value: Any) -> bool:
    declared = RetrievalSettings.model_fields.get(name)
    return name in ("mode", "top_k", "rerank") or declared is None or value != declared.default


def _summary(details: Mapping[str, Any]) -> Words:
    if reason := details.get("failed"):
        return FAILURES.get(str(reason), FAILURES["error"])
    if details.get("skipped"):
        return Text("skipped", "已跳过")
    if "enough" in details:
        return Text("enough", "足够") if details["enough"] else Text("too little", "不足")
    if "hits" in details:
        return Text(counted(len(details["hits"]), "hit"), f"{len(details['hits'])} 条")
    return Text(f"{len(dropped)} dropped", f"去掉 {len(dropped)} 条") if (dropped := details.get("dropped")) else ""


def _tone(details: Mapping[str, Any]) -> Tone:
    if details.get("failed") or details.get("skipped") == "failed":
        return "error"
    return "warning" if details.get("skipped") or details.get("enough") is False else "plain"


def _plain(value: Any) -> Words:
    if isinstance(value, bool):
        return _YES_NO[value]
    if isinstance(value, float):
        return f"{round(value, 3):g}"
    if value in (None, [], {}):
        return ""
    return _clipped(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"


def _hit_data(hit: Placed) -> dict[str, Any]:
    source = hit.source
    return hit.as_data() | {"kb": source and source.kb, "document": source and source.document}


def _hits_table(hits: Sequence[Placed]) -> Table:
    rows = [
        Row([str(hit.rank), hit.name, f"{hit.score:.3f}"], chunk_id=hit.source.chunk_id if hit.source else None)
        for hit in hits[:_HITS_SHOWN]
    ]
    if (more := len(hits) - _HITS_SHOWN) > 0:
        rows.append(Row(["", Text(f"and {more} more", f"另有 {more} 条"), ""]))
    return Table(["#", DOCUMENT, _LABELS["score"]], rows)


def _calls_table(calls: Sequence[TracedCall]) -> Table:
    rows = [
        Row(
            [
                call.model if call.succeeded else joined([call.model, FAILURES["error"]], " · ", " · "),
                f"{call.input_tokens:,}",
                f"{call.output_tokens:,}",
            ],
            tone="plain" if call.succeeded else "error",
        )
        for call in calls
    ]
    return Table([Text("Model call", "模型调用"), Text("Tokens in", "输入词元"), Text("Tokens out", "输出词元")], rows)
