"""Runs one SELECT in a DuckDB that holds the named tables and can reach nothing else. It runs in a child process."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparkx.ingest.child import Ask
from sparkx.tools.tables.columns import quoted

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_ROWS = 200
MEMORY_MB = 1000

_LONGEST_CELL = 500
_LONGEST_ERROR = 600
_ROW_MAKERS = ("range", "generate_series", "unnest")
_ONE_SELECT = "Give exactly one SELECT statement. The tables cannot be changed, and PIVOT needs an IN list."


@dataclass(frozen=True)
class Refusal:
    """What is wrong with a query, for the model that wrote it."""

    reason: str


@dataclass(frozen=True)
class Named:
    """The names that a query reads from. Those that it `defines` with WITH need not be tables."""

    reads: frozenset[str]
    defines: frozenset[str]


@dataclass(frozen=True)
class Rows:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_cut: bool


def connect(memory_mb: int = MEMORY_MB) -> "DuckDBPyConnection":
    import duckdb

    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": f"{memory_mb}MB",
            # Otherwise it would spill to disk without bound.
            "temp_directory": "",
            "threads": 2,
        }
    )


def names_in(ask: Ask, sql: str) -> Named | Refusal:
    """DuckDB's own parser reads the query, and gives a tree only for SELECT."""
    with connect() as connection:
        tree = json.loads(connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [sql]).fetchall()[0][0])
    if tree["error"] and tree["error_type"] == "parser":
        return Refusal(f"{tree['error_message'][:_LONGEST_ERROR]}. Put names in double quotes and texts in single.")
    if tree["error"] or len(tree["statements"]) != 1:
        return Refusal(_ONE_SELECT)
    nodes = list(_nodes(tree))
    if any(map(_asks_the_catalogue, nodes)):
        return Refusal("A query sees only the tables that it names. Call tables.list to see them all.")
    functions = {node["function"].get("function_name") for node in nodes if node.get("type") == "TABLE_FUNCTION"}
    if refused := functions.difference(_ROW_MAKERS):
        return Refusal(f"{refused.pop()}() is not available. Select from a table that tables.list names.")
    return Named(
        frozenset(node["table_name"].lower() for node in nodes if node.get("type") == "BASE_TABLE"),
        frozenset(entry["key"].lower() for node in nodes for entry in node.get("cte_map", {}).get("map", ())),
    )


def run(ask: Ask, sql: str, files: Mapping[str, Path], memory_mb: int) -> Rows | Refusal:
    """`files` are the Parquet files of the tables, by name."""
    import duckdb

    try:
        with connect(memory_mb) as connection:
            for name, path in files.items():
                connection.execute(f"CREATE TABLE {quoted(name)} AS FROM read_parquet(?)", [str(path)])
            connection.execute("SET enable_external_access = false; SET lock_configuration = true")
            return _selected(connection, sql)
    except duckdb.OutOfMemoryException:
        return Refusal(f"The query needs more than {memory_mb} MB of memory. Filter or group the rows sooner.")
    except duckdb.Error as error:
        return Refusal(str(error).partition("\n\nLINE ")[0][:_LONGEST_ERROR])


def _selected(connection: "DuckDBPyConnection", sql: str) -> Rows | Refusal:
    import duckdb

    if [each.type for each in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
        return Refusal(_ONE_SELECT)
    relation = connection.sql(sql)
    header = relation.columns
    texts = (_as_text(f"#{at}", str(kind)) for at, kind in enumerate(relation.types, 1))
    rows = relation.limit(MOST_ROWS + 1).project(", ".join(texts)).fetchall()
    cut = [[cell if len(cell) <= _LONGEST_CELL else cell[:-1] + "…" for cell in row] for row in rows[:MOST_ROWS]]
    return Rows(header, cut, len(rows) > MOST_ROWS)


def _as_text(column: str, kind: str) -> str:
    """A double is good for 15 digits, and the rest is noise that a model would repeat."""
    text = f"printf('%.15g', {column})" if kind == "DOUBLE" else f"{column}::VARCHAR"
    return f"coalesce(left({text}, {_LONGEST_CELL + 1}), 'NULL')"


def _asks_the_catalogue(node: Mapping[str, Any]) -> bool:
    is_show = node.get("type") == "SHOW_REF" and not node.get("query")
    return is_show or node.get("schema_name") == "information_schema"


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node
