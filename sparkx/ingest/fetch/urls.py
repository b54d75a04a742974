"""Web addresses: reading them, showing them without credentials, and naming documents after them."""

import hashlib
import re
import unicodedata
from urllib.parse import unquote, unquote_to_bytes

import httpx

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, storable

_LONGEST_NAME = 300
_SECRET_PARAMETER = re.compile(
    r"(?i)x-(amz|goog|oss)-.*|q-(ak|sign.*)|sig|pwd|auth|jwt|(api|access|secret|auth)[-_]?key(id)?|key"
    r"|.*(token|signature|secret|password|credential|accesskeyid)"
)
_ESCAPED_LETTERS = re.compile(r"(?:%[89A-Fa-f][0-9A-Fa-f]|%20)+")
_INVALID = Text(
    "That is not a web address that SparkX can fetch. Give one that starts with http:// or https://.",
    "这不是 SparkX 可以获取的网址。请使用以 http:// 或 https:// 开头的地址。",
)


def parse_url(address: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = base.join(address.strip()) if base else httpx.URL(address.strip())
        if url.scheme in ("http", "https") and url.host and 0 < port_of(url) < 65536:
            return url.copy_with(fragment=None, raw_path=url.raw_path)
    except (httpx.InvalidURL, ValueError):
        pass
    raise InvalidInput(_INVALID)


def port_of(url: httpx.URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


def origin_of(url: httpx.URL) -> tuple[str, str, int]:
    return url.scheme, url.host, port_of(url)


def shown(url: httpx.URL) -> str:
    """Without the login, and without the parameters that sign a link."""
    path, _, query = url.raw_path.decode().partition("?")
    kept = "&".join(pair for pair in query.split("&") if not _SECRET_PARAMETER.fullmatch(unquote(pair.split("=")[0])))
    return f"{url.scheme}://{url.netloc.decode()}{path}{'?' if kept else ''}{kept}"


def shown_as_typed(address: str) -> str:
    """For what may not parse, so that everything which could be a login or a parameter goes."""
    return storable(re.sub(r"(?s)(?<=://).*@", "", address).partition("?")[0])[:_LONGEST_NAME]


def page_name(url: httpx.URL) -> str:
    """The address as a browser's bar shows it. Where that loses anything, a digest keeps the names apart."""
    address = shown(url)
    name = _ESCAPED_LETTERS.sub(_unescaped, address.removeprefix("https://"))
    tidy = unicodedata.normalize("NFC", name).strip()[:_LONGEST_NAME]
    return name if tidy == name else f"{tidy} #{hashlib.sha256(address.encode()).hexdigest()[:12]}"


def _unescaped(escaped: re.Match[str]) -> str:
    try:
        letters = unquote_to_bytes(escaped[0]).decode()
    except UnicodeDecodeError:
        return escaped[0]
    return letters if letters.isprintable() else escaped[0]
