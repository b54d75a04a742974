"""The connection to Neo4j. Only this module imports the driver."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import neo4j
from neo4j.exceptions import AuthError, DriverError, Neo4jError

from sparkx.core.errors import Unavailable
from sparkx.core.neo4j_address import Neo4jAddress
from sparkx.core.text import Text

# Takes Cypher and its parameters, and gives the first column.
Run = Callable[..., Awaitable[list[Any]]]

_DOWN = Text(
    "Neo4j does not answer. Check that it is running and SPARKX_NEO4J_URL is right.",
    "Neo4j 没有响应。请确认它正在运行，且 SPARKX_NEO4J_URL 正确。",
)
_SLOW = Text(
    "Neo4j took too long. Check its load and the network, or raise SPARKX_NEO4J_SECONDS.",
    "Neo4j 响应超时。请检查其负载和网络，或调大 SPARKX_NEO4J_SECONDS。",
)
_LOGIN = Text(
    "Neo4j refused the user name or password. Correct them in SPARKX_NEO4J_URL or SPARKX_NEO4J_PASSWORD.",
    "Neo4j 拒绝了用户名或密码。请在 SPARKX_NEO4J_URL 或 SPARKX_NEO4J_PASSWORD 中更正。",
)
_NO_DATABASE = Text(
    "Neo4j has no database of that name. Create it, or correct the end of SPARKX_NEO4J_URL.",
    "Neo4j 中没有该名称的数据库。请创建它，或更正 SPARKX_NEO4J_URL 的末尾部分。",
)


class Bolt:
    def __init__(self, address: Neo4jAddress) -> None:
        self._database = address.database
        self._driver = neo4j.AsyncGraphDatabase.driver(
            address.server,
            auth=(address.user or "neo4j", address.password) if address.password else None,
            telemetry_disabled=True,
            notifications_min_severity="OFF",
            # A firewall or a restart of Neo4j ends idle connections without a word.
            liveness_check_timeout=10,
        )

    @asynccontextmanager
    async def transaction(self, seconds: float) -> AsyncIterator[Run]:
        """One try within `seconds`, connecting included. The driver's own retries would keep a question waiting."""
        try:
            async with (
                asyncio.timeout(seconds),
                # In write mode a cluster answers from its leader, which has had every change.
                self._driver.session(database=self._database) as session,
                await session.begin_transaction(timeout=seconds) as tx,
            ):

                async def run(cypher: str, **parameters: Any) -> list[Any]:
                    return await (await tx.run(cypher, parameters)).value()

                yield run
        # The driver reports a host name that does not resolve as a ValueError.
        except (DriverError, Neo4jError, OSError, ValueError) as error:
            raise Unavailable(_explained(error)) from error

    async def aclose(self) -> None:
        await self._driver.close()


def _explained(error: Exception) -> Text:
    """In SparkX's own words, since the driver's may quote the login."""
    code = (error.code or "") if isinstance(error, Neo4jError) else ""
    if isinstance(error, AuthError) or code.endswith(("AuthenticationRateLimit", "CredentialsExpired")):
        return _LOGIN
    if isinstance(error, TimeoutError) or "TimedOut" in code:
        return _SLOW
    if code.endswith("DatabaseNotFound"):
        return _NO_DATABASE
    if not code:
        return _DOWN
    return Text(
        f"Neo4j refused a request ({code}). Check its log, and that the user may write and create indexes.",
        f"Neo4j 拒绝了请求（{code}）。请查看其日志，并确认该用户有写入和创建索引的权限。",
    )
