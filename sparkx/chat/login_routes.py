"""Logging in and out. Chainlit's routes know no limit on attempts, and take a provider only from the environment."""

import logging
import time
from contextlib import suppress
from typing import Annotated, Any

from chainlit.auth import clear_auth_cookie, get_configuration
from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from sparkx.access import audit, logins, rates
from sparkx.access.principal import Principal
from sparkx.access.sso import accounts, flow, provider
from sparkx.chat.login import give_cookie, principal_of
from sparkx.commands.line import command_line
from sparkx.core.errors import SparkXError, Unauthenticated
from sparkx.core.text import Text
from sparkx.services import Services

logger = logging.getLogger(__name__)

_BROWSER = "sparkx_browser"
_BROWSER_SECONDS = 365 * 24 * 3600
_TICKET = "sparkx_sso"
_TICKET_PATH = "/auth/"
_MOST_SSO_STEPS = 600
_TOO_MANY = Text("There were too many attempts to log in.", "登录尝试次数过多。")


def login_routes(services: Services) -> APIRouter:
    router, db, secrets = APIRouter(), services.db, services.secrets
    router.include_router(_sso_routes(services))

    @router.get("/auth/config")
    async def configuration() -> dict[str, Any]:
        present = await provider.find(db)
        return {**get_configuration(), "oauthProviders": [present.label] if present else []}

    @router.post("/login")
    async def log_in(
        request: Request, username: Annotated[str, Form()] = "", password: Annotated[str, Form()] = ""
    ) -> Response:
        # Taken first, so that a password changed during the check ends this login too.
        moment = time.time()
        known_as = secrets.unseal(request.cookies.get(_BROWSER, ""), _BROWSER, _BROWSER_SECONDS)
        principal = await logins.attempt(db, username, password, _address(request), int(known_as) if known_as else None)
        response = JSONResponse({"success": True})
        give_cookie(request, response, principal, moment)
        _keep(services, response, _BROWSER, secrets.seal(str(principal.id), _BROWSER), _BROWSER_SECONDS, "/login")
        return response

    @router.post("/logout")
    async def log_out(request: Request, response: Response) -> dict[str, bool]:
        with suppress(Unauthenticated):
            await logins.log_out(db, await principal_of(db, request.cookies))
        clear_auth_cookie(request, response)
        return {"success": True}

    return router


def _sso_routes(services: Services) -> APIRouter:
    router, db, secrets = APIRouter(), services.db, services.secrets

    async def admit_sso_step(request: Request) -> None:
        """Each costs calls to the provider."""
        await rates.admit(db, f"sso from {_address(request)}", _MOST_SSO_STEPS, 60, _TOO_MANY)

    # The page makes this address from the button's label.
    @router.get("/auth/oauth/{_label:path}")
    async def begin_sso(request: Request) -> Response:
        present = await provider.get(db)
        back = (services.settings.public_url or str(request.base_url)).rstrip("/") + provider.CALLBACK_PATH
        try:
            await admit_sso_step(request)
            address, ticket = await flow.begin(present, secrets, back)
        except SparkXError as error:
            return _back_to_login(error)
        response = RedirectResponse(address, 302)
        _keep(services, response, _TICKET, ticket, flow.SECONDS_TO_LOG_IN, _TICKET_PATH)
        return response

    async def proven_by(request: Request, state: str, code: str) -> Principal:
        present = await provider.get(db)
        await admit_sso_step(request)
        claims = await flow.finish(present, secrets, request.cookies.get(_TICKET, ""), state, code)
        principal, is_new = await accounts.log_in(db, present, claims)
        if is_new:
            named = {"line": command_line("user create", principal.name), "subject": claims["sub"]}
            await audit.record(db, principal, door="sso", action="user create", arguments=named, outcome="ok")
        return principal

    @router.get(provider.CALLBACK_PATH)
    async def finish_sso(request: Request, state: str = "", code: str = "", error: str = "") -> Response:
        if error:
            logger.warning("Single sign-on failed: the provider answered %r", error[:80])
            return RedirectResponse(f"/login?error={'sso_denied' if error == 'access_denied' else 'sso_failed'}", 302)
        moment = time.time()
        try:
            principal = await proven_by(request, state, code)
        except SparkXError as refused:
            return _back_to_login(refused)
        response = RedirectResponse("/", 302)
        give_cookie(request, response, principal, moment)
        _keep(services, response, _TICKET, "", 0, _TICKET_PATH)
        return response

    return router


def _keep(services: Services, response: Response, name: str, value: str, seconds: int, path: str) -> None:
    is_secure = (services.settings.public_url or "").startswith("https://")
    response.set_cookie(name, value, seconds, path=path, secure=is_secure, httponly=True, samesite="lax")


def _back_to_login(error: SparkXError) -> Response:
    """The page looks the code up in its translations. What a stranger should not read goes to the log."""
    if error.status >= 500 or error.status == 422:
        logger.warning("Single sign-on failed: %s", str(error))
    return RedirectResponse(f"/login?error={error.code}", 302)


def _address(request: Request) -> str:
    """Uvicorn takes it from X-Forwarded-For only if the sender is in FORWARDED_ALLOW_IPS, by default this machine."""
    return request.client.host if request.client else ""
