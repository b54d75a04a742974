"""The numbers and switches that an admin can set on a model, and how typed values are read."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, joined
from sparkx.models.profiles import PROFILES
from sparkx.models.remote.rerank_api import DIALECTS

Kind = Literal["chat", "embedding", "rerank", "vision"]
Value = int | float | bool | str

KINDS: dict[str, Text] = {
    "chat": Text("Chat", "对话"),
    "embedding": Text("Embedding", "向量"),
    "rerank": Text("Rerank", "重排"),
    "vision": Text("Vision", "视觉"),
}
TALKING = ("chat", "vision")

_NUMBER = re.compile(r"(?:\d{1,12}|\d{1,3}(?:,\d{3}){1,3})(?:\.\d{1,12})?|\.\d{1,12}")
_SWITCH = {"on": True, "true": True, "yes": True, "off": False, "false": False, "no": False}


@dataclass(frozen=True)
class Option:
    """`kinds` are those of the models that have it. A number lies between `least` and `most`."""

    label: Text
    type: type[Value]
    least: float = 1
    most: float = 1_000_000
    kinds: Collection[str] = get_args(Kind)
    hint: Text | str = ""
    allowed: Collection[str] = ()


_PER_MILLION = Text("For a million tokens", "每百万词元")
_TOKENS = Text("In tokens", "单位：词元")
_SECONDS = Text("In seconds", "单位：秒")

OPTIONS = {
    "priority": Option(Text("Priority", "优先级"), int, hint=Text("1 is tried first", "1 最先使用")),
    "context_tokens": Option(Text("Context size", "上下文长度"), int, 1024, 100_000_000, TALKING, _TOKENS),
    "input_price": Option(Text("Input price", "输入价格"), float, 0, hint=_PER_MILLION),
    "output_price": Option(Text("Output price", "输出价格"), float, 0, kinds=TALKING, hint=_PER_MILLION),
    "profile": Option(Text("Provider profile", "服务商类型"), str, allowed=PROFILES),
    "dialect": Option(Text("Dialect", "协议格式"), str, kinds=["rerank"], allowed=DIALECTS),
    "dimensions": Option(Text("Dimensions", "向量维度"), int, most=16_000, kinds=["embedding"]),
    "batch_size": Option(Text("Texts in a request", "每次请求的文本数"), int, most=2048, kinds=["embedding"]),
    "max_input_tokens": Option(Text("Longest text", "单条文本上限"), int, 16, kinds=["embedding"], hint=_TOKENS),
    "max_output_tokens": Option(Text("Longest reply", "回答长度上限"), int, kinds=TALKING, hint=_TOKENS),
    "first_token_seconds": Option(
        Text("Wait for the first response", "首次响应等待时间"), float, 0.1, 3600, hint=_SECONDS
    ),
    "timeout_seconds": Option(Text("Timeout", "超时时间"), float, 0.1, 3600, hint=_SECONDS),
    "failures_to_open": Option(Text("Failures that open the breaker", "触发熔断的失败次数"), int, most=1000),
    "open_seconds": Option(Text("Pause after it opens", "熔断时长"), float, 0.1, 86_400, hint=_SECONDS),
    "concurrency": Option(Text("Calls at once", "并发调用数"), int, most=10_000),
    "queue": Option(Text("Calls that may wait", "排队上限"), int, 0, 100_000),
    "hedge": Option(Text("Also start the next model when slow", "响应慢时同时启动下一个模型"), bool, kinds=TALKING),
    "starts_thinking": Option(
        Text("Replies start inside reasoning", "回答以无起始标签的思考开头"), bool, kinds=TALKING
    ),
}


def read_option(name: str, typed: str, kind: str) -> Value:
    option, text = OPTIONS[name], typed.strip().lower()
    if kind not in option.kinds:
        raise InvalidInput(
            Text(
                f"{name} does not apply to {kind} models. Leave it out.",
                f"{name} 不适用于{KINDS[kind].zh}模型，请去掉。",
            )
        )
    if option.type is bool and text in _SWITCH:
        return _SWITCH[text]
    if text in option.allowed:
        return text
    if option.type in (int, float) and _NUMBER.fullmatch(text):
        number = float(text.replace(",", ""))
        if option.least <= number <= option.most and (option.type is float or number.is_integer()):
            return option.type(number)
    wanted = _wanted(option)
    raise InvalidInput(
        Text(f"{name} must be {wanted.en}, not “{typed}”.", f"{name} 应为{wanted.zh}，而不是“{typed}”。")
    )


def spelled(value: Value | None) -> str:
    """As `read_option` reads it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:.12f}".rstrip("0").rstrip(".")
    return "" if value is None else str(value)


def _wanted(option: Option) -> Text:
    if option.type is bool or option.allowed:
        choices = joined(option.allowed or ("on", "off"), " or ", " 或 ")
        return Text(choices.en, f" {choices.zh}")
    number = Text("a whole number", "整数") if option.type is int else Text("a number", "数字")
    return Text(
        f"{number.en} from {option.least:,} to {option.most:,}",
        f" {option.least:,} 到 {option.most:,} 之间的{number.zh}",
    )
