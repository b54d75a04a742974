"""A flow as its YAML says it. A faulty node is kept as far as it can be read, so that one check names every fault."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import ValidationError

from sparkx.core import formats, yaml_text
from sparkx.core.errors import InvalidInput, TooLarge
from sparkx.core.names import did_you_mean
from sparkx.core.text import Language, Text, joined, say
from sparkx.workflows.fields import Settings, setting
from sparkx.workflows.kinds import KINDS, Node

Read = TypeVar("Read", bound=Settings)

FORMAT = 1
MOST_NODES, LONGEST_YAML = 200, 400_000
INPUT = "input"

_RESERVED = {INPUT, "loop", "self", "true", "false", "none", "and", "or", "not", "if", "else", "in", "is"}
_NO_NODES = Text(
    "A flow is a mapping with “nodes”, and each node a mapping with “kind”. /flow export handbook-answer shows one.",
    "流程须为含 nodes 的映射，每个节点须为含 kind 的映射。可用 /flow export handbook-answer 查看示例。",
)


@dataclass(frozen=True, slots=True)
class Fault:
    """Without `node`, it is the whole flow's."""

    node: str | None
    code: str
    text: Text

    @property
    def named(self) -> Text:
        return joined([*filter(None, [self.node]), self.text], ": ", "：")

    def as_data(self, language: Language) -> dict[str, Any]:
        return {"node": self.node, "code": self.code, "message": say(self.text, language)}


class Heading(Settings):
    """All but the format and the nodes. The limits are those of one run."""

    title: str = setting("", Text("Title", "标题"), max_length=80)
    description: str = setting("", Text("Description", "简介"), lines=3, max_length=500)
    suggestions: list[str] = setting([], Text("Suggested questions", "推荐问题"), max_length=8)
    max_model_calls: int = setting(50, Text("Most model calls", "模型调用上限"), folded=True, ge=1, le=200)
    max_tool_calls: int = setting(100, Text("Most tool calls", "工具调用上限"), folded=True, ge=1, le=500)
    max_run_tokens: int = setting(200_000, Text("Most tokens", "词元上限"), folded=True, ge=100, le=10_000_000)
    max_searches: int = setting(50, Text("Most searches", "检索次数上限"), folded=True, ge=1, le=200)
    max_seconds: int = setting(600, Text("Most seconds of work", "运行时间上限（秒）"), folded=True, ge=1, le=7200)


@dataclass(frozen=True, eq=False)
class Definition:
    """`faults` are those of single settings. `checking` finds the rest."""

    heading: Heading
    nodes: dict[str, Node]
    faults: tuple[Fault, ...]


def data_of(text: str) -> dict[str, Any]:
    """Raises `InvalidInput` for what could not even be drawn."""
    if len(text) > LONGEST_YAML:
        raise _too_large()
    data = yaml_text.parsed(text)
    if not isinstance(data, dict):
        raise InvalidInput(_NO_NODES)
    formats.require_readable(data.get("format"), FORMAT)
    nodes = data.get("nodes")
    if not isinstance(nodes, dict) or not all(isinstance(each, dict) for each in nodes.values()):
        raise InvalidInput(_NO_NODES)
    if len(nodes) > MOST_NODES:
        raise _too_large()
    return dict(data)


@lru_cache(128)
def read(text: str) -> Definition:
    data, faults = data_of(text), list[Fault]()
    nodes = {name: _node(name, given, faults) for name, given in data.pop("nodes").items()}
    data.pop("format", None)
    return Definition(_lenient(Heading, None, data, faults), nodes, tuple(faults))


def _node(name: str, given: dict[str, Any], faults: list[Fault]) -> Node:
    is_plain = name.isidentifier() and name == unicodedata.normalize("NFKC", name) and len(name) <= 40
    if not is_plain or name.startswith("_") or name.lower() in _RESERVED:
        said = Text(
            "A node's name is a variable: up to 40 letters, digits and _, and not a word such as input or loop.",
            "节点名称即变量名：最多 40 个字母、汉字、数字或下划线，且不能是 input、loop 等保留字。",
        )
        faults.append(Fault(name, "bad_name", said))
    kind = str(given.get("kind") or "")
    ways: dict[str, Any] = {key: _listed(given[key]) for key in ("next", "on_error") if key in given}
    if isinstance(branches := given.get("branches"), dict):
        ways["branches"] = {port: _listed(targets) or [] for port, targets in branches.items()}
    if kind not in KINDS:
        listed = Text(f"Use one of: {', '.join(KINDS)}", f"可用的有：{'、'.join(KINDS)}")
        unknown = Text(f"There is no kind “{kind[:40]}”.", f"没有“{kind[:40]}”这种节点。")
        faults.append(Fault(name, "unknown_kind", joined([unknown, did_you_mean(kind, KINDS, listed)])))
        return _lenient(Node, name, ways | {"kind": kind}, [])
    return _lenient(KINDS[kind], name, given | ways, faults)


def _listed(targets: Any) -> Any:
    return [targets] if isinstance(targets, str) else targets


def _lenient(model: type[Read], node: str | None, given: dict[str, Any], faults: list[Fault]) -> Read:
    given = _without_blanks(given)
    try:
        found = model(**given)
    except ValidationError as error:
        faults += [Fault(node, "bad_setting", _problem(model, dict(each))) for each in error.errors()]
        bad = {each["loc"][0] for each in error.errors()}
        return model(**{name: value for name, value in given.items() if name not in bad})
    faults += [
        Fault(node, "missing_setting", Text(f"Fill in “{name}”.", f"请填写“{name}”。"))
        for name in dict.fromkeys(found.lacking())
    ]
    return found


def _without_blanks(given: Any) -> Any:
    if isinstance(given, dict):
        return {name: _without_blanks(value) for name, value in given.items() if value is not None}
    return [_without_blanks(each) for each in given] if isinstance(given, list) else given


def _problem(model: type[Settings], error: dict[str, Any]) -> Text:
    place = ".".join(map(str, error["loc"]))[:80]
    if error["type"] == "extra_forbidden":
        unknown = Text(f"There is no setting “{place}”.", f"没有“{place}”这项设置。")
        return joined([unknown, did_you_mean(place, model.model_fields, Text("Remove it.", "请删除。"))])
    return Text(f"“{place}” cannot be used: {error['msg']}.", f"“{place}”的值不可用：{error['msg']}。")


def _too_large() -> TooLarge:
    return TooLarge(
        Text(
            f"A flow has at most {MOST_NODES} nodes and {LONGEST_YAML:,} characters. Move a part to a sub-flow.",
            f"流程最多 {MOST_NODES} 个节点、{LONGEST_YAML:,} 个字符。请把一部分移到子流程。",
        )
    )
