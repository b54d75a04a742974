"""Is this a database that SparkX can use? Each refusal names the fix."""

import re

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import TupleRow

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text
from sparkx.storage.migrate import SCHEMA_LOCK

# Iterative index scans, which filtered search depends on, came with 0.8.
OLDEST_PGVECTOR = (0, 8)

# Runs the arithmetic and the index code that a build for a newer processor would crash in.
VECTOR_SELF_TEST = """
CREATE TEMPORARY TABLE vector_self_test ON COMMIT DROP AS
    SELECT l2_normalize(array_fill(n, ARRAY[64])::vector + array_fill(1, ARRAY[64])::vector)::halfvec(64) AS embedding
    FROM generate_series(1, 8) n;
CREATE INDEX ON vector_self_test USING hnsw (embedding halfvec_cosine_ops);
SELECT embedding <#> embedding, embedding::vector <=> embedding::vector FROM vector_self_test
"""

_UNSUPPORTED_PROCESSOR = Text(
    "The database crashed in its first vector calculation: this processor probably lacks AVX2. "
    "Enable AVX2 for the virtual machine, or set SPARKX_DATABASE_URL to a PostgreSQL with pgvector built for it.",
    "数据库在首次向量计算时崩溃：此处理器可能不支持 AVX2。"
    "请为虚拟机启用 AVX2，或将 SPARKX_DATABASE_URL 指向带有适配此处理器的 pgvector 的 PostgreSQL。",
)
_NO_PGVECTOR = Text(
    "The database server lacks pgvector. Install pgvector 0.8 or later on it, or unset SPARKX_DATABASE_URL.",
    "数据库服务器缺少 pgvector。请在其上安装 pgvector 0.8 或更高版本，或取消设置 SPARKX_DATABASE_URL。",
)
_MAY_NOT_CREATE_EXTENSION = Text(
    "The database user may not enable pgvector. Have a superuser run CREATE EXTENSION vector in that database.",
    "该数据库用户无权启用 pgvector。请让超级用户在该数据库中执行 CREATE EXTENSION vector。",
)
_WRONG_PASSWORD = Text(
    "The database refused the user name or password. Correct them in SPARKX_DATABASE_URL.",
    "数据库拒绝了用户名或密码。请在 SPARKX_DATABASE_URL 中更正。",
)


def prepare_database(conninfo: str) -> None:
    """Check the encoding, and enable and try pgvector on first use."""
    with _connect(conninfo) as connection:
        _require_utf8(connection)
        if _installed_pgvector(connection) is None:
            _enable_pgvector(connection)
        _require_recent(_installed_pgvector(connection) or "0")


def _connect(conninfo: str) -> psycopg.Connection[TupleRow]:
    try:
        return psycopg.connect(conninfo, autocommit=True, client_encoding="utf8")
    except psycopg.Error as error:
        reason = str(error).partition("\n")[0].removeprefix("connection failed: ")
    if "password authentication failed" in reason or "no password supplied" in reason:
        raise Unavailable(_WRONG_PASSWORD)
    if password := conninfo_to_dict(conninfo).get("password"):
        reason = reason.replace(str(password), "***")
    reason = " ".join(reason.split())
    raise Unavailable(
        Text(
            f"Cannot connect to the database: {reason}. Check that it is running and SPARKX_DATABASE_URL is right.",
            f"无法连接数据库：{reason}。请确认数据库正在运行，且 SPARKX_DATABASE_URL 正确。",
        )
    )


def _require_utf8(connection: psycopg.Connection[TupleRow]) -> None:
    encoding = connection.info.parameter_status("server_encoding")
    if encoding != "UTF8":
        create = "CREATE DATABASE sparkx ENCODING 'UTF8' TEMPLATE template0"
        raise Unavailable(
            Text(
                f"The database's encoding is {encoding}, not UTF8. Run {create}, and name it in SPARKX_DATABASE_URL.",
                f"数据库编码为 {encoding}，而非 UTF8。请执行 {create}，并在 SPARKX_DATABASE_URL 中使用该数据库。",
            )
        )


def _installed_pgvector(connection: psycopg.Connection[TupleRow]) -> str | None:
    row = connection.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'").fetchone()
    return str(row[0]) if row else None


def _enable_pgvector(connection: psycopg.Connection[TupleRow]) -> None:
    offer = connection.execute("SELECT default_version FROM pg_available_extensions WHERE name = 'vector'").fetchone()
    if offer is None:
        raise Unavailable(_NO_PGVECTOR)
    _require_recent(offer[0])
    try:
        # One transaction, so that a failed self-test is run again at the next start.
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [SCHEMA_LOCK])
            connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
            connection.execute(VECTOR_SELF_TEST)
    except psycopg.errors.InsufficientPrivilege:
        raise Unavailable(_MAY_NOT_CREATE_EXTENSION) from None
    except psycopg.OperationalError as error:
        # A backend that dies of an illegal instruction sends no error code.
        if error.sqlstate is None:
            raise Unavailable(_UNSUPPORTED_PROCESSOR) from error
        raise


def _require_recent(version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version))) < OLDEST_PGVECTOR:
        update = "ALTER EXTENSION vector UPDATE"
        raise Unavailable(
            Text(
                f"The database has pgvector {version}. Install 0.8 or later on its server, then run {update}.",
                f"数据库的 pgvector 版本为 {version}。请在其服务器上安装 0.8 或更高版本，然后执行 {update}。",
            )
        )
