"""Finding the installed extensions, and calling them."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from typing import Any, TypeVar

from sparkx import extend
from sparkx.core.errors import SparkXError
from sparkx.core.text import Text

logger = logging.getLogger(__name__)

Kind = TypeVar("Kind")

_KINDS = tuple(getattr(extend, name) for name in extend.__all__ if name != "Passage")


def installed(kind: type[Kind]) -> list[Kind]:
    return [each for each in _loaded() if isinstance(each, kind)]


@contextmanager
def blamed(name: str, failure: type[SparkXError]) -> Iterator[None]:
    """Its own message is left out, since that may quote a document or a key."""
    try:
        yield
    except Exception as error:
        logger.exception("The extension %s failed", name)
        cause = type(error).__name__
        raise failure(
            Text(
                f"The extension “{name}” failed ({cause}). The server's log says where.",
                f"扩展“{name}”出错（{cause}）。出错位置见服务器日志。",
            )
        ) from None


async def called(name: str, work: Callable[[], Kind]) -> Kind:
    with blamed(name, SparkXError):
        return await asyncio.to_thread(work)


@cache
def _loaded() -> list[Any]:
    """One that is broken stops SparkX, which would otherwise go on without, say, its redaction."""
    found: list[Any] = []
    for entry in sorted(entry_points(group="sparkx.extensions"), key=lambda each: each.name):
        try:
            given = entry.load()
            found += given if isinstance(given, list | tuple) else [given]
            if not all(isinstance(each, _KINDS) for each in found):
                raise TypeError("it is not made with sparkx.extend")
        except Exception as error:
            # This runs while modules are imported, before anything that could show a `SparkXError`.
            said = Text(
                f"The extension {entry.value} cannot be loaded: {error}. Mend it, or uninstall it.",
                f"无法加载扩展 {entry.value}：{error}。请修复或卸载。",
            )
            raise SystemExit(f"sparkx: {said.en}\n{said.zh}") from error
    return found
