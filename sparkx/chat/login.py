"""The login cookie. It says who logged in and when; what they are now is read from the database on every use."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from chainlit.auth.cookie import get_token_from_cookies, set_auth_cookie
from chainlit.auth.jwt import create_jwt, decode_jwt
from chainlit.user import User
from fastapi import Request, Response
from jwt import InvalidTokenError

from sparkx.access import users
from sparkx.access.principal import Principal
from sparkx.core.errors import Unauthenticated
from sparkx.core.text import Text
from sparkx.storage.database import Database

_NOT_LOGGED_IN = Text("You are not logged in. Reload the page and log in.", "您尚未登录，请刷新页面后登录。")

# Chainlit does not tell its data layer who is asking.
_reader: ContextVar[Principal | None] = ContextVar("reader", default=None)


def give_cookie(request: Request, response: Response, principal: Principal, logged_in_at: float) -> None:
    user = User(identifier=principal.name, metadata={"user_id": principal.id, "logged_in_at": logged_in_at})
    set_auth_cookie(request, response, create_jwt(user))


async def principal_of(db: Database, cookies: Mapping[str, str]) -> Principal:
    try:
        claims = decode_jwt(get_token_from_cookies(dict(cookies)) or "").metadata
    except InvalidTokenError:
        raise Unauthenticated(_NOT_LOGGED_IN) from None
    return await users.current(db, claims["user_id"], claims["logged_in_at"])


@contextmanager
def reading_as(principal: Principal | None) -> Iterator[None]:
    token = _reader.set(principal)
    try:
        yield
    finally:
        _reader.reset(token)


def reader() -> Principal:
    """Who made the request that is being served."""
    if (principal := _reader.get()) is None:
        raise Unauthenticated(_NOT_LOGGED_IN)
    return principal
