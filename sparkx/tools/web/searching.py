"""One search, through SearXNG's or Tavily's HTTP API."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.core.text import Text, storable
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets
from sparkx.tools.web import providers
from sparkx.tools.web.providers import Kind, Provider

USUAL_RESULTS = 5
MOST_RESULTS = 20
SEARCH_SECONDS = 25

_LONGEST_QUERY = 400
_LONGEST_TITLE = 200
_LONGEST_SNIPPET = 500
_LARGEST_REPLY = 5 * 1024 * 1024
_ADDRESS = re.compile(r"https?://\S{1,2000}", re.I)
# SearXNG takes such words as a choice of engine, language or timeout, or as a redirect to another site.
_SEARXNG_SYNTAX = re.compile(r"(?<!\S)[!:<]\S*")
_REFUSALS: dict[tuple[Kind, int], Text] = {
    ("searxng", 403): Text(
        "SearXNG refuses to answer in JSON (HTTP 403). Add json to search.formats in its settings.yml.",
        "SearXNG 拒绝返回 JSON（HTTP 403）。请在其 settings.yml 的 search.formats 中加入 json。",
    ),
    ("searxng", 429): Text(
        "SearXNG's limiter blocked the search (HTTP 429). Switch it off, or add SparkX's address to its pass_ip list.",
        "SearXNG 的限流器拦截了搜索（HTTP 429）。请关闭限流器，或将 SparkX 的地址加入其 pass_ip 列表。",
    ),
    ("tavily", 401): Text(
        "Tavily does not accept the key (HTTP 401). An admin can enter another with /web set.",
        "Tavily 不接受该密钥（HTTP 401）。管理员可用 /web set 重新输入。",
    ),
    ("tavily", 429): Text(
        "Tavily is getting too many searches (HTTP 429). Try again in a minute.",
        "向 Tavily 发送的搜索过于频繁（HTTP 429），请一分钟后重试。",
    ),
    ("tavily", 432): Text(
        "The limit of the Tavily key or plan is used up (HTTP 432). Raise it in Tavily's dashboard.",
        "Tavily 密钥或套餐的额度已用完（HTTP 432）。请在 Tavily 控制台中提高额度。",
    ),
    ("tavily", 433): Text(
        "Tavily's pay-as-you-go limit is used up (HTTP 433). Raise it in Tavily's dashboard.",
        "Tavily 的按量付费上限已用完（HTTP 433）。请在 Tavily 控制台中提高上限。",
    ),
}


@dataclass(frozen=True)
class WebResult:
    title: str
    url: str
    snippet: str


@dataclass(frozen=True)
class Findings:
    """Best first. `failed_engines` are those of SearXNG that did not answer, each with its reason."""

    results: Sequence[WebResult]
    failed_engines: Sequence[str] = ()


async def search_web(db: Database, secrets: Secrets, query: str, count: int = USUAL_RESULTS) -> Findings:
    """Through the provider that is set up at this moment. An outage raises `Unavailable`; it is never "no results"."""
    provider = await providers.current(db)
    if provider is None:
        raise Unavailable(providers.NOT_SET_UP)
    return await search_through(provider, secrets, query, count)


async def search_through(provider: Provider, secrets: Secrets, query: str, count: int = USUAL_RESULTS) -> Findings:
    query, count = _checked(query), max(1, min(count, MOST_RESULTS))
    if provider.kind == "tavily":
        key = secrets.decrypt(provider.encrypted_key or "")
        body = {"query": query, "max_results": count, "search_depth": "basic"}
        reply = await _post(provider, json=body, headers={"Authorization": f"Bearer {key}"})
    else:
        reply = await _post(provider, data={"q": _SEARXNG_SYNTAX.sub(r'"\g<0>"', query), "format": "json"})
    results: dict[str, WebResult] = {}
    for result in filter(None, map(_result, reply["results"])):
        results.setdefault(result.url, result)
    failed = _failed_engines(reply)
    if failed and not results:
        raise Unavailable(
            Text(
                f"SearXNG found nothing while these engines were failing: {', '.join(failed)}. Try again later.",
                f"SearXNG 没有返回结果，且以下引擎出现故障：{'、'.join(failed)}。请稍后重试。",
            )
        )
    return Findings(list(results.values())[:count], failed)


def _checked(query: str) -> str:
    query = " ".join(storable(query).split())
    if not 0 < len(query) <= _LONGEST_QUERY:
        raise InvalidInput(
            Text(f"Give a query of 1 to {_LONGEST_QUERY} characters.", f"请输入 1 到 {_LONGEST_QUERY} 个字符的搜索词。")
        )
    return query


async def _post(provider: Provider, **request: Any) -> dict[str, Any]:
    """Redirects are not followed, so the query and the key go only where the admin said."""
    client = await asyncio.to_thread(httpx.AsyncClient, timeout=None)  # It reads the certificates.
    try:
        async with (
            client,
            asyncio.timeout(SEARCH_SECONDS),
            client.stream("POST", f"{provider.url}/search", **request) as response,
        ):
            if response.status_code != 200:
                raise Unavailable(_refusal(provider, response.status_code))
            return await _reply(provider, response)
    except (TimeoutError, httpx.HTTPError):
        raise Unavailable(
            Text(
                f"{provider.name} did not answer. Try again later, or have an admin check its address with /web.",
                f"{provider.name} 没有响应。请稍后重试，或请管理员用 /web 检查其地址。",
            )
        ) from None


async def _reply(provider: Provider, response: httpx.Response) -> dict[str, Any]:
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > _LARGEST_REPLY:
            break
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        reply = None
    if isinstance(reply, dict) and isinstance(reply.get("results"), list):
        return reply
    raise Unavailable(
        Text(
            f"What answered is not {provider.name}'s search API. An admin can correct the address with /web set.",
            f"返回的内容并非来自 {provider.name} 的搜索接口。管理员可用 /web set 更正地址。",
        )
    )


def _refusal(provider: Provider, status: int) -> Text:
    fix = (
        Text("Try again later.", "请稍后重试。")
        if status >= 500
        else Text("An admin can check its address with /web.", "管理员可用 /web 检查其地址。")
    )
    other = Text(f"{provider.name} answered HTTP {status}. {fix.en}", f"{provider.name} 返回 HTTP {status}。{fix.zh}")
    return _REFUSALS.get((provider.kind, status), other)


def _result(entry: object) -> WebResult | None:
    if not isinstance(entry, dict) or not _ADDRESS.fullmatch(url := storable(str(entry.get("url")))):
        return None
    title = _line(entry.get("title"), _LONGEST_TITLE)
    return WebResult(title or url, url, _line(entry.get("content"), _LONGEST_SNIPPET))


def _failed_engines(reply: dict[str, Any]) -> list[str]:
    listed = reply.get("unresponsive_engines")
    pairs = [pair for pair in listed if isinstance(pair, list) and pair] if isinstance(listed, list) else []
    return [_line(f"{pair[0]} ({pair[-1]})", _LONGEST_TITLE) for pair in pairs[:MOST_RESULTS]]


def _line(value: object, longest: int) -> str:
    line = " ".join(storable(str(value or "")).split())
    return line if len(line) <= longest else line[:longest] + "…"
