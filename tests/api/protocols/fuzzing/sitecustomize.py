"""Loaded first by the server under test: it can look up and reach its chat model, and nothing else."""

import asyncio
import os
import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

# A parser's process is not given the variable, and so reaches nothing.
_MODEL = urlsplit(os.environ.get("SPARKX_LLM_BASE_URL", ""))


def _refuse_other_addresses(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments
    else:
        return
    if isinstance(address, tuple) and address[:2] != (_MODEL.hostname, _MODEL.port):
        print(f"Fenced in: {address[:2]}", file=sys.stderr, flush=True)
        raise PermissionError(f"The test allows no connection to {address[:2]}")


sys.addaudithook(_refuse_other_addresses)
# uvloop connects in C, where no audit hook sees it.
sys.modules["uvloop"] = SimpleNamespace(new_event_loop=asyncio.new_event_loop)
