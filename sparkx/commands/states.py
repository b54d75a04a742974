"""How the state of a document, and of its steps, is put to people and to programs."""

from typing import Any

from sparkx.commands.events import Row, Tone
from sparkx.core.text import Text, counted, joined
from sparkx.knowledge.documents import Document
from sparkx.knowledge.steps import Step

LABELS = {
    "queued": Text("Waiting", "排队中"),
    "reading": Text("Reading", "正在解析"),
    "embedding": Text("Indexing", "正在索引"),
    "ready": Text("Ready", "就绪"),
    "partial": Text("Partly read", "部分已读取"),
    "disabled": Text("Disabled", "已停用"),
    "failed": Text("Failed", "失败"),
    "cancelled": Text("Cancelled", "已取消"),
    "replaced": Text("Earlier version", "旧版本"),
    "waiting": Text("Waiting", "等待中"),
    "running": Text("Running", "进行中"),
    "done": Text("Done", "完成"),
    "skipped": Text("Skipped", "已跳过"),
}
_STEPS = {
    "fetch": Text("Fetch", "获取"),
    "parse": Text("Parse", "解析"),
    "chunk": Text("Chunk", "分块"),
    "enrich": Text("Enrich", "补充信息"),
    "enhance": Text("Enhance", "模型增强"),
    "index": Text("Index", "建立索引"),
}
_UNITS = {
    "bytes": Text("byte", "字节"),
    "pages": Text("page", "页"),
    "blocks": Text("block", "个内容块"),
    "tables": Text("table", "个表格"),
    "pictures": Text("described picture", "张图片已描述"),
    "parents": Text("parent", "个父块"),
    "chunks": Text("chunk", "个片段"),
    "fields": Text("field", "个字段"),
    "calls": Text("model call", "次模型调用"),
    "embedded": Text("new vector", "个新向量"),
    "reused": Text("reused vector", "个复用向量"),
}
_EARLIER_ANSWERS = Text("The earlier version still answers.", "旧版本仍可用于回答。")


def status_label(document: Document) -> Text:
    label = LABELS[document.shown_status]
    if document.status == "embedding" and document.chunk_count:
        return joined([label, f" {document.embedded_count / document.chunk_count:.0%}"], "")
    return label


def status_tone(document: Document) -> Tone:
    troubled = document.warnings or document.shown_status in ("cancelled", "disabled")
    return "error" if document.status == "failed" else "warning" if troubled else "plain"


def remarks(document: Document) -> Text:
    """Why it failed, or what it holds and what the parser warned of."""
    if document.error:
        has_earlier = document.live_version_id not in (None, document.version_id)
        return joined([document.error, _EARLIER_ANSWERS]) if has_earlier else document.error
    sizes = [_count("pages", document.page_count or 0), _count("chunks", document.chunk_count)]
    sizes.append(Text(f"version {document.version}", f"第 {document.version} 版") if document.version > 1 else None)
    return joined([joined(filter(None, sizes), ", ", "，"), *document.warnings], ". ", "。")


def as_data(document: Document) -> dict[str, Any]:
    return {
        "kb": document.kb,
        "document": document.name,
        "status": document.shown_status,
        "error": document.error.en if document.error else None,
        "warnings": [warning.en for warning in document.warnings],
        "version": document.version,
        "pages": document.page_count,
        "unread_pages": document.unread_pages,
        "chunks": document.chunk_count,
        "restricted": document.restricted,
        "metadata": document.metadata,
    }


def step_row(step: Step) -> Row:
    counts = joined(filter(None, (_count(unit, step.counts.get(unit, 0)) for unit in _UNITS)), ", ", "，")
    took = f"{step.milliseconds / 1000:.1f} s" if step.milliseconds >= 1000 else f"{step.milliseconds:.0f} ms"
    return Row(
        [
            _STEPS[step.name],
            LABELS[step.status],
            took if step.milliseconds else "",
            joined([*([counts] if counts.en else []), *step.warnings], ". ", "。"),
        ],
        tone="error" if step.status == "failed" else "warning" if step.warnings else "plain",
    )


def step_data(step: Step) -> dict[str, Any]:
    timing = {"step": step.name, "status": step.status, "milliseconds": round(step.milliseconds, 1)}
    return timing | {"counts": step.counts, "warnings": [warning.en for warning in step.warnings]}


def _count(unit: str, number: int) -> Text | None:
    return Text(counted(number, _UNITS[unit].en), f"{number:,} {_UNITS[unit].zh}") if number else None
