"""What the database holds, as Postgres's own catalogue tells it, so that a new table needs no change here."""

from collections.abc import Iterator

from psycopg import sql

from sparkx.storage.key_check import Connection
from sparkx.storage.migrate import VERSION_TABLE

# Text forms must not hang on either server's settings, and a long copy must not be cut off by them.
SESSION = """
    SET DateStyle = 'ISO, YMD'; SET IntervalStyle = postgres; SET extra_float_digits = 3; SET TimeZone = UTC;
    SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET synchronize_seqscans = off
"""

_HERE = "(SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
# Neither an extension's, nor the sequence of a column, which goes with its table.
_FREE = "NOT EXISTS (SELECT FROM pg_depend WHERE classid = o.tableoid AND objid = o.oid AND deptype IN ('e', 'a', 'i'))"
_RELATIONS = f"pg_class o WHERE relnamespace = {_HERE} AND pg_has_role(relowner, 'USAGE') AND {_FREE}"
_OBJECTS = f"""
    SELECT CASE relkind WHEN 'r' THEN 'TABLE' WHEN 'S' THEN 'SEQUENCE' ELSE 'VIEW' END,
           oid::regclass::text
    FROM {_RELATIONS} AND relkind IN ('r', 'S', 'v')
    UNION ALL SELECT 'ROUTINE', oid::regprocedure::text FROM pg_proc o
    WHERE pronamespace = {_HERE} AND pg_has_role(proowner, 'USAGE') AND {_FREE}
    UNION ALL SELECT 'TYPE', oid::regtype::text FROM pg_type o
    WHERE typnamespace = {_HERE} AND pg_has_role(typowner, 'USAGE') AND {_FREE}
"""
_COLUMNS = f"""
    SELECT relname::text, ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = o.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum
    ) FROM {_RELATIONS} AND relkind = 'r' AND relpersistence = 'p' AND relname <> '{VERSION_TABLE}' ORDER BY 1
"""
_OWN_TABLES = f"SELECT oid FROM {_RELATIONS}"
_BLOB_TABLES = "SELECT DISTINCT tgrelid::regclass::text FROM pg_trigger WHERE tgfoid = 'release_blob'::regproc"


def tables(connection: Connection) -> dict[str, list[str]]:
    """With their columns. Unlogged tables are left out, as they hold nothing that outlasts a crash."""
    return dict(connection.execute(_COLUMNS).fetchall())


def sequences(connection: Connection) -> dict[str, int | None]:
    """The last value of each, or None if it has given none."""
    query = "SELECT sequencename::text, last_value FROM pg_sequences WHERE schemaname = current_schema()"
    return dict(connection.execute(query).fetchall())


def objects(connection: Connection) -> set[tuple[str, str]]:
    """Kinds and quoted names, as DROP takes them."""
    return set(connection.execute(_OBJECTS))


def foreign_keys(connection: Connection) -> list[tuple[str, str, str]]:
    """Quoted table, quoted name and definition."""
    return connection.execute(
        "SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint"
        f" WHERE contype = 'f' AND conrelid IN ({_OWN_TABLES})"
    ).fetchall()


def triggers(connection: Connection) -> list[tuple[str, str]]:
    """Quoted table and quoted name of those that are on."""
    return connection.execute(
        "SELECT tgrelid::regclass::text, quote_ident(tgname) FROM pg_trigger"
        f" WHERE NOT tgisinternal AND tgenabled = 'O' AND tgrelid IN ({_OWN_TABLES})"
    ).fetchall()


def referred_blobs(connection: Connection) -> Iterator[str]:
    """Inside a transaction. A passage from a connector is a version with no original."""
    selects = [
        f"SELECT blob FROM {table}" + " WHERE format <> 'remote'" * (table == "versions")
        for (table,) in connection.execute(_BLOB_TABLES)
    ]
    with connection.cursor("blobs") as cursor:
        cursor.execute(f"SELECT DISTINCT blob FROM ({' UNION ALL '.join(selects)}) referred ORDER BY 1")
        yield from (digest for (digest,) in cursor)


def with_columns(table: str, columns: list[str]) -> sql.Composed:
    return sql.SQL("{} ({})").format(sql.Identifier(table), sql.SQL(", ").join(map(sql.Identifier, columns)))
