"""The steps of a restore in the database, all within its one transaction. None needs a superuser."""

import select
from collections.abc import Iterator
from contextlib import contextmanager

from psycopg import sql

from sparkx.core.errors import Conflict, InvalidInput
from sparkx.core.text import Text
from sparkx.storage.backup import catalogue
from sparkx.storage.backup.file import TOO_NEW, Manifest
from sparkx.storage.key_check import Connection

# Which rows of a table are somebody's work. Of a table that is not listed, all are.
_WORK = {
    "users": "name <> 'admin'",
    "agents": "name <> 'default' AND NOT is_example",
    "agent_revisions": "number > 1",
    "flows": "revision > 1",
    "flow_versions": "number > 1",
}
# What merely starting SparkX, or failing to restore, leaves behind.
_BOOKKEEPING = ("audit_log", "key_check", "released_blobs", "vector_spaces", "graph_mirror", "procrastinate_")


def require_empty(connection: Connection) -> None:
    for table in catalogue.tables(connection):
        query = sql.SQL("SELECT 1 FROM {} WHERE {} LIMIT 1")
        held = query.format(sql.Identifier(table), sql.SQL(_WORK.get(table, "true")))
        if not table.startswith(_BOOKKEEPING) and connection.execute(held).fetchone():
            raise Conflict(
                Text(
                    f"This install already holds data ({table}), and a restore fills only an empty one. "
                    "Set SPARKX_HOME to a new folder, and SPARKX_DATABASE_URL, if you use it, to a new database.",
                    f"此安装中已有数据（{table}），而恢复只能写入空的安装。"
                    "请将 SPARKX_HOME 设为新目录；若使用了 SPARKX_DATABASE_URL，请将其指向新的数据库。",
                )
            )


def drop(connection: Connection, objects: set[tuple[str, str]]) -> None:
    for kind, name in sorted(objects):
        connection.execute(f"DROP {kind} IF EXISTS {name} CASCADE")


def require_all_back(connection: Connection, dropped: set[tuple[str, str]]) -> None:
    """What the migrations did not make again was never SparkX's, and must not be lost."""
    if strangers := dropped - catalogue.objects(connection):
        name = min(strangers)[1]
        raise Conflict(
            Text(
                f"The database holds {name}, which is not SparkX's. Restore into a database of its own.",
                f"数据库中的 {name} 不属于 SparkX。请恢复到 SparkX 独占的数据库。",
            )
        )


def make_checkpoint_tables(connection: Connection, version: int | None) -> None:
    """As they were then. The first flow to run brings them up to date."""
    if version is None:
        return
    from langgraph.checkpoint.postgres.base import MIGRATIONS

    if version >= len(MIGRATIONS):
        raise InvalidInput(TOO_NEW)
    for statement in MIGRATIONS[: version + 1]:
        connection.execute(statement.replace(" CONCURRENTLY", ""))


@contextmanager
def open_to_rows(connection: Connection) -> Iterator[None]:
    """Inside, the tables start empty and take rows in any order. References are checked at the end."""
    keys, triggers = catalogue.foreign_keys(connection), catalogue.triggers(connection)
    for table, name, _ in keys:
        connection.execute(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
    for table, name in triggers:
        connection.execute(f"ALTER TABLE {table} DISABLE TRIGGER {name}")
    for table in catalogue.tables(connection):
        connection.execute(sql.SQL("DELETE FROM {}").format(sql.Identifier(table)))
    yield
    # The checks below, and the first searches, are planned by these statistics.
    for table in catalogue.tables(connection):
        connection.execute(sql.SQL("ANALYZE {}").format(sql.Identifier(table)))
    for table, name, definition in keys:
        connection.execute(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")
    for table, name in triggers:
        connection.execute(f"ALTER TABLE {table} ENABLE TRIGGER {name}")


def copy_in(connection: Connection, table: str, columns: list[str], parts: Iterator[bytes]) -> int:
    with connection.cursor() as cursor:
        with cursor.copy(sql.SQL("COPY {} FROM STDIN").format(catalogue.with_columns(table, columns))) as copy:
            for part in parts:
                copy.write(part)
                _drain(connection)
        return cursor.rowcount


def set_sequences(connection: Connection, manifest: Manifest) -> None:
    for name in catalogue.sequences(connection).keys() & manifest.sequences.keys():
        connection.execute("SELECT setval(quote_ident(%s), %s)", [name, manifest.sequences[name]])


def _drain(connection: Connection) -> None:
    """libpq would otherwise keep in memory all that the server has not yet taken."""
    while connection.pgconn.flush():
        if select.select([connection], [connection], [], 1)[0]:
            connection.pgconn.consume_input()
