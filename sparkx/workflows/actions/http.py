"""The HTTP node. It follows no redirect, and reaches a private address only on the operator's allow-list."""

import asyncio
import json
import ssl
from collections.abc import Iterable
from contextlib import aclosing
from urllib.parse import quote

import httpx

from sparkx.agents.flows import HTTP_CALL
from sparkx.core.errors import TooLarge
from sparkx.core.text import Text, storable
from sparkx.ingest.fetch.guard import Guard
from sparkx.ingest.fetch.urls import parse_url, port_of
from sparkx.ingest.fetch.web import AGENT, certificates, unreachable
from sparkx.runs.calls import ToolCall
from sparkx.workflows import kinds, placing, secrets, templates, values
from sparkx.workflows.actions.calling import Effect, once
from sparkx.workflows.execution import Outcome, Visit

_SECONDS = 60
_BODIES = {
    "json": (placing.json_body, "application/json"),
    "form": (placing.form, "application/x-www-form-urlencoded"),
    "text": (templates.text, "text/plain; charset=utf-8"),
}
_TOO_LONG = Text(
    f"The reply is longer than {values.LONGEST:,} bytes. Ask that system for less.",
    f"响应超过 {values.LONGEST:,} 字节。请缩小请求范围。",
)


async def request(visit: Visit, node: kinds.Http) -> Outcome:
    headers = {name: placing.header(source, visit.variables) for name, source in node.headers.items()}
    written, media_type = _BODIES[node.format]
    body = written(node.body, visit.variables) if node.body.strip() else ""
    asked = {"url": str(parse_url(placing.url(node.url, visit.variables))), "headers": headers, "body": body}

    async def make(call: ToolCall) -> Effect:
        url, runtime = parse_url(call.arguments["url"]), visit.run.runtime
        keys = await secrets.headers_for(runtime.db, runtime.secrets, visit.frame.version.flow_id, url)
        own = {"user-agent": AGENT, "accept": "*/*"} | ({"content-type": media_type} if body else {})
        own |= {} if node.method == "GET" else {"idempotency-key": str(call.id)}
        own |= {name.lower(): value for name, value in call.arguments.get("headers", {}).items()} | keys
        addresses = await Guard(runtime.settings.allowed_hosts).addresses(url.raw_host.decode(), port_of(url))
        try:
            async with asyncio.timeout(node.timeout or _SECONDS):
                status, text = await _exchanged(node.method, url, addresses, own, call.arguments.get("body", ""))
        except TooLarge as error:
            return Effect(str(error), error=error.message, is_uncertain=True)
        except (httpx.HTTPError, ssl.SSLError) as error:
            said = unreachable(url, error).message
            return Effect(said.en, error=said, is_uncertain=not isinstance(error, httpx.ConnectError))
        text = without_keys(text, keys.values())
        refused = Text(f"{url.host} answered HTTP {status}.", f"{url.host} 返回 HTTP {status}。")
        found = {"status": status, "text": text, "json": values.from_json(text)}
        return Effect(f"HTTP {status}\n{text}", found, None if status < 300 else refused, status in (500, 502, 504))

    is_safe = visit.frame.version.is_trusted and not node.approval
    shown, is_idempotent = {name: each for name, each in asked.items() if each}, node.method == "GET" or node.idempotent
    return Outcome(
        await once(visit, HTTP_CALL + node.method, shown, make, is_safe=is_safe, is_idempotent=is_idempotent)
    )


def without_keys(text: str, keys: Iterable[str]) -> str:
    """Some servers repeat the key that they were sent: with or without its "Bearer", and perhaps escaped."""
    for key in (part for whole in keys for part in (whole, whole.split()[-1])):
        in_json = json.dumps(key)[1:-1]
        for written in (key, in_json, in_json.replace("/", "\\/"), quote(key, safe="")):
            text = text.replace(written, "***")
    return text


async def _exchanged(
    method: str, url: httpx.URL, addresses: list[str], headers: dict[str, str], body: str
) -> tuple[int, str]:
    # Nothing is inflated, so the limit on the reply's length holds.
    fixed = {"host": url.netloc.decode(), "accept-encoding": "identity"}
    encoded = [(name.encode(), value.encode()) for name, value in (headers | fixed).items()]
    async with httpx.AsyncHTTPTransport(verify=await asyncio.to_thread(certificates)) as transport:
        for address in addresses:
            to, named = url.copy_with(host=address), {"sni_hostname": url.raw_host.decode()}
            try:
                sent = httpx.Request(method, to, headers=encoded, content=body.encode() or None, extensions=named)
                response = await transport.handle_async_request(sent)
                break
            except httpx.ConnectError:
                if address == addresses[-1]:
                    raise
        content = bytearray()
        async with aclosing(response):
            async for piece in response.aiter_raw():
                content += piece
                if len(content) > values.LONGEST:
                    raise TooLarge(_TOO_LONG)
    return response.status_code, storable(content.decode(response.encoding or "utf-8", "replace")).lstrip("\ufeff")
