"""Bring a database's schema up to date.

A migration is `migrations/versions/NNNN_name.py` with the revision `NNNN`. So the file names alone tell whether a
database is current, and most starts never import Alembic.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.rows import TupleRow

from sparkx.core.errors import DiskFull, Unavailable
from sparkx.core.text import Text
from sparkx.storage.database import DATABASE_DISK

MIGRATIONS = Path(__file__).parent / "migrations"
# Not Alembic's default name, which another program in the same database may use.
VERSION_TABLE = "sparkx_version"
SCHEMA_LOCK = int.from_bytes(b"sparkx")


def known_revisions() -> list[str]:
    """Oldest first."""
    return sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def migrate(conninfo: str, before: Callable[[psycopg.Connection[TupleRow], str], None] | None = None) -> None:
    """All pending migrations apply, or none. The vector extension must exist already.

    `before` gets the connection and the present revision, if there is one and it is about to change.
    """
    with psycopg.connect(conninfo, autocommit=True, client_encoding="utf8") as connection:
        if _is_current(connection):
            return
        # Closing the connection releases the lock.
        connection.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
        if not _is_current(connection):
            if before and (stored := _stored(connection)):
                before(connection, stored[0])
            with migrating(connection) as upgrade:
                upgrade("head")


def _stored(connection: psycopg.Connection[TupleRow]) -> list[str]:
    if connection.execute("SELECT to_regclass(%s)", [VERSION_TABLE]).fetchone() == (None,):
        return []
    return [revision for (revision,) in connection.execute(f"SELECT version_num FROM {VERSION_TABLE}")]


def _is_current(connection: psycopg.Connection[TupleRow]) -> bool:
    stored, known = _stored(connection), known_revisions()
    if unknown := next((revision for revision in stored if revision not in known), None):
        raise Unavailable(
            Text(
                f"The database (schema {unknown}) is newer than this SparkX (schema {known[-1]}). Upgrade SparkX.",
                f"数据库（结构版本 {unknown}）比当前 SparkX（结构版本 {known[-1]}）新。请升级 SparkX。",
            )
        )
    return stored == known[-1:]


@contextmanager
def migrating(connection: psycopg.Connection[TupleRow]) -> Iterator[Callable[[str], None]]:
    """One transaction, in which the function given migrates up to a revision. The connection ends with it."""
    from alembic import command
    from alembic.config import Config
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import DBAPIError

    connection.autocommit = False
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    engine = create_engine("postgresql+psycopg://", creator=lambda: connection, poolclass=NullPool)
    try:
        with engine.begin() as transaction:
            config.attributes.update(connection=transaction, version_table=VERSION_TABLE)
            yield lambda revision: command.upgrade(config, revision)
    except DBAPIError as error:
        if isinstance(error.orig, psycopg.errors.DiskFull):
            raise DiskFull(DATABASE_DISK) from error
        reason = str(error.orig).partition("\n")[0]
        raise Unavailable(
            Text(
                f"The database could not be migrated, and is unchanged: {reason}. "
                "SparkX needs a database of its own, owned by the user it connects as.",
                f"数据库迁移失败，内容未改动：{reason}。SparkX 需要独占一个数据库，且其所有者须为连接所用的用户。",
            )
        ) from error
