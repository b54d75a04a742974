"""Timed spans of one search or turn."""

import copy
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

from sparkx.core.text import Text

STAGES = {
    "smalltalk": Text("Answer small talk by rule", "按规则回应寒暄"),
    "understand": Text("Understand the question", "理解问题"),
    "rewrite": Text("Rewrite the question", "改写问题"),
    "classify": Text("Ask the model for the intent", "由模型判断意图"),
    "sample": Text("Look for a saved answer", "查找预存答案"),
    "intent": Text("Choose the intent", "确定意图"),
    "retrieve": Text("Search", "检索"),
    "keyword": Text("Keyword search", "关键词检索"),
    "embed": Text("Embed the question", "问题向量化"),
    "vector": Text("Vector search", "向量检索"),
    "qa": Text("Stored questions", "问答对检索"),
    "connector": Text("Connected services", "外部服务检索"),
    "topic": Text("Topic of the conversation", "对话主题检索"),
    "graph": Text("Knowledge graph", "知识图谱检索"),
    "dedupe": Text("Drop repeats", "去重"),
    "fuse": Text("Merge results", "融合结果"),
    "links": Text("Follow links", "追踪文档关联"),
    "rerank": Text("Rerank", "重排"),
    "expand": Text("Read passages", "读取段落"),
    "diversify": Text("Choose passages", "选取段落"),
    "reserve": Text("Add other knowledge bases", "补充其他知识库"),
    "parts": Text("Merge the questions' results", "合并各问题的结果"),
    "evidence": Text("Weigh the evidence", "评估依据"),
    "pack": Text("Fit the prompt", "装入提示词"),
    "catalogue": Text("List the documents", "列出文档"),
    "read": Text("Open the documents", "读取文档"),
    "notes": Text("Read in sections", "分段阅读"),
    "combine": Text("Combine the notes", "合并笔记"),
    "offer": Text("Choose the tools", "选择工具"),
    "act": Text("Work with tools", "使用工具"),
    "call": Text("Call a tool", "调用工具"),
    "flow": Text("Run the flow", "运行流程"),
    "generate": Text("Write the answer", "生成回答"),
    "quote": Text("Choose quotations", "挑选引文"),
    "cite": Text("Check sources", "核对来源"),
}


@dataclass(slots=True)
class Span:
    """Times are milliseconds. `details` holds ids and numbers, never a document's text, which may be deleted later.

    `exported` is for a collector of traces alone, and is not stored.
    """

    name: str
    start: float
    milliseconds: float = 0.0
    details: dict[str, Any] = field(default_factory=dict)
    exported: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)


class Trace:
    def __init__(self) -> None:
        self.id: UUID = uuid4()
        self.spans: list[Span] = []
        self.origin = time.perf_counter()
        # In milliseconds, like the spans.
        self.first_token: float | None = None

    @contextmanager
    def span(self, name: str) -> Iterator[Span]:
        span = Span(name, self.elapsed())
        self.spans.append(span)
        try:
            yield span
        finally:
            span.milliseconds = round(self.elapsed() - span.start, 2)

    def aside(self) -> "Trace":
        """On the same clock, for work whose spans are wanted only if its result is."""
        other = copy.copy(self)
        other.spans = []
        return other

    def last(self, name: str) -> Span:
        return next(span for span in reversed(self.spans) if span.name == name)

    def elapsed(self) -> float:
        return round((time.perf_counter() - self.origin) * 1000, 2)


def duration(milliseconds: float) -> str:
    if milliseconds >= 1000:
        return f"{milliseconds / 1000:.1f} s"
    return f"{milliseconds:.{0 if milliseconds >= 10 else 1}f} ms"
