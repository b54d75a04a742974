"""Who a request comes from."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from sparkx.access import keys
from sparkx.api.errors import language_of
from sparkx.commands.call import Call
from sparkx.services import Services

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _authenticate(request: Request, bearer: Bearer) -> Call:
    services: Services = request.app.state.services
    principal = await keys.holder_of(services.db, bearer.credentials if bearer else "")
    return Call(services, principal, "api", language_of(request))


Caller = Annotated[Call, Depends(_authenticate)]
