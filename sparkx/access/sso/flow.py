"""The authorization code flow with PKCE, up to a person's verified claims."""

import hashlib
import json
from dataclasses import asdict, dataclass
from secrets import compare_digest, token_urlsafe
from typing import Any
from urllib.parse import quote, urlencode

import jwt
from jwt.utils import base64url_encode

from sparkx.access.sso.accounts import claim_at
from sparkx.access.sso.discovery import Endpoints, ProviderFailed, call, discover
from sparkx.access.sso.provider import Provider
from sparkx.core.errors import Unauthenticated
from sparkx.core.text import Text
from sparkx.storage.secrets import Secrets

SECONDS_TO_LOG_IN = 600

# Public keys only: a token that is unsigned, or signed with a shared secret, is refused.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 60


class NotBegunHere(Unauthenticated):
    code = "sso_expired"

    def __init__(self) -> None:
        super().__init__(
            Text(
                "This login took too long, or began in another browser. Try again.",
                "此次登录已超时，或是在其他浏览器中发起的。请重试。",
            )
        )


@dataclass(frozen=True)
class _Begun:
    state: str
    nonce: str
    verifier: str
    redirect_uri: str


async def begin(provider: Provider, secrets: Secrets, redirect_uri: str) -> tuple[str, str]:
    """Where to send the browser, and a sealed ticket for it to bring back. Any process can then finish."""
    endpoints = await discover(provider.issuer)
    begun = _Begun(token_urlsafe(32), token_urlsafe(32), token_urlsafe(48), redirect_uri)
    asked = {
        "response_type": "code",
        "client_id": provider.client_id,
        "redirect_uri": redirect_uri,
        "scope": provider.scopes,
        "state": begun.state,
        "nonce": begun.nonce,
        "code_challenge": base64url_encode(hashlib.sha256(begun.verifier.encode()).digest()).decode(),
        "code_challenge_method": "S256",
    }
    # RFC 6749 3.1: the endpoint may have a query of its own.
    endpoint = endpoints.authorization_endpoint
    address = f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(asked)}"
    return address, secrets.seal(json.dumps(asdict(begun)), _purpose(provider))


async def finish(provider: Provider, secrets: Secrets, ticket: str, state: str, code: str) -> dict[str, Any]:
    opened = secrets.unseal(ticket, _purpose(provider), SECONDS_TO_LOG_IN)
    begun = _Begun(**json.loads(opened)) if opened else None
    if begun is None or not compare_digest(begun.state.encode(), state.encode(errors="replace")):
        raise NotBegunHere
    endpoints = await discover(provider.issuer)
    tokens = await _exchange(provider, secrets, endpoints, begun, code)
    claims = _verified(str(tokens.get("id_token")), await call("GET", endpoints.jwks_uri), provider, begun.nonce)
    # Many providers keep the name or the groups out of the token.
    if endpoints.userinfo_endpoint and any(
        claim_at(claims, name) is None for name in (provider.name_claim, provider.groups_claim)
    ):
        bearer = {"Authorization": f"Bearer {tokens.get('access_token')}"}
        more = await call("GET", endpoints.userinfo_endpoint, headers=bearer)
        if more.get("sub") != claims["sub"]:
            raise _refused("the user info is about someone else")
        claims = more | claims
    return claims


async def _exchange(
    provider: Provider, secrets: Secrets, endpoints: Endpoints, begun: _Begun, code: str
) -> dict[str, Any]:
    form = {
        "grant_type": "authorization_code",
        "code": code,
        "redirect_uri": begun.redirect_uri,
        "code_verifier": begun.verifier,
    }
    secret = provider.encrypted_secret and secrets.decrypt(provider.encrypted_secret)
    if secret and "client_secret_basic" in endpoints.token_endpoint_auth_methods_supported:
        # RFC 6749 2.3.1: both are encoded before they are joined.
        basic = quote(provider.client_id, safe=""), quote(secret, safe="")
        return await call("POST", endpoints.token_endpoint, data=form, auth=basic)
    form |= {"client_id": provider.client_id} | ({"client_secret": secret} if secret else {})
    return await call("POST", endpoints.token_endpoint, data=form)


def _verified(token: str, published: dict[str, Any], provider: Provider, nonce: str) -> dict[str, Any]:
    """OpenID Connect Core 3.1.3.7."""
    try:
        key_id = jwt.get_unverified_header(token).get("kid")
        signing = [key for key in jwt.PyJWKSet.from_dict(published).keys if key.public_key_use != "enc"]
        key = next((key for key in signing if key_id in (None, key.key_id)), None)
        if key is None:
            raise _refused("the provider does not publish the key that signed it")
        claims: dict[str, Any] = jwt.decode(
            token,
            key.key,
            _ALGORITHMS,
            {"require": ["iss", "sub", "aud", "exp", "iat"]},
            audience=provider.client_id,
            issuer=provider.issuer,
            leeway=_CLOCK_SKEW_SECONDS,
        )
    except (jwt.PyJWTError, TypeError) as error:  # A TypeError is a key of another kind than the token names.
        raise _refused(str(error)) from None
    if claims.get("nonce") != nonce:
        raise _refused("it was issued for another login")
    if claims.get("azp", provider.client_id) != provider.client_id:
        raise _refused("it was issued to another client")
    if not (0 < len(claims["sub"]) <= 255 and claims["sub"].isprintable()):
        raise _refused("its subject is not usable")
    return claims


def _refused(reason: str) -> ProviderFailed:
    return ProviderFailed(
        Text(
            f"The provider's ID token was refused: {reason}. Check /sso, and the clocks of both servers.",
            f"身份提供方的 ID 令牌未通过校验：{reason}。请检查 /sso 的设置和两台服务器的时钟。",
        )
    )


def _purpose(provider: Provider) -> str:
    return f"sso {provider.issuer} {provider.client_id}"
