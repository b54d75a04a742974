"""A widget's settings as people type and read them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, get_args

from sparkx.access import widgets
from sparkx.access.widgets import Theme, WidgetSettings
from sparkx.commands.events import Choice, Field, FieldKind, Row, Table, Words
from sparkx.commands.parameters import Ask, Parameter, text_option
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

_MOST_ORIGINS = 30
_LONGEST_TITLE = 80
_THEMES = {"light": Text("Light", "浅色"), "dark": Text("Dark", "深色"), "auto": Text("As the device", "跟随设备")}
_SWITCH = {"on": Text("Allowed", "允许"), "off": Text("Not allowed", "不允许")}
_LIMITS = {
    "visitor_per_minute": Text("Questions a minute, each visitor", "每位访客每分钟提问数"),
    "per_minute": Text("Questions a minute, in all", "每分钟提问总数"),
    "visitor_daily_tokens": Text("Tokens a day, each visitor", "每位访客每日词元数"),
    "daily_tokens": Text("Tokens a day, in all", "每日词元总数"),
    "new_visitors_per_address": Text("New visitors an hour, each IP address", "每个 IP 每小时新访客数"),
    "new_visitors": Text("New visitors an hour, in all", "每小时新访客总数"),
}
_ORIGINS_HINT = Text("Such as https://www.example.com, with commas between", "例如 https://www.example.com，用逗号分隔")
_TITLE_HINT = Text("The agent's, if left empty", "留空则使用智能体的标题")
ASKS = {
    "origins": Ask(Text("Sites", "网站"), _ORIGINS_HINT),
    "title": Ask(Text("Title", "标题"), _TITLE_HINT, clears=True),
    "color": Ask(Text("Colour", "颜色"), Text("Such as #0a7d55", "例如 #0a7d55")),
    "theme": Ask(Text("Theme", "主题"), labels=_THEMES),
    "anonymous": Ask(Text("Anonymous visitors", "匿名访客"), labels=_SWITCH),
} | {name: Ask(label) for name, label in _LIMITS.items()}


def _option(name: str, ask: Ask) -> Parameter:
    option = text_option(name, replace(ask, in_form=False))
    allowed = {"theme": get_args(Theme), "anonymous": tuple(_SWITCH)}.get(name, ())
    return replace(option, kind=int if name in _LIMITS else str, allowed=allowed)


OPTIONS = [_option(name, ask) for name, ask in ASKS.items()]


def origins_in(typed: Sequence[str]) -> tuple[str, ...]:
    addresses = [each for text in typed for each in re.split(r"[\s,，、]+", text) if each]
    origins = tuple(dict.fromkeys(map(widgets.checked_origin, addresses)))
    if not 0 < len(origins) <= _MOST_ORIGINS:
        raise InvalidInput(
            Text(f"A widget needs 1 to {_MOST_ORIGINS} sites.", f"挂件须有 1 到 {_MOST_ORIGINS} 个网站。")
        )
    return origins


def parsed(typed: Mapping[str, Any]) -> dict[str, Any]:
    readers: dict[str, Callable[[Any], Any]] = {
        "origins": lambda text: origins_in([text]),
        "title": _title,
        "color": _color,
        "anonymous": lambda text: text == "on",
    }
    return {name: readers[name](value) if name in readers else value for name, value in typed.items()}


def fields(settings: WidgetSettings) -> list[Field]:
    return [_field(name, ASKS[name], value) for name, value in _as_typed(settings).items()]


def table(settings: WidgetSettings) -> Table:
    def shown(name: str, text: str) -> Words:
        return f"{int(text):,}" if name in _LIMITS else ASKS[name].labels.get(text, text or "–")

    rows = [Row([ASKS[name].label, shown(name, text)]) for name, text in _as_typed(settings).items()]
    return Table([], rows[1:], Text("Look and limits", "外观与限额"), folded=True)


def _as_typed(settings: WidgetSettings) -> dict[str, str]:
    special = {"origins": ", ".join(settings.origins), "anonymous": "on" if settings.anonymous else "off"}
    values = asdict(settings) | special
    return {name: str(values[name]) for name in ASKS}


def _field(name: str, ask: Ask, value: str) -> Field:
    choices = [Choice(each, label) for each, label in ask.labels.items()]
    kind: FieldKind = "choice" if choices else "number" if name in _LIMITS else "text"
    return Field(name, ask.label, kind, not ask.clears, value, choices, ask.hint, folded=name in _LIMITS)


def _title(text: str) -> str:
    if len(text) > _LONGEST_TITLE:
        raise InvalidInput(
            Text(f"A title has up to {_LONGEST_TITLE} characters.", f"标题最多 {_LONGEST_TITLE} 个字符。")
        )
    return " ".join(text.split())


def _color(text: str) -> str:
    if not (digits := re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", text.strip().lower())):
        raise InvalidInput(Text("Write the colour in hex, such as #0a7d55.", "颜色请用十六进制表示，例如 #0a7d55。"))
    return "#" + (digits[1] if len(digits[1]) == 6 else "".join(digit * 2 for digit in digits[1]))
