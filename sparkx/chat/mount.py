"""Add the chat to the server. Chainlit configures itself when it is first imported, so this module prepares that."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import FastAPI

from sparkx.chat.ui_folder import copy_ui
from sparkx.services import Services

# Variables meant for other programs, which Chainlit would take as its own settings.
_FOREIGN = re.compile(
    r"(CHAINLIT|LITERAL|OAUTH|SLACK|TEAMS|DISCORD)_.*|DATABASE_URL|ROOT|RUN|FEATURES|UI|PROJECT|CODE", re.IGNORECASE
)


def mount_chat(app: FastAPI, services: Services) -> None:
    """Call it last, as the chat takes every path that is left, and once in a process, as Chainlit's state is global."""
    folder = copy_ui(services.settings.home)
    # Chainlit logs a warning for each page load, about a readme that this chat does not have.
    logging.getLogger("chainlit").setLevel(logging.ERROR)
    with _without_foreign_variables():
        os.environ["CHAINLIT_APP_ROOT"] = str(folder)
        os.environ["CHAINLIT_ENV_FILE"] = os.devnull
        os.environ["CHAINLIT_AUTH_SECRET"] = services.secrets.derive("chat login").hex()
        from sparkx.chat.application import build_application

        app.mount("", build_application(services, folder))


@contextmanager
def _without_foreign_variables() -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if _FOREIGN.fullmatch(name)}
    try:
        yield
    finally:
        # Chainlit goes on reading its own. The others may be wanted again, such as by a model's `--key-env`.
        os.environ.update({name: value for name, value in hidden.items() if not name.startswith("CHAINLIT_")})
