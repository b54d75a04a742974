"""The hooks that app.py gives Chainlit: logging in, the history and the welcome screens."""

import os
import sys
from typing import NoReturn

import chainlit as cl
import chainlit.server
from chainlit.config import config
from chainlit.types import ThreadDict

from sparkx.chat import login
from sparkx.chat.data_layer import DataLayer
from sparkx.chat.profiles import profiles_for
from sparkx.core.text import language_of_locale
from sparkx.services import Services


def register_hooks() -> None:
    services: Services = getattr(chainlit.server.app.state, "services", None) or _become_server()

    async def log_in(_name: str, _password: str) -> None:
        """Chainlit asks for a login only if this hook is set. login_routes.py does the work."""

    async def welcome_screen(_user: cl.User | None, locale: str | None) -> list[cl.ChatProfile]:
        return await profiles_for(services, login.reader(), language_of_locale(locale))

    async def resume(_thread: ThreadDict) -> None:
        """The page lets people go on with a conversation only if this hook is set. sockets.py does the work."""

    # Chainlit's decorators swallow errors, so a database that is down would go unreported.
    config.code.password_auth_callback = log_in
    config.code.set_chat_profiles = welcome_screen
    config.code.on_chat_resume = resume
    config.code.data_layer = lambda: DataLayer(services.db)


def _become_server() -> NoReturn:
    """`chainlit run app.py` would have no database, worker or guards, so it turns into `sparkx serve`."""
    address = {"SPARKX_HOST": config.run.host, "SPARKX_PORT": str(config.run.port)}
    os.execve(sys.executable, [sys.executable, "-m", "sparkx", "serve"], address | dict(os.environ))
