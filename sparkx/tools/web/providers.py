"""The web search provider that an admin has set up. There is one at most."""

from dataclasses import dataclass, field
from typing import Literal

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.ingest.fetch.urls import parse_url
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets, pasted_key

Kind = Literal["searxng", "tavily"]
NAMES: dict[Kind, str] = {"searxng": "SearXNG", "tavily": "Tavily"}
TAVILY_URL = "https://api.tavily.com"

NOT_SET_UP = Text(
    "Web search is not set up. An admin can choose SearXNG or Tavily with /web set.",
    "尚未设置网页搜索。管理员可用 /web set 选择 SearXNG 或 Tavily。",
)
_BAD_ADDRESS = Text(
    "The address must look like https://search.example.com, with no password or query in it.",
    "地址的格式应为 https://search.example.com，且不能包含密码或查询参数。",
)


@dataclass(frozen=True)
class Provider:
    """The key stays encrypted until a search needs it."""

    kind: Kind
    url: str
    encrypted_key: str | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return NAMES[self.kind]


async def current(db: Database) -> Provider | None:
    return await db.record(Provider, "SELECT kind, url, encrypted_key FROM web_search")


async def save(db: Database, provider: Provider) -> None:
    await db.execute(
        "INSERT INTO web_search (kind, url, encrypted_key) VALUES (%s, %s, %s) ON CONFLICT (is_only)"
        " DO UPDATE SET kind = excluded.kind, url = excluded.url, encrypted_key = excluded.encrypted_key",
        [provider.kind, provider.url, provider.encrypted_key],
    )


async def remove(db: Database) -> None:
    await db.execute("DELETE FROM web_search")


def checked_url(given: str) -> str:
    """People also paste the address of the search page itself."""
    try:
        url = parse_url(given)
    except InvalidInput:
        raise InvalidInput(_BAD_ADDRESS) from None
    if url.userinfo or url.query:
        raise InvalidInput(_BAD_ADDRESS)
    return str(url).rstrip("/").removesuffix("/search") if url.path != "/" else str(url).rstrip("/")


def encrypted(secrets: Secrets, key: str) -> str:
    return secrets.encrypt(pasted_key(key))
