"""A shell command that waits for a job does the work itself when no worker is running."""

from contextlib import AsyncExitStack

from sparkx.commands.call import Call
from sparkx.core.text import Text
from sparkx.storage import jobs

NO_WORKER = Text("Waiting for a worker (sparkx worker).", "正在等待后台任务进程（sparkx worker）。")


class StandIn(AsyncExitStack):
    """Once this process has become the worker, it stays so until the block ends."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self._call = call
        self.is_working = False

    async def find_worker(self) -> bool:
        """False only at the other doors, whose process was told to leave jobs alone."""
        if self.is_working or await jobs.worker_is_alive(self._call.db):
            return True
        if self._call.door == "shell":
            await self.enter_async_context(self._call.services.worker.running())
            self.is_working = True
        return self.is_working
