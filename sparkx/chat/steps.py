"""Tool calls in the chat: a folded step for each, a card for each that waits, and the files that they wrote."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import get_args
from uuid import UUID

from sparkx.agents.markup import as_block
from sparkx.chat.cards import Props
from sparkx.core.events import CALL_LABELS, ToolStep
from sparkx.core.text import Language, Text, say
from sparkx.core.tracing import duration
from sparkx.runs.plans import PLAN
from sparkx.tools.workspace import serving
from sparkx.workflows.research.files import Format

_MOST_FILES = 20
_WITHHELD = Text("Its sources were deleted, or are no longer shared with you.", "其来源已被删除，或不再与您共享。")
_SOURCE_TAG = re.compile(r"</?source>\n?")
_UNUSUAL = re.compile(r"[^\n\t -~]")


def title(step: ToolStep, language: Language) -> str:
    took = duration(step.milliseconds) if step.status == "done" and step.milliseconds is not None else None
    name = say(Text("Research plan", "研究计划"), language) if step.tool == PLAN else step.tool
    return f"{name} · {took or say(CALL_LABELS[step.status], language)}"


def details(step: ToolStep, language: Language) -> str:
    """As Markdown."""
    label = Text("Arguments, as you edited them", "参数（已由您修改）") if step.is_edited else Text("Arguments", "参数")
    parts = [say(label, language), as_block(json.dumps(step.arguments, ensure_ascii=False, indent=2))]
    if step.result is None:
        parts.append(say(_WITHHELD, language))
    elif step.status in ("done", "failed"):
        parts += [say(Text("Result", "结果"), language), as_block(_SOURCE_TAG.sub("", step.result).strip())]
    return "\n\n".join(parts)


def approvals(steps: Sequence[ToolStep]) -> list[Props]:
    return [
        {
            "id": str(step.id),
            "tool": _visible(step.tool),
            "status": step.status,
            "fields": [_field(name, value) for name, value in step.arguments.items()],
            "plan": dict(step.arguments) if step.tool == PLAN else None,
        }
        for step in steps
        if step.status in ("waiting", "needs_checking")
    ]


def files(steps: Sequence[ToolStep], project_id: int | None) -> list[Props]:
    """Each address ends in its call's id, so that a chart which is drawn again is fetched again."""
    if project_id is None:
        return []
    latest = {path: step.id for step in steps for path in step.files}
    return [
        {
            "name": path,
            "url": f"{serving.address(project_id, path)}?call={call_id}",
            "isPicture": bool(serving.picture_type(path)),
        }
        for path, call_id in list(latest.items())[-_MOST_FILES:]
    ]


def reports(steps: Sequence[ToolStep], run_id: UUID | None) -> list[Props]:
    if not (run_id and any((step.tool, step.status) == (PLAN, "done") for step in steps)):
        return []
    address = f"/chat/runs/{run_id}/report?format="
    return [{"name": f"report.{each}", "url": address + each, "isPicture": False} for each in get_args(Format)]


def _field(name: str, value: object) -> Props:
    """Values travel as text, since a browser would round a long number."""
    written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return {
        "name": name,
        "label": _visible(name),
        "value": written,
        "shown": _visible(written),
        "isText": isinstance(value, str),
    }


def _visible(text: str) -> str:
    """A character that draws nothing, or reorders its neighbours, could hide what is being approved."""

    def spelled(match: re.Match[str]) -> str:
        is_hidden = (
            unicodedata.category(match[0]) in ("Cc", "Cf", "Zl", "Zp", "Co") or "\U000e0100" <= match[0] <= "\U000e01ef"
        )
        return f"⟨U+{ord(match[0]):04X}⟩" if is_hidden else match[0]

    return _UNUSUAL.sub(spelled, text)
