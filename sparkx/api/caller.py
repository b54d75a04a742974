"""Who a request comes from. Each route states its access rule by the type of its `call` parameter."""

from dataclasses import dataclass, replace
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from sparkx.access import keys
from sparkx.access.keys import KeyScope
from sparkx.api.errors import language_of
from sparkx.commands.call import Call
from sparkx.services import Services

END_USER_HEADER = "X-SparkX-User"

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
EndUser = Annotated[
    str | None,
    Header(
        alias=END_USER_HEADER,
        description="The application's own id for the person it acts for, as percent-encoded UTF-8."
        " The key needs the scope `end-users`.",
    ),
]


@dataclass(frozen=True)
class Needs:
    """A key that has this scope. None takes any key."""

    scope: KeyScope | None

    async def __call__(self, request: Request, bearer: Bearer, end_user: EndUser = None) -> Call:
        services: Services = request.app.state.services
        key = await keys.admitted(services.db, bearer.credentials if bearer else "")
        if self.scope:
            key.require(self.scope)
        call = Call(services, key.holder, "api", language_of(request), key=key)
        if end_user is None:
            return call
        # Headers are read as Latin-1, and some clients send UTF-8 as it is. No two ids may be read as the same one.
        sent = end_user.encode("latin-1").decode(errors="surrogateescape")
        return await for_end_user(call, unquote(sent, errors="surrogateescape"))


async def for_end_user(call: Call, external_id: str) -> Call:
    assert call.key, "only a key has end users"
    return replace(call, principal=await call.key.end_user(call.db, external_id))


async def open_to_all() -> None:
    """The dependency of a route that takes no key."""


AnyKey = Annotated[Call, Depends(Needs(None))]
Searcher = Annotated[Call, Depends(Needs("search"))]
Asker = Annotated[Call, Depends(Needs("ask"))]
DocumentKeeper = Annotated[Call, Depends(Needs("documents"))]
Commander = Annotated[Call, Depends(Needs("commands"))]
