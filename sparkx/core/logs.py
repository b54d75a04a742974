"""The log, as text or JSON.

Nobody can list all that an exception or a library may quote, so the log holds only what is known to be safe: words
that stand in the source code, numbers, ids, and the names that SparkX's own loggers pass.
"""

import inspect
import json
import logging
import os
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import FrameType
from typing import Any
from uuid import UUID

from sparkx.core.errors import SparkXError

WITHHELD = "[withheld]"

_TRACE_ID: ContextVar[UUID | None] = ContextVar("trace_id", default=None)
_MOST_CHAINED = 8


def configure_logs(log_format: str = "text", level: str = "warning") -> None:
    """Libraries are heard from their warnings up, whatever the level."""
    handler, threshold = logging.StreamHandler(), logging.getLevelNamesMapping()[level.upper()]
    handler.setFormatter(SafeFormatter(as_json=log_format == "json"))
    logging.basicConfig(level=max(threshold, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("sparkx").setLevel(threshold)
    logging.captureWarnings(True)


@contextmanager
def under_trace(trace_id: UUID) -> Iterator[None]:
    token = _TRACE_ID.set(trace_id)
    try:
        yield
    except Exception as error:
        # A door logs it later, outside the turn.
        vars(error).setdefault("sparkx_trace_id", trace_id)
        raise
    finally:
        _TRACE_ID.reset(token)


class SafeFormatter(logging.Formatter):
    """It must run in the call that logs, not behind a queue: it reads that call's frame and context."""

    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        trace_id = _TRACE_ID.get() or getattr(error, "sparkx_trace_id", None)
        fields = ({"trace_id": str(trace_id)} if trace_id else {}) | getattr(record, "sparkx_fields", {})
        message, stack = _message(record), safe_traceback(error) if error else None
        if self._as_json:
            time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": message}
            return json.dumps(line | fields | ({"exception": stack} if stack else {}))
        pairs = "".join(f" {name}={value}" for name, value in fields.items() if value is not None)
        text = f"{self.formatTime(record)} {record.levelname} {record.name}: {message}{pairs}"
        return f"{text}\n{stack}" if stack else text


def safe_traceback(error: BaseException) -> str:
    """The frames of the error, of its causes and of a group's members."""
    parts: list[str] = []
    waiting = [error]
    while waiting and len(parts) < _MOST_CHAINED:
        each = waiting.pop()
        frames = "".join(traceback.format_tb(each.__traceback__))
        parts.append(f"Traceback (most recent call last):\n{frames}{_described(each)}")
        cause = each.__cause__ or (None if each.__suppress_context__ else each.__context__)
        waiting += [*filter(None, [cause]), *(each.exceptions if isinstance(each, BaseExceptionGroup) else ())]
    return "\nIt came from:\n".join(parts)


def _message(record: logging.LogRecord) -> str:
    is_own = record.name.partition(".")[0] == "sparkx"
    if not (isinstance(record.msg, str) and (is_own or _is_literal(record))):
        return f"{WITHHELD} ({record.filename}:{record.lineno})"
    template = record.msg.rstrip()
    if not record.args:
        return template
    try:
        if isinstance(record.args, Mapping):
            return template % {name: _safe(value, is_own=False) for name, value in record.args.items()}
        return template % tuple(_safe(value, is_own) for value in record.args)
    except (TypeError, ValueError, KeyError):
        return template


def _is_literal(record: logging.LogRecord) -> bool:
    frame = inspect.currentframe()
    while frame and (frame.f_code.co_filename, frame.f_lineno) != (record.pathname, record.lineno):
        frame = frame.f_back
    return frame is not None and _is_written_in(frame, record.msg)


def _is_written_in(frame: FrameType, words: object) -> bool:
    constants = (value for name, value in list(frame.f_globals.items()) if name.isupper())
    return any(each is words for each in (*frame.f_code.co_consts, *constants))


def _safe(value: Any, is_own: bool) -> Any:
    if isinstance(value, BaseException):
        places = traceback.extract_tb(value.__traceback__)[-1:]
        return _described(value) + "".join(f" ({os.path.basename(at.filename)}:{at.lineno})" for at in places)
    if value is None or isinstance(value, int | float | UUID) or (is_own and isinstance(value, str)):
        return value
    return WITHHELD


def _described(error: BaseException) -> str:
    kind = type(error)
    name = kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
    if sqlstate := getattr(error, "sqlstate", None):
        constraint = getattr(getattr(error, "diag", None), "constraint_name", None)
        return f"{name}: SQLSTATE {sqlstate} {constraint or ''}".rstrip()
    if isinstance(error, OSError) and isinstance(error.errno, int) and error.errno > 0:
        return f"{name}: {os.strerror(error.errno)}"
    if not error.args:
        return name
    words = error.args[0]
    candidates = (error.message, error.message.en) if isinstance(error, SparkXError) else (words,)
    for frame, _ in list(traceback.walk_tb(error.__traceback__))[-1:]:
        if any(_is_written_in(frame, each) for each in candidates):
            return f"{name}: {error if isinstance(error, SparkXError) else words}"
    return f"{name}: {WITHHELD}"
