"""What the commands that work on the whole install have in common."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

import psycopg

from sparkx.commands.call import Call
from sparkx.commands.events import Progress
from sparkx.core.errors import Conflict, DiskFull, Unavailable
from sparkx.core.text import Text
from sparkx.storage.database import DATABASE_DISK

Done = TypeVar("Done")

# These give the database another secret key, so they start without its present one.
START_WITH_ANY_KEY = ("restore", "secret reset")

_REPORT_SECONDS = 0.3
_IN_USE = Text(
    "Another SparkX process is using this database. Stop every server and worker, then run this again.",
    "另一个 SparkX 进程正在使用此数据库。请停止所有服务和后台任务进程后重试。",
)


class LongWork(Generic[Done]):
    """Runs blocking work in a thread. It tells of the bytes it has handled, and is stopped there on Ctrl-C."""

    result: Done

    def __init__(self, work: Callable[[Callable[[int], None]], Done]) -> None:
        self._work, self._bytes, self._is_stopped = work, 0, False

    async def progress(self, text: Text, total: int | None = None) -> AsyncGenerator[Progress, None]:
        task = asyncio.create_task(asyncio.to_thread(self._work, self._advance))
        try:
            while not (await asyncio.wait([task], timeout=_REPORT_SECONDS))[0]:
                yield Progress(text, self._bytes, total)
        finally:
            self._is_stopped = True
            with suppress(Exception):
                await asyncio.shield(task)
        with explaining_database_faults():
            self.result = task.result()

    def _advance(self, count: int) -> None:
        if self._is_stopped:
            raise InterruptedError
        self._bytes += count


def conninfo_of(call: Call) -> str:
    return str(call.db.pool.conninfo)


async def require_alone(call: Call) -> None:
    """A running process would go on with the key, and the rows, that it knew."""
    connected = await call.db.value(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sparkx'"
    )
    if connected > call.db.pool.get_stats()["pool_size"]:
        raise Conflict(_IN_USE)


@contextmanager
def explaining_database_faults() -> Iterator[None]:
    try:
        yield
    except psycopg.errors.DiskFull as error:
        raise DiskFull(DATABASE_DISK) from error
    except psycopg.Error as error:
        reason = str(error).partition("\n")[0]
        raise Unavailable(
            Text(
                f"The database failed: {reason}. Check its log and its free disk space, then run this again.",
                f"数据库出错：{reason}。请检查其日志和磁盘剩余空间后重试。",
            )
        ) from error
