"""The MCP servers that admins have added."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from psycopg.errors import UniqueViolation

from sparkx.access import publications
from sparkx.access.principal import Principal
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets
from sparkx.tools import marks

Transport = Literal["auto", "http", "sse", "stdio"]


@dataclass(frozen=True, repr=False)
class Credentials:
    """All that may be secret. `query` is that of the URL, and `variables` fill each ${NAME} in the command."""

    headers: Mapping[str, str] = field(default_factory=dict)
    query: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)

    def sealed(self, secrets: Secrets) -> str:
        return "" if self == Credentials() else secrets.encrypt(json.dumps(asdict(self)))


@dataclass(frozen=True)
class Server:
    """It has a `url`, or else a `command` that runs in `folder`. `timeout` is the seconds allowed for one call."""

    id: int
    name: str
    transport: Transport = "auto"
    url: str = ""
    command: list[str] = field(default_factory=list)
    folder: str = ""
    sealed: str = field(default="", repr=False)
    identity_header: str = ""
    timeout: int = 60
    enabled: bool = True

    @property
    def address(self) -> tuple[str, ...]:
        return (self.url, self.folder, *self.command)

    def credentials(self, secrets: Secrets) -> Credentials:
        return Credentials(**json.loads(secrets.decrypt(self.sealed))) if self.sealed else Credentials()


async def every(db: Database) -> list[Server]:
    return await db.records(Server, "SELECT * FROM mcp_servers ORDER BY lower(name)")


async def with_id(db: Database, server_id: int) -> Server | None:
    return await db.record(Server, "SELECT * FROM mcp_servers WHERE id = %s", [server_id])


async def named(db: Database, name: str) -> Server | None:
    return await db.record(Server, "SELECT * FROM mcp_servers WHERE lower(name) = lower(%s)", [name])


async def visible_to(db: Database, principal: Principal) -> list[Server]:
    held = await publications.reachable(db, principal, "mcp")
    return [server for server in await every(db) if held is None or server.id in held]


async def get(db: Database, principal: Principal, name: str) -> Server:
    visible = {server.name.lower(): server for server in await visible_to(db, principal)}
    if name.lower() not in visible:
        missing = Text(f"There is no MCP server “{name[:80]}”.", f"没有名为“{name[:80]}”的 MCP 服务。")
        listing = Text("/mcp lists them.", "可用 /mcp 查看列表。")
        raise NotFound(joined([missing, did_you_mean(name, (each.name for each in visible.values()), listing)]))
    return visible[name.lower()]


async def add(db: Database, server: Server) -> Server:
    try:
        new_id = await db.value(
            "INSERT INTO mcp_servers (name, transport, url, command, folder, sealed, identity_header, timeout, enabled)"
            " VALUES (%(name)s, %(transport)s, %(url)s, %(command)s, %(folder)s, %(sealed)s, %(identity_header)s,"
            " %(timeout)s, %(enabled)s) RETURNING id",
            asdict(server),
        )
    except UniqueViolation:
        raise Conflict(
            Text(
                f"There is already an MCP server “{server.name}”. Choose another name, or change it with /mcp set.",
                f"已有名为“{server.name}”的 MCP 服务。请换一个名称，或用 /mcp set 修改它。",
            )
        ) from None
    return replace(server, id=new_id)


async def update(db: Database, server: Server) -> None:
    """Whatever answers at a new address has earned no trust yet."""
    async with db.transaction() as tx:
        before = await tx.record(Server, "SELECT * FROM mcp_servers WHERE id = %s FOR UPDATE", [server.id])
        await tx.execute(
            "UPDATE mcp_servers SET transport = %(transport)s, url = %(url)s, command = %(command)s,"
            " folder = %(folder)s, sealed = %(sealed)s, identity_header = %(identity_header)s, timeout = %(timeout)s,"
            " enabled = %(enabled)s WHERE id = %(id)s",
            asdict(server),
        )
        if before and before.address != server.address:
            await marks.forget(tx, before.name)


async def delete(db: Database, server: Server) -> None:
    async with db.transaction() as tx:
        await tx.execute("DELETE FROM mcp_servers WHERE id = %s", [server.id])
        await marks.forget(tx, server.name)
