"""Calls to the provider, and the document in which it names its addresses (OpenID Connect Discovery 1.0)."""

import asyncio
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.core.hosts import is_on_this_machine
from sparkx.core.text import Text

_WELL_KNOWN = "/.well-known/openid-configuration"
_PATIENCE_SECONDS = 10


class ProviderFailed(Unavailable):
    code = "sso_failed"
    status = 502


class Endpoints(BaseModel):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]
    # Some providers do PKCE without saying so.
    code_challenge_methods_supported: list[str] = ["S256"]


async def discover(issuer: str) -> Endpoints:
    """`issuer` may lack its last slash, or be the document's own address. The result has it as tokens do."""
    base = _checked(issuer).removesuffix(_WELL_KNOWN).rstrip("/")
    try:
        found = Endpoints.model_validate(await call("GET", base + _WELL_KNOWN))
    except ValidationError:
        raise ProviderFailed(
            Text(
                f"{base}{_WELL_KNOWN} does not describe an OpenID provider. Check the issuer's address.",
                f"{base}{_WELL_KNOWN} 不是 OpenID 身份提供方的描述文档。请检查颁发者地址。",
            )
        ) from None
    if found.issuer.rstrip("/") != base:
        raise ProviderFailed(
            Text(
                f"The provider at {base} calls itself {found.issuer[:200]}. Give the issuer as the provider does.",
                f"{base} 处的身份提供方自称 {found.issuer[:200]}。请按身份提供方的写法填写颁发者。",
            )
        )
    if "S256" not in found.code_challenge_methods_supported:
        raise ProviderFailed(
            Text(
                "The provider does not offer PKCE with S256. Turn it on there.",
                "身份提供方不支持 S256 方式的 PKCE，请在其设置中开启。",
            )
        )
    for address in (found.authorization_endpoint, found.token_endpoint, found.jwks_uri, found.userinfo_endpoint):
        if address is not None:
            _checked(address)
    return found


async def call(method: str, url: str, **request: Any) -> dict[str, Any]:
    import httpx

    # A redirect would carry the secret to another server.
    proxied = not is_on_this_machine(url)
    try:
        client = await asyncio.to_thread(httpx.AsyncClient, follow_redirects=False, trust_env=proxied, timeout=None)
        async with client, asyncio.timeout(_PATIENCE_SECONDS):
            reply = await client.request(method, url, **request)
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError, ValueError, ImportError) as error:
        cause = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
        raise ProviderFailed(
            Text(
                f"SparkX cannot reach {url} ({cause}). Check the address, and that the provider is running.",
                f"SparkX 无法访问 {url}（{cause}）。请检查地址，并确认身份提供方正在运行。",
            )
        ) from None
    try:
        body = reply.json()
    except ValueError:
        body = None
    if reply.is_success and isinstance(body, dict):
        return body
    said = f"{reply.status_code} {str(body.get('error', ''))[:80] if isinstance(body, dict) else ''}".strip()
    raise ProviderFailed(
        Text(
            f"{url} answered {said}, not as OpenID Connect does. Check the issuer, the client's id and its secret.",
            f"{url} 返回 {said}，不符合 OpenID Connect。请检查颁发者、客户端 ID 和客户端密钥。",
        )
    )


def _checked(address: str) -> str:
    try:
        parts = urlsplit(address)
        is_private = parts.scheme == "https" or (parts.scheme == "http" and is_on_this_machine(address))
        is_usable = is_private and parts.hostname and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        is_usable = False
    if not is_usable:
        raise InvalidInput(
            Text(
                "A provider's addresses must start with https://, unless it is on this machine, and hold no password.",
                "身份提供方的地址须以 https:// 开头（位于本机的除外），且不含密码。",
            )
        )
    return address
