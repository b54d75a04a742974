"""Prints the chat's routes. It is a program, as importing Chainlit changes a process for good."""

import json
import sys
from pathlib import Path
from unittest.mock import Mock

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from sparkx.chat.mount import mount_chat
from sparkx.core.settings import Settings


def routes_of(app):
    return [
        (method, route)
        for route in iter_route_contexts(app.routes)
        for method in sorted(getattr(route, "methods", None) or ())
    ]


if __name__ == "__main__":
    services = Mock(settings=Settings(home=Path(sys.argv[1])))
    services.secrets.derive.return_value = bytes(32)
    mount_chat(outer := FastAPI(), services)
    own = outer.routes[-1].app._app
    apps = {"own": own, "chainlit": own.routes[-1].app}
    print(json.dumps({name: [f"{m} {route.path}" for m, route in routes_of(app)] for name, app in apps.items()}))
