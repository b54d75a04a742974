"""Local models, each loaded once, when it is first needed."""

import asyncio
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Generic, Protocol, TypeVar

# The base URL of a model that runs in this process.
LOCAL = "local"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class Closable(Protocol):
    def close(self) -> None: ...


Model = TypeVar("Model", bound=Closable)


class LocalModels(Generic[Model]):
    """`load` takes a hub name or a folder, and runs on a thread."""

    def __init__(self, load: Callable[[str], Model]) -> None:
        self._load = load
        self._loading: dict[str, Future[Model]] = {}

    async def get(self, source: str, *, again: bool = False) -> Model:
        """A failure to load is remembered, and raised to each caller until one asks `again`."""
        if source not in self._loading or (again and self.failure(source)):
            self.begin(source)
        loading = self._loading[source]
        if failure := self.failure(source):
            # Each raise would otherwise add its frames to the one traceback.
            raise failure.with_traceback(None)
        return loading.result() if loading.done() else await asyncio.wrap_future(loading)

    def begin(self, source: str) -> None:
        started = self._loading[source] = Future()
        # A running future cannot be cancelled, so one caller who gives up does not fail the others.
        started.set_running_or_notify_cancel()
        # Unlike asyncio's own threads, a daemon lets SparkX stop in the middle of a download.
        threading.Thread(target=self._fill, args=[source, started], daemon=True).start()

    def failure(self, source: str) -> BaseException | None:
        loading = self._loading.get(source)
        return loading.exception() if loading and loading.done() else None

    def loaded(self) -> Iterator[Model]:
        return (each.result() for each in self._loading.values() if each.done() and not each.exception())

    def close(self) -> None:
        for model in self.loaded():
            model.close()

    def _fill(self, source: str, loading: "Future[Model]") -> None:
        try:
            loading.set_result(self._load(source))
        except Exception as error:  # noqa: BLE001 - handed to the callers, who would otherwise wait for ever.
            loading.set_exception(error)
