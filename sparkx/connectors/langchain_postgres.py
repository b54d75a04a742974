"""A table that langchain-postgres wrote: PGVectorStore's own, or a collection in the older PGVector's shared one.

It is read with plain SQL, because opening it with the library would create tables and an extension.
"""

import math
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import PurePosixPath
from typing import Any

import psycopg
from psycopg import sql

from sparkx.connectors import langchain_layout
from sparkx.connectors.connector import Asked, ConnectorFailure, Item, Link, Options
from sparkx.connectors.langchain_layout import Connection
from sparkx.core.errors import InvalidInput
from sparkx.core.tasks import cancellable
from sparkx.core.text import Text
from sparkx.models.embedder import Embedder, Vectors

_ROWS_TRIED = 3
# The same model gives a text nearly its stored vector, even quantised. Another model's is all but unrelated to it.
_SAME_MODEL = 0.5
# Without it, libpq would send a password from the server's own ~/.pgpass to whatever host was named.
_NO_PASSWORD_FILE = os.path.join(os.devnull, "none")
_LONGEST_MESSAGE = 200
_NO_EMBEDDER = Text(
    "The embedding model that made the table is not available. Check it with /model, or name another with --model.",
    "生成该表的向量模型不可用。请用 /model 检查，或用 --model 指定其他模型。",
)

_ROWS = "FROM {table} t WHERE {in_collection} AND {embedding} IS NOT NULL AND {content} <> ''"
_SAMPLE = f"SELECT {{content}}::text, {{embedding}}::real[] {_ROWS} LIMIT {_ROWS_TRIED}"
_NEAREST = f"""
    SELECT {{content}}::text, 1 - ({{embedding}} <=> {{vector}}), to_jsonb(t) - {{embedding_name}} - {{content_name}}
    FROM (SELECT * {_ROWS} ORDER BY {{embedding}} {{operator}} {{vector}} LIMIT {{count}}) t ORDER BY 2 DESC
"""
_IN_COLLECTION = "collection_id = (SELECT uuid FROM {} WHERE name = {})"


async def check(link: Link, embedder: Embedder | None) -> Options:
    if embedder is None:
        raise ConnectorFailure(_NO_EMBEDDER)
    options, rows = await cancellable(_sample(link))
    for _, stored in rows:
        if len(stored) != embedder.dimensions:
            raise InvalidInput(_other_model(embedder, len(stored)))
    if rows:
        made = await embedder.embed_queries([text for text, _ in rows])
        cosines = [vector @ stored / (math.hypot(*stored) or 1) for vector, (_, stored) in zip(made, rows, strict=True)]
        if max(cosines) < _SAME_MODEL:
            raise InvalidInput(_other_model(embedder, embedder.dimensions))
    elif (declared := int(options["dimensions"])) > 0 and declared != embedder.dimensions:
        raise InvalidInput(_other_model(embedder, declared))
    return {**options, "dimensions": str(embedder.dimensions)}


async def find(link: Link, asked: Asked) -> list[Item]:
    if asked.vector is None:
        raise ConnectorFailure(_NO_EMBEDDER)
    options = link.connector.options
    rows = await cancellable(_nearest(link, asked.vector, asked.count))
    return [_item(text, cosine, fields, options.get("collection") or options["table"]) for text, cosine, fields in rows]


async def _sample(link: Link) -> tuple[Options, list[tuple[Any, ...]]]:
    async with _opened(link) as connection:
        options = await langchain_layout.of(connection, link.connector.options)
        return options, await (await connection.execute(_statement(_SAMPLE, options))).fetchall()


async def _nearest(link: Link, vector: Vectors, count: int) -> list[tuple[Any, ...]]:
    # As a literal of no type it suits `vector` and `halfvec` alike.
    statement = _statement(_NEAREST, link.connector.options, vector=str(vector.tolist()), count=count)
    async with _opened(link) as connection:
        return await (await connection.execute(statement)).fetchall()


def _statement(template: str, options: Options, **values: Any) -> sql.Composed:
    collections = sql.Identifier(options["schema"], langchain_layout.COLLECTIONS)
    name = options.get("collection")
    return sql.SQL(template).format(
        table=sql.Identifier(options["schema"], options["table"]),
        in_collection=sql.SQL(_IN_COLLECTION).format(collections, name) if name else True,
        content=sql.Identifier(options["column"]),
        content_name=options["column"],
        embedding=sql.Identifier(options["vector_column"]),
        embedding_name=options["vector_column"],
        operator=sql.SQL(langchain_layout.OPERATORS[options["distance"]]),
        **values,
    )


@asynccontextmanager
async def _opened(link: Link) -> AsyncIterator[Connection]:
    """One transaction, which is read-only whatever the account may do, and is never committed."""
    password = link.key
    try:
        connection = await Connection.connect(
            link.connector.url,
            password=password,
            passfile=_NO_PASSWORD_FILE,
            application_name="sparkx connector",
            client_encoding="utf8",
        )
        try:
            await connection.set_read_only(True)
            await connection.execute("SELECT set_config('statement_timeout', %s, true)", [f"{link.connector.seconds}s"])
            yield connection
        finally:
            await connection.close()
    except psycopg.errors.QueryCanceled:
        raise TimeoutError from None
    except psycopg.Error as error:
        said = str(error).strip().partition("\n")[0].rpartition("failed: ")[2]
        raise ConnectorFailure(_refusal(said.replace(password, "***") if password else said)) from None


def _refusal(said: str) -> Text:
    said = " ".join(said.split())[:_LONGEST_MESSAGE]
    if "dimensions" in said:
        return Text(
            f"The table now holds vectors of another model ({said}). Name that model with --model.",
            f"表中的向量已改由其他模型生成（{said}）。请用 --model 指定该模型。",
        )
    return Text(
        f"The database cannot be read ({said}). Check the address, the password and the account's rights.",
        f"无法读取数据库（{said}）。请检查地址、密码和账号权限。",
    )


def _other_model(embedder: Embedder, dimensions: int) -> Text:
    model, own = PurePosixPath(embedder.model).name, embedder.dimensions
    advice = Text(
        "Add the model that made the table with /model add, and name it with --model.",
        "请用 /model add 添加生成该表的模型，再用 --model 指定它。",
    )
    if dimensions == own:
        return Text(
            f"The table's vectors were not made by {model}. {advice.en}",
            f"表中的向量不是由 {model} 生成的。{advice.zh}",
        )
    return Text(
        f"The table's vectors have {dimensions:,} dimensions, but {model} gives {own:,}. {advice.en}",
        f"表中的向量是 {dimensions} 维，而 {model} 的向量是 {own} 维。{advice.zh}",
    )


def _item(text: str, cosine: float, columns: Mapping[str, Any], otherwise: str) -> Item:
    """Metadata is in columns of its own, or in one column of JSON."""
    nested = {name: value for column in columns.values() if isinstance(column, dict) for name, value in column.items()}
    fields = {name: str(value) for name, value in (*nested.items(), *columns.items()) if value is not None}
    source = fields.get("source", "")
    url = fields.get("url") or source
    name = fields.get("title") or PurePosixPath(source.replace("\\", "/")).name or otherwise
    # The PDF loaders count `page` from 0.
    pages = [int(fields[key]) + first for key, first in (("page_number", 0), ("page", 1)) if _is_page(fields.get(key))]
    return Item(name, url, text, page=next(iter(pages), None), cosine=0.0 if math.isnan(cosine) else cosine)


def _is_page(value: str | None) -> bool:
    return value is not None and value.isdecimal() and len(value) < 7
