"""Finding a langchain-postgres table, its columns and its index in the database's catalogue."""

from collections.abc import Iterable
from typing import Any

import psycopg
from psycopg import sql

from sparkx.connectors.connector import Options
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

Connection = psycopg.AsyncConnection[tuple[Any, ...]]

COLLECTIONS = "langchain_pg_collection"
OPERATORS = {"cosine": "<=>", "l2": "<->", "ip": "<#>"}

_SHARED_TABLE = "langchain_pg_embedding"
_NAMES_SHOWN = 10
# Best first: a table on the search path, and a column with the library's default name.
_VECTOR_COLUMNS = """
    SELECT nspname::text, relname::text, attname::text, atttypmod, ARRAY(
        SELECT attname::text FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = c.oid AND attnum > 0 AND typcategory = 'S' ORDER BY attnum
    ), (
        SELECT min(substring(opcname FROM '_(cosine|l2|ip)_ops$'))
        FROM pg_index JOIN pg_opclass o ON o.oid = indclass[0]
        WHERE indrelid = c.oid AND indkey[0] = a.attnum
    )
    FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid JOIN pg_class c ON c.oid = attrelid
    JOIN pg_namespace n ON n.oid = relnamespace
    WHERE typname IN ('vector', 'halfvec') AND relkind IN ('r', 'p', 'v', 'm', 'f')
    ORDER BY NOT pg_table_is_visible(c.oid), nspname, relname, attname <> 'embedding', attnum
"""


async def of(connection: Connection, given: Options) -> Options:
    """`given` has a `table` or a `collection`, and perhaps the `column` that holds the text.

    Rows are ordered by the distance of the table's index, since another would make each search read all of it.
    """
    collection = given.get("collection")
    wanted = given.get("table") or (collection and _SHARED_TABLE)
    found = await (await connection.execute(_VECTOR_COLUMNS)).fetchall()
    row = next((each for each in found if wanted in (each[1], f"{each[0]}.{each[1]}")), None)
    if row is None:
        names = (table if schema == "public" else f"{schema}.{table}" for schema, table, *_ in found)
        raise _choose(Text("a table with vectors", "含向量的表"), "--table", names)
    schema, table, vector_column, dimensions, text_columns, distance = row
    column = given.get("column") or ("document" if table == _SHARED_TABLE else "content")
    if column not in text_columns:
        raise _choose(Text("the column that holds the text", "存放文本的列"), "--column", text_columns)
    if collection or table == _SHARED_TABLE:
        listing = sql.SQL("SELECT name FROM {} ORDER BY 1").format(sql.Identifier(schema, COLLECTIONS))
        collections = [name for (name,) in await (await connection.execute(listing)).fetchall()]
        if collection not in collections:
            raise _choose(Text("a collection", "集合"), "--collection", collections)
    layout = {"schema": schema, "table": table, "column": column, "vector_column": vector_column}
    layout |= {"distance": distance or "cosine", "dimensions": str(dimensions)}
    return layout | ({"collection": collection} if collection else {})


def _choose(what: Text, option: str, names: Iterable[str]) -> InvalidInput:
    known = list(dict.fromkeys(names))
    shown = ", ".join([*known[:_NAMES_SHOWN], *["…"] * (len(known) > _NAMES_SHOWN)]) or "—"
    return InvalidInput(
        Text(f"Name {what.en} with {option}. The database has: {shown}", f"请用 {option} 指定{what.zh}。现有：{shown}")
    )
