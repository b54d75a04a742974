"""The embedding models of this process: the added ones, and the built-in one that SPARKX_EMBEDDER names."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from sparkx.core.errors import InvalidInput, NotFound, Unavailable
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.models.embedder import Embedder
from sparkx.models.endpoint import Endpoint
from sparkx.models.local.loading import LOCAL, LocalModels
from sparkx.models.remote.embedder import REMOTE_PREFIX, RemoteEmbedder
from sparkx.models.remote.embedding_api import SHORTENED, EmbeddingApi
from sparkx.models.remote.failures import Refused
from sparkx.models.remote.servers import Servers, search_seconds
from sparkx.models.store import ModelRecord, ModelStore
from sparkx.storage.database import Database

if TYPE_CHECKING:
    from sparkx.models.local.embedder import LocalEmbedder

BUILT_IN = "builtin"
SPACE_COLUMNS = "s.id, s.embedder AS identity, s.dimensions, s.model"

_TEST_TEXTS = ("A short test.", "一个简短的测试。")


@dataclass(frozen=True, slots=True)
class Space:
    """The vectors of one embedder."""

    id: int
    identity: str
    dimensions: int
    model: str

    @property
    def is_remote(self) -> bool:
        return self.identity.startswith(REMOTE_PREFIX)

    @property
    def label(self) -> str:
        """Safe to show: it leaves out where a model's folder lies."""
        path = PurePath(self.model or BUILT_IN)
        return path.name if path.is_absolute() else self.model or BUILT_IN


class Embedders:
    def __init__(
        self, db: Database, settings: Settings, store: ModelStore, servers: Servers, given: Embedder | None = None
    ) -> None:
        # Why the last look for the default embedder found none.
        self.problem: Text | None = None
        self._db = db
        self._store = store
        self._servers = servers
        self._given = given
        self._built_in = None if given is None and settings.embedder.strip().lower() == "none" else settings.embedder
        self._local = LocalModels(partial(_load, settings))
        self._apis: dict[Endpoint, EmbeddingApi] = {}
        self._learnt_dimensions: dict[Endpoint, int] = {}

    async def names(self) -> list[str]:
        """What `named` takes, the default first."""
        return list(dict.fromkeys([*(r.name for r in await self._records()), *([BUILT_IN] if self._built_in else [])]))

    async def default(self) -> Embedder | None:
        """For new bases. None when there is none, or when `problem` says why it cannot be had."""
        names = await self.names()
        try:
            embedder = await self.named(names[0]) if names else None
        except (Unavailable, NotFound) as error:
            self.problem = error.message
            return None
        self.problem = None
        return embedder

    async def begin_loading(self) -> None:
        """The built-in one, on a thread, if it is the default. `default` then waits for it."""
        if self._built_in and not self._given and (await self.names())[0] == BUILT_IN:
            self._local.begin(self._built_in)

    async def named(self, name: str) -> Embedder:
        """Raises `NotFound` or `Unavailable`."""
        records = await self._records()
        record = next((each for each in records if each.name == name), None)
        if record and record.base_url != LOCAL:
            return self._remote(records, record.model, await self._dimensions(record))
        if record:
            return await self._local_model(record.model)
        if name == BUILT_IN and self._built_in:
            return await self._local_model(self._built_in)
        raise NotFound(
            Text(
                f"There is no embedding model named {name}. An admin can add one with /model add.",
                f"没有名为 {name} 的向量模型。管理员可用 /model add 添加。",
            )
        )

    async def built_in(self) -> Embedder | None:
        """For text that must not leave the machine. None if it is switched off or cannot be had."""
        with suppress(Unavailable):
            return await self._local_model(self._built_in) if self._built_in else None
        return None

    async def of_base(self, base_id: int) -> Embedder | None:
        """The one that the base's vectors come from, or the default while it has none. None if it cannot be had."""
        space = await self._db.record(
            Space,
            f"SELECT {SPACE_COLUMNS} FROM vector_spaces s JOIN knowledge_bases b ON b.space_id = s.id WHERE b.id = %s",
            [base_id],
        )
        if space is None:
            return await self.default()
        with suppress(Unavailable):
            return await self.of_space(space)
        return None

    async def of_space(self, space: Space) -> Embedder | None:
        """Never another model. None for a local one while those are switched off. Raises `Unavailable`."""
        if space.is_remote:
            return self._remote(await self._records(), space.model, space.dimensions)
        for embedder in (self._given, *self._local.loaded()):
            if embedder and embedder.identity == space.identity:
                return embedder
        added = [record.model for record in await self._records() if record.base_url == LOCAL]
        if not (self._built_in or added):
            return None
        # A base keeps its model when SPARKX_EMBEDDER changes, and finds it again when its folder has moved.
        for source in dict.fromkeys(filter(None, [space.model, self._built_in, *added])):
            with suppress(Unavailable):
                if (embedder := await self._local_model(source)).identity == space.identity:
                    return embedder
        raise _gone(space.label)

    async def check(self, endpoint: Endpoint) -> dict[str, Any]:
        """Make a test call, and return the options learnt. Raises `Unavailable` or `InvalidInput`."""
        wanted = endpoint.dimensions
        if endpoint.base_url == LOCAL:
            dimensions = (await self._local_model(endpoint.model, again=True)).dimensions
        else:
            dimensions = await self._width(replace(endpoint, dialect=None), endpoint.timeout_seconds)
            if wanted and wanted < dimensions:
                with suppress(Refused):
                    if await self._width(replace(endpoint, dialect=SHORTENED), endpoint.timeout_seconds) == wanted:
                        return {"dimensions": wanted, "dialect": SHORTENED}
        if wanted and wanted != dimensions:
            raise InvalidInput(
                Text(
                    f"The model {endpoint.name} gives {dimensions:,} dimensions, not {wanted:,}. Add it without "
                    "--dimensions.",
                    f"模型 {endpoint.name} 的向量是 {dimensions} 维，而不是 {wanted} 维。添加时请去掉 --dimensions。",
                )
            )
        return {"dimensions": dimensions}

    def close(self) -> None:
        self._local.close()

    async def _records(self) -> list[ModelRecord]:
        return [record for record in await self._store.all() if record.kind == "embedding"]

    async def _local_model(self, source: str, *, again: bool = False) -> Embedder:
        if self._given and source == self._built_in:
            return self._given
        return await self._local.get(source, again=again)

    def _remote(self, records: list[ModelRecord], model: str, dimensions: int) -> Embedder:
        """A model that was added without a test call has no known dimensions, but each reply is checked."""
        same = [
            record
            for record in records
            if record.base_url != LOCAL
            and record.model == model
            and record.options.get("dimensions") in (None, dimensions)
        ]
        if not same:
            raise _gone(model)
        return RemoteEmbedder(same, dimensions, self._servers, self._api)

    def _api(self, endpoint: Endpoint) -> EmbeddingApi:
        return self._apis.setdefault(endpoint, EmbeddingApi(self._servers, endpoint))

    async def _dimensions(self, record: ModelRecord) -> int:
        if stored := record.options.get("dimensions"):
            return int(stored)
        if (endpoint := self._store.endpoint(record)) not in self._learnt_dimensions:
            self._learnt_dimensions[endpoint] = await self._servers.first_answer(
                [record], lambda at: self._width(at, search_seconds(at))
            )
        return self._learnt_dimensions[endpoint]

    async def _width(self, endpoint: Endpoint, seconds: float) -> int:
        return len((await self._api(endpoint).embed(_TEST_TEXTS, seconds))[0])


def _gone(model: str) -> Unavailable:
    return Unavailable(
        Text(
            f"The embedding model {model} is no longer available. Add it again with /model add, or move to another "
            "with /kb reindex.",
            f"向量模型 {model} 已不可用。请用 /model add 重新添加，或用 /kb reindex 换用其他模型。",
        )
    )


def _load(settings: Settings, source: str) -> "LocalEmbedder":
    from sparkx.models.local.embedder import load_embedder

    return load_embedder(settings, source)
