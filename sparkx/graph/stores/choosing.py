"""The store of this process."""

from sparkx.graph.stores.postgres import PostgresStore
from sparkx.graph.stores.store import GraphStore
from sparkx.models.gateway import Models
from sparkx.storage.database import Database


def store_of(db: Database, models: Models) -> GraphStore:
    return PostgresStore(db)
