"""The store of this process."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial

from sparkx.core.settings import Settings
from sparkx.graph.stores import feed
from sparkx.graph.stores.mirror import Mirror
from sparkx.graph.stores.neo4j_store import Neo4jStore
from sparkx.graph.stores.postgres import PostgresStore
from sparkx.graph.stores.store import GraphStore
from sparkx.models.gateway import Models
from sparkx.storage.database import Database


def store_of(db: Database, models: Models) -> GraphStore:
    mirror = mirror_of(models)
    return Neo4jStore(db, mirror, PostgresStore(db)) if mirror else PostgresStore(db)


def mirror_of(models: Models) -> Mirror | None:
    """None when Neo4j is not configured."""
    return models.fitted.get(Mirror)


@asynccontextmanager
async def open_stores(
    db: Database, models: Models, settings: Settings
) -> AsyncIterator[list[Callable[[], Awaitable[None]]]]:
    """Yields the rounds for a worker. Nothing connects yet, so SparkX starts while Neo4j is down."""
    tidying = partial(feed.turn_off_if_unread, db)
    if settings.neo4j is None:
        yield [tidying]
        return
    # The driver is slow to import, and most installs have no use for it.
    from sparkx.graph.stores.bolt import Bolt

    async with aclosing(Mirror(db, Bolt(settings.neo4j), settings.neo4j_seconds)) as mirror:
        models.fitted[Mirror] = mirror
        yield [tidying, mirror.follow]
