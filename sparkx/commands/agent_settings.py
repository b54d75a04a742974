"""An agent's settings as people see them. The kind, choices, bounds and default of each come from `AgentSettings`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from sparkx.agents.chosen_knowledge import LISTS
from sparkx.agents.settings import ABILITIES, AgentSettings
from sparkx.commands.agent_labels import OFF, SETTINGS
from sparkx.commands.call import Door
from sparkx.commands.common import clears
from sparkx.commands.events import Choice, Field, FieldKind, Row, Words
from sparkx.commands.parameters import Ask, Parameter, text_option
from sparkx.core.errors import InvalidInput
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined, say

_SWITCH = {"true": Text("On", "开启"), "false": OFF}


def options() -> list[Parameter]:
    return [
        text_option(
            name,
            Ask(
                each.label,
                each.hint,
                in_form=False,
                clears=True,
                long=each.is_long and name not in (*LISTS, *ABILITIES),
            ),
        )
        for name, each in SETTINGS.items()
    ]


def changes_from(typed: Mapping[str, str], chat_models: Sequence[str]) -> dict[str, Any]:
    """None unsets a setting."""
    return {name: _change(name, text, chat_models) for name, text in typed.items()}


def shown(name: str, value: Any) -> Words:
    setting = SETTINGS[name]
    if isinstance(value, list | tuple):
        value = " · ".join(value)
    if value in (None, ""):
        return setting.unset
    return _SWITCH[spelled(value)] if isinstance(value, bool) else setting.values.get(value, spelled(value))


def spelled(value: Any) -> str:
    """As it is typed."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return "\n".join(map(str, value))
    return f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)


def described(values: Mapping[str, Any]) -> Text:
    """In English as they are typed, and in Chinese as the form names them."""
    each = (
        Text(f"{name}={spelled(value)}", f"“{SETTINGS[name].label.zh}：{say(shown(name, value), 'zh')}”")
        for name, value in values.items()
        if name in SETTINGS
    )
    return joined(each, " ", "、")


def row(name: str, value: Words, door: Door) -> Row:
    """With the name to type in `/agent set`, which a Chinese chat leaves to its form."""
    label = joined([SETTINGS[name].label, f"({name})"], " ", " ")
    return Row([Text(label.en, SETTINGS[name].label.zh) if door == "chat" else label, value])


def fields(own: Mapping[str, Any], fallback: Mapping[str, Any], chat_models: Sequence[str]) -> list[Field]:
    """What is not the agent's own is left empty, so that saving the form does not pin it."""
    return [_field(name, own.get(name), fallback, chat_models) for name in SETTINGS]


def _field(name: str, value: Any, fallback: Mapping[str, Any], chat_models: Sequence[str]) -> Field:
    setting, declared = SETTINGS[name], AgentSettings.model_fields[name]
    otherwise = fallback.get(name, declared.default)
    source = Text("(inherited)", "（继承）") if name in fallback else Text("(default)", "（默认）")
    offered = chat_models if setting.is_chat_model else _allowed(name)
    choices = [Choice("", joined([shown(name, otherwise), source]))] if offered or setting.is_chat_model else []
    choices += [Choice(each, _SWITCH[each] if declared.annotation is bool else shown(name, each)) for each in offered]
    is_number = bool({int, float} & {declared.annotation, *get_args(declared.annotation)})
    kind: FieldKind = "choice" if choices else "lines" if setting.is_long else "number" if is_number else "text"
    return Field(
        name,
        setting.label,
        kind,
        value=spelled(value),
        choices=choices,
        hint=joined([setting.hint, *_bounds(name)], ". ", "。"),
        folded=setting.advanced and value is None,
        placeholder=spelled(otherwise),
    )


def _allowed(name: str) -> Sequence[str]:
    annotation = AgentSettings.model_fields[name].annotation
    return list(_SWITCH) if annotation is bool else get_args(annotation) if get_origin(annotation) is Literal else ()


def _bounds(name: str) -> list[Text]:
    limits = AgentSettings.model_fields[name].metadata
    ends = [getattr(limit, end) for end in ("ge", "le") for limit in limits if hasattr(limit, end)]
    return [joined(map(spelled, ends), " to ", " 到 ")] if len(ends) == 2 else []


def _change(name: str, text: str, chat_models: Sequence[str]) -> str | list[str] | None:
    is_chat_model = SETTINGS[name].is_chat_model
    if is_chat_model and text in chat_models:
        return text
    if text.lower() in _allowed(name):
        return text.lower()
    if clears(text):
        return None
    if name in (*LISTS, *ABILITIES):
        raise InvalidInput(Text(f"Only /agent set changes {name}.", f"{name} 只能用 /agent set 更改。"))
    if name == "suggestions":
        return [each.strip() for each in re.split(r"\n" if "\n" in text else "[|｜]", text) if each.strip()]
    if is_chat_model:
        unknown = Text(f"There is no chat model named “{text}”.", f"没有名为“{text}”的对话模型。")
        see = Text(
            "/model lists the models, and none clears the setting.", "可用 /model 查看模型，或用 none 清除此设置。"
        )
        raise InvalidInput(joined([unknown, did_you_mean(text, chat_models, see)]))
    return text.lower() if _allowed(name) else text.replace("\r\n", "\n")
