"""What to keep in step, and how often, read from what a person typed."""

import os
import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import Literal

from sparkx.core.errors import Forbidden, InvalidInput
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest.fetch import is_url

Kind = Literal["folder", "site", "sitemap", "git"]

DEEPEST_CRAWL = 10

_UNITS = {"d": timedelta(days=1), "h": timedelta(hours=1), "m": timedelta(minutes=1)}
_INTERVAL = re.compile(r"(\d{1,6})\s*(m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|分钟|小时|天)")
_CHINESE_UNITS = {"分钟": "m", "小时": "h", "天": "d"}
_SITEMAP_PATH = re.compile(r"(?i)(\.xml(\.gz)?|/sitemap(\.php)?)$")
_SHELL_ONLY = Text(
    "Folders on the server can be named only from its shell. Give an https:// address instead.",
    "只有在服务器终端中才能使用服务器上的目录。请改用 https:// 地址。",
)


@dataclass(frozen=True)
class Plan:
    """`location` may hold a login, and `shown` never does."""

    kind: Kind
    location: str
    shown: str
    suggested_name: str


async def plan_for(settings: Settings, location: str, kind: Kind | None, *, by_operator: bool) -> Plan:
    if is_url(location):
        return await _remote(settings, location, kind, by_operator)
    if not by_operator:
        raise Forbidden(_SHELL_ONLY)
    return _local(location, kind)


def interval_of(typed: str) -> timedelta:
    if match := _INTERVAL.fullmatch(typed.strip().lower()):
        interval = int(match[1]) * _UNITS[_CHINESE_UNITS.get(match[2], match[2][0])]
        if _UNITS["m"] <= interval <= 365 * _UNITS["d"]:
            return interval
    raise InvalidInput(
        Text("Give --every as 30m, 6h or 7d, from 1m to 365d.", "--every 应写作 30m、6h 或 7d，范围为 1m 到 365d。")
    )


def spelled(interval: timedelta) -> str:
    return next(f"{interval // length}{unit}" for unit, length in _UNITS.items() if not interval % length)


def _local(location: str, kind: Kind | None) -> Plan:
    path = Path(os.path.abspath(os.path.expanduser(location)))
    if kind in ("site", "sitemap") or not location or not os.path.isdir(path):
        raise InvalidInput(
            Text(
                "That is neither a folder nor an address that starts with http:// or https://. Check it.",
                "这既不是目录，也不是以 http:// 或 https:// 开头的地址，请检查。",
            )
        )
    return Plan(kind or ("git" if path.name.endswith(".git") else "folder"), str(path), str(path), _name(path.name))


async def _remote(settings: Settings, location: str, kind: Kind | None, by_operator: bool) -> Plan:
    from sparkx.ingest.fetch.guard import Guard
    from sparkx.ingest.fetch.urls import parse_url, port_of, shown

    url = parse_url(location)
    if kind == "folder":
        raise InvalidInput(Text("An address is not a folder. Leave out --kind.", "网址不是目录，请去掉 --kind。"))
    if not by_operator:
        await Guard(settings.allowed_hosts).addresses(url.raw_host.decode(), port_of(url))
    path = PurePosixPath(url.path)
    kind = kind or ("git" if path.suffix == ".git" else "sitemap" if _SITEMAP_PATH.search(url.path) else "site")
    return Plan(kind, str(url), shown(url), _name(path.name if kind == "git" else url.host))


def _name(words: str) -> str:
    return re.sub(r"[^\w.]+", "-", words.removesuffix(".git")).strip("-.")[:50] or "source"
