"""One bubblewrap process, from its start to its report."""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import PIPE

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text, storable
from sparkx.tools.sandbox.caps import Ended, cap_behind

_SECONDS_TO_LEAVE = 2


class Broken(Unavailable):
    """The sandbox itself failed, as opposed to the program in it."""

    def __init__(self, cause: str) -> None:
        self.cause = " ".join(storable(cause).strip().splitlines()[-1:])[:200].rstrip(".") or "it was killed"
        super().__init__(
            Text(
                f"The sandbox ended without a result ({self.cause}). No file was changed.",
                f"沙箱未给出结果就结束了（{self.cause}）。文件没有改动。",
            )
        )


@asynccontextmanager
async def finished(line: Sequence[str], seconds: float) -> AsyncIterator[tuple[Ended, Path]]:
    """Gives the ended sandbox's /workspace, which lives on in memory for as long as it is held open here."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            report = await _report_of(line, seconds, ours, theirs)
        _, (workspace,), _, _ = socket.recv_fds(ours, 1, 1, socket.MSG_DONTWAIT)
    try:
        os.set_inheritable(workspace, False)
        yield report, Path(f"/proc/self/fd/{workspace}")
    finally:
        os.close(workspace)


async def _report_of(line: Sequence[str], seconds: float, ours: socket.socket, theirs: socket.socket) -> Ended:
    try:
        process = await asyncio.create_subprocess_exec(
            *line, stdin=theirs.fileno(), stdout=PIPE, stderr=PIPE, env={}, cwd="/", start_new_session=True
        )
    except OSError as error:
        raise Broken(str(error)) from error
    try:
        printed, complaint = await asyncio.wait_for(process.communicate(), seconds)
    except TimeoutError:
        raise Broken("it did not answer") from None
    finally:
        if process.returncode is None:
            ours.shutdown(socket.SHUT_RDWR)
            await _end(process)
    if process.returncode != 0:
        raise Broken(complaint.decode(errors="replace"))
    report = json.loads(printed)
    output, status = storable(report["output"]), report["status"]
    return Ended(output, status, report["cap"] or (cap_behind(output) if status else None))


async def _end(process: asyncio.subprocess.Process) -> None:
    """When bubblewrap leaves by itself, every process under it is gone. After a kill they follow a moment later."""
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(), _SECONDS_TO_LEAVE)
    finally:
        if process.returncode is None:
            process.kill()
