"""A flow's keys. Each is tied to one site and added to requests there, so no template or record ever holds one."""

import httpx

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.ingest.fetch.urls import parse_url
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets
from sparkx.workflows.placing import HEADER_NAME, OWN_HEADERS


def origin_of(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


async def keep(db: Database, secrets: Secrets, flow_id: int, site: str, header: str, secret: str) -> str:
    origin, secret = origin_of(parse_url(site)), secret.strip()
    if not (HEADER_NAME.fullmatch(header) and secret.isprintable()) or header.lower() in OWN_HEADERS:
        raise InvalidInput(
            Text(
                "Give a header such as Authorization, and its value on one line.",
                "请填写请求头（如 Authorization），值须为一行。",
            )
        )
    await db.execute(
        "INSERT INTO flow_secrets VALUES (%s, %s, %s, %s)"
        " ON CONFLICT (flow_id, origin, header) DO UPDATE SET secret = excluded.secret",
        [flow_id, origin, header.lower(), secrets.encrypt(secret)],
    )
    return origin


async def forget(db: Database, flow_id: int, site: str) -> bool:
    query = "DELETE FROM flow_secrets WHERE flow_id = %s AND origin = %s"
    return bool(await db.execute(query, [flow_id, origin_of(parse_url(site))]))


async def listed(db: Database, flow_id: int) -> list[tuple[str, str]]:
    return await db.tuples("SELECT origin, header FROM flow_secrets WHERE flow_id = %s ORDER BY 1, 2", [flow_id])


async def headers_for(db: Database, secrets: Secrets, flow_id: int, url: httpx.URL) -> dict[str, str]:
    query = "SELECT header, secret FROM flow_secrets WHERE flow_id = %s AND origin = %s"
    return {header: secrets.decrypt(secret) for header, secret in await db.tuples(query, [flow_id, origin_of(url)])}
