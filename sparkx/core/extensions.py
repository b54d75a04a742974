"""Finding the installed extensions, and calling them."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from pathlib import PurePath
from typing import Any, TypeVar

from sparkx import extend
from sparkx.core.errors import SparkXError
from sparkx.core.text import Text

logger = logging.getLogger(__name__)

Kind = TypeVar("Kind")
Returned = TypeVar("Returned")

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


async def called(name: str, work: Callable[[], Returned], on: Executor | None = None) -> Returned:
    with blamed(name, SparkXError):
        return await (asyncio.get_running_loop().run_in_executor(on, work) if on else asyncio.to_thread(work))


def unusable(name: str, cause: Text) -> SystemExit:
    """Extensions are loaded while modules are imported, before anything that could show a `SparkXError`."""
    return SystemExit(
        f"sparkx: The extension {name} cannot be loaded: {cause.en}. Mend it, or uninstall it.\n"
        f"无法加载扩展 {name}：{cause.zh}。请修复或卸载。"
    )


@cache
def _loaded() -> list[Any]:
    """One that is broken stops SparkX, which would otherwise go on without, say, its redaction."""
    found: list[Any] = []
    for entry in sorted(entry_points(group="sparkx.extensions"), key=lambda each: each.name):
        try:
            given = entry.load()
        except Exception as error:
            raise unusable(entry.value, Text(str(error), str(error))) from error
        for each in given if isinstance(given, list | tuple) else [given]:
            if fault := _fault_of(each, found):
                raise unusable(entry.value, fault)
            found.append(each)
    return found


def _fault_of(added: Any, earlier: list[Any]) -> Text | None:
    """Slips that would otherwise go unseen, or show only in the middle of somebody's question."""
    if not isinstance(added, _KINDS):
        return Text("it is not made with sparkx.extend", "它不是用 sparkx.extend 创建的")
    if any(type(each) is type(added) and each.name == added.name for each in earlier):
        return Text(f"another of its kind is named “{added.name}”", f"已有名为“{added.name}”的同类扩展")
    if any(inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in vars(added).values()):
        return Text("its function must not be async", "它的函数不能是 async 函数")
    if isinstance(added, extend.Parser) and not all(map(_is_suffix, added.extensions)):
        return Text('write its extensions like [".srt"]', '扩展名请写成 [".srt"] 的形式')
    if isinstance(added, extend.FlowNode) and str in (type(added.inputs), type(added.outputs)):
        return Text("its inputs and outputs must be lists of names", "inputs 和 outputs 须为名称列表")
    return None


def _is_suffix(written: str) -> bool:
    return written == PurePath(f"file{written}").suffix != ""
