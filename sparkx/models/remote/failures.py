"""Why a request to an embedding or rerank server failed, in one line that names the model and the fix."""

import re
from collections.abc import Mapping

from sparkx.core.errors import ModelFailure
from sparkx.core.text import Text, storable
from sparkx.models.endpoint import Endpoint
from sparkx.models.faults import NO_CREDIT, UNPAID, out_of_reach, said_of, seconds_to_wait

# llama.cpp reports an input that is larger than its batch as its own failure, with a 500.
_TOO_LARGE = re.compile("too large to process|exceeds the (available|maximum) context|context length", re.IGNORECASE)
_LONGEST_COOLDOWN_SECONDS = 600

SLOW = Text("did not answer in time. Check the load on its server.", "未能及时响应。请检查其服务器的负载。")
UNREADABLE = Text(
    "sent a reply that cannot be read. Check its base URL, its kind and its dialect.",
    "返回了无法解析的内容。请检查其接口地址、类型和协议格式。",
)
UNUSABLE_ADDRESS = Text(
    "has an address that cannot be used. Check its base URL and the proxy variables.",
    "的地址无法使用。请检查其接口地址和代理环境变量。",
)


class CallFailed(ModelFailure):
    def __init__(
        self, endpoint: Endpoint, what: Text, *, needs_admin: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(said_of(endpoint, what))
        self.needs_admin = needs_admin
        self.retry_after = retry_after


class Refused(CallFailed):
    """The server works, but will not take this input. Less of it may pass."""


class Busy(CallFailed):
    """SparkX itself held the call back, so it says nothing about the server."""


class Mismatched(CallFailed):
    """The server does not have this path, or does not answer in this dialect."""


def unreachable(endpoint: Endpoint) -> CallFailed:
    return CallFailed(endpoint, out_of_reach(endpoint))


def of_response(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: str) -> CallFailed:
    if status == 402 or UNPAID.search(body):
        return CallFailed(endpoint, NO_CREDIT, needs_admin=True)
    if status in (401, 403):
        wrong_key = Text("refused the API key. Give it a valid one.", "拒绝了 API 密钥。请提供有效的密钥。")
        return CallFailed(endpoint, wrong_key, needs_admin=True)
    if status == 429:
        busy = Text("is getting too many requests. Wait a moment.", "收到的请求过多。请稍等片刻。")
        wait = seconds_to_wait(headers.get("retry-after", ""), _LONGEST_COOLDOWN_SECONDS)
        return CallFailed(endpoint, busy, retry_after=wait)
    if 300 <= status < 400 or status in (404, 405):
        missing = Text(
            f"was not found at {endpoint.host}. Check the model id {endpoint.model} and the base URL.",
            f"在 {endpoint.host} 上不存在。请检查模型 ID {endpoint.model} 和接口地址。",
        )
        return Mismatched(endpoint, missing)
    said = body.replace(endpoint.key, "***") if endpoint.key else body
    detail = f"HTTP {status} {' '.join(storable(said[:2000]).split())[:160]}".strip()
    if status in (400, 413, 422) or _TOO_LARGE.search(body):
        refused = Text(
            f"refused the request ({detail}). Check the model id and its limits.",
            f"拒绝了请求（{detail}）。请检查模型 ID 及其限制。",
        )
        return Refused(endpoint, refused)
    broken = Text(f"failed on its server ({detail}). Check that server.", f"的服务器出错（{detail}）。请检查该服务器。")
    return CallFailed(endpoint, broken)
