"""Widgets. Each opens one agent to the visitors of some web sites."""

import re
import secrets as random
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal
from urllib.parse import urlsplit

from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.access.visitors import realm_of_widget
from sparkx.core.errors import Conflict, InvalidInput, NotFound
from sparkx.core.names import checked_name, did_you_mean
from sparkx.core.text import Text, joined, storable
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets

Theme = Literal["light", "dark", "auto"]

_SELECT = "SELECT w.*, a.name AS agent FROM widgets w JOIN agents a ON a.id = agent_id"
_TOKENS = "coalesce(sum(input_tokens::bigint + output_tokens){}, 0)::bigint"
_SPENT = f"""
    SELECT {_TOKENS.format("")}, {_TOKENS.format(" FILTER (WHERE user_id = %(user)s)")}
    FROM model_calls WHERE realm = %(realm)s AND at >= %(since)s
"""
# An origin goes into a Content-Security-Policy header, so it may hold nothing else.
_HOST = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)*")


@dataclass(frozen=True, slots=True)
class WidgetSettings:
    """Without a `title`, the agent's is shown. New visitors are counted by the hour."""

    origins: tuple[str, ...]
    title: str = ""
    color: str = "#4f4fd5"
    theme: Theme = "light"
    anonymous: bool = True
    visitor_per_minute: int = 10
    per_minute: int = 120
    visitor_daily_tokens: int = 50_000
    daily_tokens: int = 1_000_000
    new_visitors: int = 1000
    new_visitors_per_address: int = 60


@dataclass(frozen=True, slots=True)
class Widget:
    """`id` is in its public address, and is random so that the address cannot be guessed. `secret` is encrypted."""

    id: str
    name: str
    agent_id: int
    agent: str
    settings: WidgetSettings
    secret: str | None

    @property
    def realm(self) -> str:
        return realm_of_widget(self.name)


def checked_origin(address: str) -> str:
    """As a browser writes it. The address of any page of the site will do."""
    try:
        parts = urlsplit(address.strip())
        host = (parts.hostname or "").encode("idna").decode()
        usual_port = {"http": 80, "https": 443}[parts.scheme]
        if _HOST.fullmatch(host) and parts.username is None:
            return f"{parts.scheme}://{host}" + ("" if parts.port in (None, usual_port) else f":{parts.port}")
    except (KeyError, ValueError):
        pass
    raise InvalidInput(
        Text(
            f"“{address[:100]}” is not a site's address. Write each in full, with no *, like https://www.example.com.",
            f"“{address[:100]}”不是网站地址。请逐个写完整，不要用 *，例如 https://www.example.com。",
        )
    )


async def create(db: Database, name: str, agent_id: int, settings: WidgetSettings) -> Widget:
    name = checked_name(name)
    if not await db.execute(
        "INSERT INTO widgets VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
        [random.token_hex(8), name, agent_id, Jsonb(asdict(settings))],
    ):
        raise Conflict(
            Text(
                f"A widget named “{name}” exists. Change it with /widget set, or give the new one another --name.",
                f"已有名为“{name}”的挂件。可用 /widget set 修改，或用 --name 为新挂件另取名称。",
            )
        )
    return await get(db, name)


async def every_widget(db: Database) -> list[Widget]:
    return [_widget(row) for row in await db.rows(f"{_SELECT} ORDER BY lower(w.name)")]


async def get(db: Database, name: str) -> Widget:
    if row := await db.row(f"{_SELECT} WHERE lower(w.name) = lower(%s)", [name]):
        return _widget(row)
    missing = Text(f"There is no widget named “{name}”.", f"没有名为“{name}”的挂件。")
    known = [each.name for each in await every_widget(db)]
    raise NotFound(joined([missing, did_you_mean(name, known, Text("/widget lists them.", "可用 /widget 查看。"))]))


async def by_id(db: Database, widget_id: str) -> Widget:
    if row := await db.row(f"{_SELECT} WHERE w.id = %s", [storable(widget_id)]):
        return _widget(row)
    raise NotFound(Text("This chat is no longer available.", "此对话已不再提供。"))


async def change(db: Database, widget: Widget, changes: Mapping[str, Any]) -> Widget:
    await db.execute("UPDATE widgets SET settings = settings || %s WHERE id = %s", [Jsonb(changes), widget.id])
    return await get(db, widget.name)


async def replace_secret(db: Database, secrets: Secrets, widget: Widget) -> str:
    secret = random.token_urlsafe(32)
    await db.execute("UPDATE widgets SET secret = %s WHERE id = %s", [secrets.encrypt(secret), widget.id])
    return secret


async def delete(db: Database, widget: Widget) -> None:
    """Its visitors go too, with all that is theirs."""
    async with db.transaction() as tx:
        await tx.execute("DELETE FROM widgets WHERE id = %s", [widget.id])
        await tx.execute("DELETE FROM users WHERE realm = %s", [widget.realm])


async def visitor_count(db: Database, widget: Widget) -> int:
    return int(await db.value("SELECT count(*) FROM users WHERE realm = %s", [widget.realm]))


async def tokens_spent(db: Database, widget: Widget, since: datetime, guest_id: int = 0) -> tuple[int, int]:
    """By all its visitors, and by that one."""
    [(by_all, by_guest)] = await db.tuples(_SPENT, {"realm": widget.realm, "user": guest_id, "since": since})
    return by_all, by_guest


async def spent_limit(db: Database, guest: Principal, since: datetime) -> Text | None:
    """Why a guest may use no more tokens today, in words for someone who knows nothing of tokens."""
    row = await db.row(f"{_SELECT} WHERE %s || w.name = %s", [realm_of_widget(""), guest.realm])
    if row is None:
        return None
    widget = _widget(row)
    by_all, by_guest = await tokens_spent(db, widget, since, guest.id)
    if by_guest >= widget.settings.visitor_daily_tokens:
        return Text("You have reached today's limit. Please come back tomorrow.", "您今天的用量已达上限，请明天再来。")
    if by_all >= widget.settings.daily_tokens:
        return Text("This chat has reached today's limit. Please come back tomorrow.", "今日服务已达上限，请明天再来。")
    return None


def _widget(row: Mapping[str, Any]) -> Widget:
    settings = WidgetSettings(**row["settings"] | {"origins": tuple(row["settings"]["origins"])})
    return Widget(row["id"], row["name"], row["agent_id"], row["agent"], settings, row["secret"])
