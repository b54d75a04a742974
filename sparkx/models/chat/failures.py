"""Class what went wrong with a call to a chat model, and say it in one line that names the model and the fix."""

import re
from enum import Enum, auto

import httpx2
import openai

from sparkx.core.errors import ModelFailure
from sparkx.core.text import Text, storable
from sparkx.models.endpoint import Endpoint
from sparkx.models.faults import NO_CREDIT, UNPAID, out_of_reach, said_of, seconds_to_wait

_LONGEST_RETRY_AFTER = 3600

# The wordings of OpenAI, vLLM and DeepSeek, llama.cpp, and DashScope.
_OVERFLOW = re.compile(
    "context_length_exceeded|maximum context length|exceeds the available context|range of input length", re.IGNORECASE
)
_UNKNOWN_MODEL = re.compile(r"model_not_found|model\b.{0,80}\bnot (found|exist)", re.IGNORECASE)

EMPTY = Text(
    "sent no answer. Try again; if it lasts, check that the base URL is an OpenAI-compatible API, often ending in /v1.",
    "没有返回回答。请重试；若持续如此，请确认接口地址是兼容 OpenAI 的 API（通常以 /v1 结尾）。",
)
BAD_ADDRESS = Text(
    "has an address that cannot be used. Check its base URL, and that any proxy variable names an HTTP proxy.",
    "的地址无法使用。请检查其接口地址，并确认代理环境变量（如有）指向 HTTP 代理。",
)
CUT = Text("stopped in the middle of its answer. Try again.", "的回答中途中断。请重试。")
SILENT = Text(
    "did not answer in time. Try again, or check the load on its server.",
    "未能及时响应。请重试，或检查其服务器的负载。",
)
_GARBLED = Text(
    "sent a reply that cannot be read. Check that the base URL is an OpenAI-compatible API.",
    "返回了无法解析的内容。请确认接口地址是兼容 OpenAI 的 API。",
)
_TOO_LONG = Text(
    "cannot take this much text. Ask a shorter question, or add the model again with a lower --context-tokens.",
    "无法处理这么长的内容。请缩短问题，或用更小的 --context-tokens 重新添加该模型。",
)
_WRONG_KEY = Text(
    "refused the API key. Give it a valid one, with /model set or SPARKX_LLM_API_KEY.",
    "拒绝了 API 密钥。请通过 /model set 或 SPARKX_LLM_API_KEY 提供有效的密钥。",
)
_WRONG_NEW_KEY = Text(
    "refused the API key, and is not saved. Add it with a valid key.", "拒绝了 API 密钥，尚未保存。请用有效的密钥添加。"
)
RATE_LIMITED = Text("is getting too many requests. Wait a moment and try again.", "收到的请求过多。请稍等片刻再试。")
NO_ROOM = Text(
    "used up its output limit before it answered. Raise its max_output_tokens with /model set.",
    "在给出回答前已用完输出上限。请用 /model set 调高 max_output_tokens。",
)
FILTERED = Text(
    "withheld its answer because of a content filter. Reword the question.", "因内容审核未作答。请换一种问法。"
)


class Fault(Enum):
    OUTAGE = auto()
    SILENCE = auto()
    RATE_LIMIT = auto()
    # A bad key, an unpaid bill or a wrong model id: trying again cannot help.
    SETUP = auto()
    OVERFLOW = auto()
    # The model is well, and refuses this request.
    REQUEST = auto()
    # SparkX itself held the call back.
    WITHHELD = auto()


class CallFailure(ModelFailure):
    """`retry_after` is set for a rate limit."""

    def __init__(self, message: Text, fault: Fault = Fault.OUTAGE, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after


def failure(endpoint: Endpoint, what: Text, fault: Fault = Fault.OUTAGE, after: float | None = None) -> CallFailure:
    return CallFailure(said_of(endpoint, what), fault, after)


def explain(endpoint: Endpoint, error: Exception, *, replying: bool) -> CallFailure:
    """`replying` says that part of the reply had come."""
    if isinstance(error.__cause__, httpx2.ConnectTimeout):
        return failure(endpoint, out_of_reach(endpoint), Fault.SILENCE)
    if isinstance(error, TimeoutError | openai.APITimeoutError | httpx2.TimeoutException):
        return failure(endpoint, SILENT, Fault.SILENCE)
    if isinstance(error, openai.APIConnectionError | httpx2.TransportError):
        return failure(endpoint, CUT if replying else out_of_reach(endpoint))
    if isinstance(error, openai.APIError):
        what, fault = _refusal(endpoint, error)
        return failure(endpoint, what, fault, _retry_after(error) if fault is Fault.RATE_LIMIT else None)
    return failure(endpoint, _GARBLED)


def _retry_after(error: openai.APIError) -> float:
    given = error.response.headers.get("retry-after", "") if isinstance(error, openai.APIStatusError) else ""
    return seconds_to_wait(given, _LONGEST_RETRY_AFTER)


def _refusal(endpoint: Endpoint, error: openai.APIError) -> tuple[Text, Fault]:
    status = error.status_code if isinstance(error, openai.APIStatusError) else 200
    said = f"{error.code} {error.message}"
    if status == 413 or _OVERFLOW.search(said):
        return _TOO_LONG, Fault.OVERFLOW
    if status == 402 or UNPAID.search(said):
        return NO_CREDIT, Fault.SETUP
    if status in (401, 403):
        return _WRONG_KEY if endpoint.is_saved else _WRONG_NEW_KEY, Fault.SETUP
    if status == 429:
        return RATE_LIMITED, Fault.RATE_LIMIT
    if 300 <= status < 400 or status in (404, 405) or _UNKNOWN_MODEL.search(said):
        return Text(
            f"was not found at {endpoint.host}. Check the model id {endpoint.model} and the base URL, "
            "which often ends in /v1.",
            f"在 {endpoint.host} 上不存在。请检查模型 ID {endpoint.model} 和接口地址（通常以 /v1 结尾）。",
        ), Fault.SETUP
    detail = ": ".join(filter(None, [f"HTTP {status}", _server_message(endpoint, error)]))
    is_refused = 400 <= status < 500 and status not in (408, 409)
    if is_refused and not endpoint.is_saved:
        return Text(
            f"refused the request ({detail}), and is not saved. Check the model id, the base URL and the key.",
            f"拒绝了请求（{detail}），尚未保存。请检查模型 ID、接口地址和密钥。",
        ), Fault.REQUEST
    if is_refused:
        return Text(
            f"refused the request ({detail}). Reword the question, or check the model with /model test.",
            f"拒绝了请求（{detail}）。请换一种问法，或用 /model test 检查该模型。",
        ), Fault.REQUEST
    return Text(
        f"failed on its server ({detail}). Try again; if it lasts, check that server.",
        f"的服务器出错（{detail}）。请重试；若持续如此，请检查该服务器。",
    ), Fault.OUTAGE


def _server_message(endpoint: Endpoint, error: openai.APIError) -> str:
    message = str(error.body.get("message") or "") if isinstance(error.body, dict) else ""
    if endpoint.key:
        message = message.replace(endpoint.key, "***")
    return " ".join(storable(message).split())[:160]
