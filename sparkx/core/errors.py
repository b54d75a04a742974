"""Failures that a person can act on. Each message is one line that names the cause and the fix."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sparkx.core.text import Text, counted, joined

logger = logging.getLogger(__name__)


class SparkXError(Exception):
    """`code` and `status` are what the HTTP API reports."""

    code = "error"
    status = 500

    def __init__(self, message: Text) -> None:
        super().__init__(message)
        self.message = message

    def __str__(self) -> str:
        return self.message.en


class InvalidInput(SparkXError):
    code = "invalid_input"
    status = 422


class UnreadableFile(InvalidInput):
    """The message gives the reason alone; whoever shows it adds the file's name."""

    code = "unreadable_file"


class TooLarge(InvalidInput):
    code = "too_large"
    status = 413


class Unauthenticated(SparkXError):
    code = "unauthenticated"
    status = 401


class Forbidden(SparkXError):
    code = "forbidden"
    status = 403


class NotFound(SparkXError):
    """Also raised for what exists but is hidden from the caller, so that names do not leak."""

    code = "not_found"
    status = 404


class Conflict(SparkXError):
    code = "conflict"
    status = 409


class TooFrequent(SparkXError):
    code = "too_frequent"
    status = 429

    def __init__(self, cause: Text, retry_after: int) -> None:
        minutes = -(-retry_after // 60)
        wait = (
            Text(f"Try again in {counted(retry_after, 'second')}.", f"请在 {retry_after} 秒后重试。")
            if retry_after <= 60
            else Text(f"Try again in {minutes} minutes.", f"请在 {minutes} 分钟后重试。")
        )
        super().__init__(joined([cause, wait]))
        self.retry_after = retry_after


class Busy(TooFrequent):
    """Not the caller's doing: the process has too much at once, or is shutting down."""

    code = "busy"
    status = 503


class Unavailable(SparkXError):
    """Something SparkX depends on is missing or down."""

    code = "unavailable"
    status = 503


class ModelFailure(Unavailable):
    code = "model_failure"
    status = 502


class DiskFull(Unavailable):
    """Only the operator is told the `place`."""

    code = "disk_full"
    status = 507

    def __init__(self, place: Path | Text | None = None) -> None:
        if isinstance(place, Path):
            place = Text(f"The disk that holds {place}", f"{place} 所在的磁盘")
        disk = place or Text("The server's disk", "服务器的磁盘")
        super().__init__(
            Text(
                f"{disk.en} is full, so this was not saved. Make room on it, then try again.",
                f"{disk.zh}已满，本次内容未保存。请释放空间后重试。",
            )
        )


def cannot_read(error: OSError) -> UnreadableFile:
    cause = error.strerror
    return UnreadableFile(Text(f"It cannot be read ({cause}). Check the path.", f"无法读取（{cause}），请检查路径。"))


def cannot_write(file: Path | str, error: OSError) -> InvalidInput:
    return InvalidInput(
        Text(
            f"Cannot write {file}: {error.strerror}. Check the path and its permissions.",
            f"无法写入 {file}：{error.strerror}。请检查路径和权限。",
        )
    )


@contextmanager
def naming_file(name: str) -> Iterator[None]:
    """Puts the name before what is wrong with the file."""
    try:
        yield
    except InvalidInput as error:
        raise type(error)(joined([name, error.message], ": ", "：")) from error


def is_disk_full(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def reporting_full_disk(place: Path | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise DiskFull(place) from error
        raise


UNEXPECTED = Text(
    "Something went wrong inside SparkX. Try again; if it happens again, the server's log has the details.",
    "SparkX 内部出错。请重试；若再次出现，服务器日志中有详细信息。",
)


def explained(error: Exception) -> SparkXError:
    """What a person is told of any failure. One that nobody foresaw is logged here, as its own text is not for them."""
    if isinstance(error, SparkXError):
        return error
    logger.error("Unexpected failure", exc_info=error)
    return DiskFull() if is_disk_full(error) else SparkXError(UNEXPECTED)
