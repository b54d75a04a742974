"""What the processes of one install tell each other through Redis. All of it may be lost: PostgreSQL has the facts.

So nothing here raises or waits long. Without Redis, or while it is down, callers get None and do without.
"""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from sparkx.core.errors import InvalidInput
from sparkx.core.tasks import end
from sparkx.core.text import Text

if TYPE_CHECKING:
    from redis.asyncio import Redis

logger = logging.getLogger(__name__)

Listener = Callable[[Any], object]

_ANSWER_SECONDS, _PING_SECONDS, _RETRY_SECONDS = 1, 2, 1
_MOST_UNSENT = 10_000
_BAD_URL = Text(
    "SPARKX_REDIS_URL is not valid. Write it as redis://:PASSWORD@HOST:6379/0, or with rediss:// for TLS.",
    "SPARKX_REDIS_URL 无效。请写成 redis://:密码@主机:6379/0，使用 TLS 时写 rediss://。",
)


class Peers:
    """`is_leaving` is set once this process cuts its work short in order to exit."""

    def __init__(self, redis: "Redis | None" = None, prefix: str = "") -> None:
        self.is_up = self.is_leaving = False
        self._redis, self._prefix, self._name = redis, prefix, uuid4().hex
        self._listeners: dict[str, list[Listener]] = defaultdict(list)
        self._unsent: asyncio.Queue[tuple[object, ...]] = asyncio.Queue(_MOST_UNSENT)
        self._has_tried = asyncio.Event()

    @property
    def is_configured(self) -> bool:
        return self._redis is not None

    def key(self, name: str) -> str:
        """Several installs can share one Redis."""
        return f"sparkx:{self._prefix}:{name}"

    async def ask(self, *command: object) -> Any:
        if not (self._redis and self.is_up):
            return None
        from redis import RedisError

        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await self._redis.execute_command(*command)  # type: ignore[no-untyped-call]
        except (RedisError, OSError) as error:
            self._lost(error)
            return None

    def send(self, *command: object) -> None:
        """As `ask`, for a command whose reply nobody waits for."""
        if self.is_up:
            with suppress(asyncio.QueueFull):
                self._unsent.put_nowait(command)

    def tell_others(self, topic: str, data: Any = None) -> None:
        self.send("PUBLISH", self.key("news"), json.dumps([self._name, topic, data]))

    def tell(self, topic: str) -> None:
        """This process too. Call it after the commit that it tells of."""
        self._hear(topic, None)
        self.tell_others(topic)

    def listen(self, topic: str, listener: Listener) -> None:
        self._listeners[topic].append(listener)

    @contextmanager
    def awaiting(self, topic: str) -> Iterator["Bell"]:
        self.listen(topic, (bell := Bell()).ring)
        try:
            yield bell
        finally:
            self._listeners[topic].remove(bell.ring)
            if not self._listeners[topic]:
                del self._listeners[topic]

    def _hear(self, topic: str, data: Any) -> None:
        for listener in list(self._listeners.get(topic, ())):
            listener(data)

    def _lost(self, error: Exception) -> None:
        if self.is_up or not self._has_tried.is_set():
            logger.warning("Redis does not answer (%s), so SparkX goes on without it", type(error).__name__)
        self.is_up = False

    async def _keep_sending(self) -> None:
        while True:
            await self.ask(*await self._unsent.get())
            self._unsent.task_done()

    async def _keep_listening(self, redis: "Redis") -> None:
        while True:
            try:
                await self._listen(redis)
            except Exception as error:  # noqa: BLE001
                self._lost(error)
            self._has_tried.set()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _listen(self, redis: "Redis") -> None:
        """Until Redis is lost. A server that has frozen closes no connection, so it is pinged."""
        await redis.connection_pool.disconnect()
        async with redis.pubsub(ignore_subscribe_messages=True) as news:
            await news.subscribe(self.key("news"))
            await redis.ping()
            if self._has_tried.is_set():
                logger.warning("Redis answers again")
            self.is_up = True
            self._has_tried.set()
            while self.is_up:
                if message := await news.get_message(timeout=_PING_SECONDS):
                    sender, topic, data = json.loads(message["data"])
                    if sender != self._name:
                        self._hear(topic, data)
                else:
                    await self.ask("PING")


class Bell:
    """Cuts a pause between two polls short."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def ring(self, _data: object = None) -> None:
        self._rung.set()

    async def wait(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._rung.wait()
        was_rung = self._rung.is_set()
        self._rung.clear()
        return was_rung


@asynccontextmanager
async def open_peers(url: str | None, prefix: str) -> AsyncIterator[Peers]:
    if url is None:
        yield Peers()
        return
    from redis.asyncio import BlockingConnectionPool, Redis

    try:
        limits = {"socket_connect_timeout": _ANSWER_SECONDS, "socket_timeout": 2 * _PING_SECONDS, "max_connections": 32}
        redis = Redis.from_pool(BlockingConnectionPool.from_url(url.strip(), **limits))
    except ValueError:
        raise InvalidInput(_BAD_URL) from None
    peers = Peers(redis, prefix)
    tasks = [asyncio.create_task(peers._keep_listening(redis)), asyncio.create_task(peers._keep_sending())]
    try:
        await peers._has_tried.wait()
        yield peers
        await peers._unsent.join()
    finally:
        for task in tasks:
            await end(task)
        await redis.aclose()
