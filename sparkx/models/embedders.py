"""The embedding models of this process."""

import asyncio
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

from sparkx.core.errors import Unavailable
from sparkx.core.settings import Settings
from sparkx.core.text import Text

if TYPE_CHECKING:
    from sparkx.models.embedder import Embedder
    from sparkx.models.local.embedder import LocalEmbedder


class Embedders:
    def __init__(self, settings: Settings, given: "Embedder | None" = None) -> None:
        self.problem: Text | None = None
        self._settings = settings
        self._given_embedder = given
        self._loading: Future[LocalEmbedder | None] | None = None

    async def default(self) -> "Embedder | None":
        """None when it is switched off, or when `problem` says why it could not be loaded."""
        if self._given_embedder is not None:
            return self._given_embedder
        if self._settings.embedder.strip().lower() == "none":
            return None
        if self._loading is None:
            self._loading = Future()
            # A running future cannot be cancelled, so one caller who gives up does not fail the others.
            self._loading.set_running_or_notify_cancel()
            # Unlike asyncio's own threads, a daemon lets SparkX stop in the middle of a download.
            threading.Thread(target=self._load_embedder, args=[self._loading], daemon=True).start()
        return self._loading.result() if self._loading.done() else await asyncio.wrap_future(self._loading)

    async def aclose(self) -> None:
        loading = self._loading
        if loading and loading.done() and not loading.exception() and (loaded := loading.result()):
            loaded.close()

    def _load_embedder(self, loading: "Future[LocalEmbedder | None]") -> None:
        try:
            from sparkx.models.local.embedder import load_embedder

            loading.set_result(load_embedder(self._settings))
        except Unavailable as error:
            self.problem = error.message
            loading.set_result(None)
        except Exception as error:  # noqa: BLE001 - handed to the callers, who would otherwise wait for ever.
            loading.set_exception(error)
