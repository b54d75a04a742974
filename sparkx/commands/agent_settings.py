"""An agent's settings as people see them. The kind, choices, bounds and default of each come from `AgentSettings`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args, get_origin

from sparkx.agents.settings import AgentSettings
from sparkx.commands.common import clears
from sparkx.commands.events import Choice, Field, FieldKind, Row, Words
from sparkx.commands.parameters import Ask, Parameter, text_option
from sparkx.core.errors import InvalidInput
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined

_OFF = Text("Off", "关闭")
_AUTOMATIC = Text("Automatic", "自动")
_SWITCH = {"true": Text("On", "开启"), "false": _OFF}


@dataclass(frozen=True)
class Setting:
    """`values` names the choices, and `unset` an empty value. An `advanced` one is folded away."""

    label: Text
    hint: Words = ""
    advanced: bool = False
    values: Mapping[str, Text] = field(default_factory=dict)
    unset: Words = "—"
    is_chat_model: bool = False


# In the order shown. A new field of `AgentSettings` needs an entry here and nothing else.
SETTINGS = {
    "model": Setting(
        Text("Main model", "主模型"),
        Text("Writes the answers", "用于生成回答"),
        unset=Text("First by priority", "按优先级选择"),
        is_chat_model=True,
    ),
    "small_model": Setting(
        Text("Small model", "小模型"),
        Text("For short jobs, such as rewriting a question", "用于改写问题等简短任务"),
        unset=Text("The main model", "同主模型"),
        is_chat_model=True,
    ),
    "top_k": Setting(Text("Passages", "片段数量"), Text("How many an answer may draw on", "每个回答最多参考的片段数")),
    "mode": Setting(
        Text("Search mode", "检索方式"),
        Text("Hybrid searches by meaning and by words", "混合检索同时按语义和关键词查找"),
        values={
            "hybrid": Text("Hybrid", "混合"),
            "vector": Text("Vector", "向量"),
            "keyword": Text("Keyword", "关键词"),
        },
    ),
    "rerank": Setting(
        Text("Rerank", "重排"),
        Text(
            "Needs a rerank model. Automatic skips it when one hit clearly leads or the machine is busy",
            "需要重排模型。选“自动”时，首条结果明显领先或机器繁忙则跳过",
        ),
        values={"off": _OFF, "auto": _AUTOMATIC, "always": Text("Always", "始终")},
    ),
    "evidence": Setting(
        Text("Evidence check", "证据检查"),
        Text(
            "Stops a question with too little evidence. Automatic is lenient with a chat model, else strict",
            "证据不足时不作答。选“自动”时，有对话模型则宽松，否则严格",
        ),
        values={"auto": _AUTOMATIC, "strict": Text("Strict", "严格"), "lenient": Text("Lenient", "宽松"), "off": _OFF},
    ),
    "fallback": Setting(
        Text("When nothing is found", "没有找到时"),
        Text("What follows when the evidence is too little", "证据不足时如何回复"),
        values={
            "say": Text("Say so, with the nearest documents", "如实说明，并列出最接近的文档"),
            "text": Text("Send the fixed reply", "发送固定回复"),
            "model": Text("Let the model answer alone", "由模型自行回答"),
        },
    ),
    "fallback_text": Setting(
        Text("Fixed reply", "固定回复"),
        Text("Sent if chosen for when nothing is found", "没有找到且选择固定回复时发送"),
    ),
    "history_turns": Setting(
        Text("Turns remembered", "记忆轮数"),
        Text("Earlier exchanges that the model sees", "模型能看到的历史问答轮数"),
        advanced=True,
    ),
    "depth": Setting(
        Text("Candidates", "候选数量"), Text("How many each channel brings", "每个通道召回的片段数"), advanced=True
    ),
    "fusion": Setting(
        Text("Fusion", "融合方式"),
        Text("How the channels' lists become one", "如何合并各通道的结果"),
        advanced=True,
        values={"score": Text("By score", "按得分"), "rrf": Text("By rank (RRF)", "按排名（RRF）")},
    ),
    "vector_weight": Setting(
        Text("Weight of meaning", "语义权重"),
        Text("Keywords get the rest", "其余为关键词的权重"),
        advanced=True,
    ),
    "rrf_k": Setting(
        Text("RRF constant", "RRF 常数"),
        Text("The smaller, the more the first ranks count", "越小则靠前的排名越重要"),
        advanced=True,
    ),
    "vector_threshold": Setting(
        Text("Vector threshold", "向量阈值"), Text("The least cosine", "余弦相似度的下限"), advanced=True
    ),
    "keyword_threshold": Setting(
        Text("Keyword threshold", "关键词阈值"),
        Text("The least share of the question's words", "至少包含问题中多大比例的词"),
        advanced=True,
    ),
    "rerank_depth": Setting(
        Text("Passages reranked", "重排数量"), Text("More take longer", "越多越耗时"), advanced=True
    ),
    "rerank_threshold": Setting(
        Text("Rerank threshold", "重排阈值"),
        Text("The least score from the rerank model", "重排模型得分的下限"),
        advanced=True,
    ),
    "diversity": Setting(
        Text("Diversity", "多样性"),
        Text("How far passages that repeat others move down (MMR)", "内容重复的片段后移的程度（MMR）"),
        advanced=True,
    ),
    "channel_seconds": Setting(
        Text("Channel timeout", "通道超时"),
        Text("Seconds before a search goes on without a channel", "等待单个通道的最长秒数"),
        advanced=True,
    ),
}


def options() -> list[Parameter]:
    return [
        text_option(name, Ask(each.label, each.hint, in_form=False, clears=True)) for name, each in SETTINGS.items()
    ]


def changes_from(typed: Mapping[str, str], chat_models: Sequence[str]) -> dict[str, str | None]:
    """None stands for the default."""
    return {name: _change(name, text, chat_models) for name, text in typed.items()}


def shown(name: str, value: Any) -> Words:
    setting = SETTINGS[name]
    return setting.unset if value in (None, "") else {**_SWITCH, **setting.values}.get(spelled(value), spelled(value))


def spelled(value: Any) -> str:
    """As it is typed."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)


def row(name: str, value: Words) -> Row:
    """With the name to type in `/agent set`."""
    return Row([joined([SETTINGS[name].label, f"({name})"], " ", " "), value])


def is_default(agent: AgentSettings, name: str) -> bool:
    return bool(getattr(agent, name) == AgentSettings.model_fields[name].default)


def fields(agent: AgentSettings, chat_models: Sequence[str]) -> list[Field]:
    """A default is left empty, so that saving the form does not pin it."""
    return [_field(agent, name, chat_models) for name in SETTINGS]


def _field(agent: AgentSettings, name: str, chat_models: Sequence[str]) -> Field:
    setting, declared = SETTINGS[name], AgentSettings.model_fields[name]
    default = shown(name, declared.default)
    if setting.is_chat_model:
        choices = [Choice("", default), *(Choice(each, each) for each in chat_models)]
    else:
        others = [Choice(each, shown(name, each)) for each in _allowed(name) if each != spelled(declared.default)]
        choices = [Choice("", joined([default, Text("(default)", "（默认）")])), *others] if others else []
    kind: FieldKind = "choice" if choices else "number" if declared.annotation in (int, float) else "text"
    return Field(
        name,
        setting.label,
        kind,
        value="" if is_default(agent, name) else spelled(getattr(agent, name)),
        choices=choices,
        hint=joined([setting.hint, *_bounds(name)], ". ", "。"),
        folded=setting.advanced,
        placeholder=spelled(declared.default),
    )


def _allowed(name: str) -> Sequence[str]:
    annotation = AgentSettings.model_fields[name].annotation
    return list(_SWITCH) if annotation is bool else get_args(annotation) if get_origin(annotation) is Literal else ()


def _bounds(name: str) -> list[Text]:
    limits = AgentSettings.model_fields[name].metadata
    ends = [getattr(limit, end) for end in ("ge", "le") for limit in limits if hasattr(limit, end)]
    return [joined(map(spelled, ends), " to ", " 到 ")] if len(ends) == 2 else []


def _change(name: str, text: str, chat_models: Sequence[str]) -> str | None:
    is_chat_model = SETTINGS[name].is_chat_model
    if is_chat_model and text in chat_models:
        return text
    if clears(text):
        return None
    if is_chat_model:
        unknown = Text(f"There is no chat model named “{text}”.", f"没有名为“{text}”的对话模型。")
        see = Text(
            "/model lists the models, and none clears the setting.", "可用 /model 查看模型，或用 none 清除此设置。"
        )
        raise InvalidInput(joined([unknown, did_you_mean(text, chat_models, see)]))
    return text.lower() if _allowed(name) else text
