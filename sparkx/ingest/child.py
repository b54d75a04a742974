"""The program of a parser process: runs the functions that its parent sends, one at a time.

Messages are pickles with their length in front. While it works, a function can `ask` the parent.
"""

import os
import pickle
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, BinaryIO

from sparkx.core.errors import SparkXError
from sparkx.core.logs import configure_logs, safe_traceback

LENGTH = struct.Struct("!Q")

Ask = Callable[..., Any]
"""`ask(topic, *arguments)` returns what the parent's handler for that topic returns."""


def framed(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(body)) + body


def _serve(requests: BinaryIO, replies: BinaryIO) -> None:
    def send(*message: object) -> None:
        replies.write(framed(message))
        replies.flush()

    def receive() -> Any:
        header = requests.read(LENGTH.size)
        if len(header) < LENGTH.size:
            os._exit(0)
        return pickle.loads(requests.read(*LENGTH.unpack(header)))

    def ask(topic: str, *arguments: object) -> Any:
        send("ask", topic, arguments)
        return receive()

    while True:
        function, arguments = receive()
        try:
            send("result", function(ask, *arguments))
        except SparkXError as error:
            send("refusal", error)
        except Exception as error:  # noqa: BLE001
            send("fault", type(error).__name__, safe_traceback(error))


def _die_with(parent: int) -> None:
    """A parent that is killed cannot end its children, and this one may be busy for an hour."""
    while os.getppid() == parent:
        time.sleep(1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_die_with, args=[int(sys.argv[1])], daemon=True).start()
    os.nice(int(sys.argv[2]))
    configure_logs(sys.argv[3])
    # Libraries print and may start programs, so the two pipes move out of their way.
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _serve(*pipes)
