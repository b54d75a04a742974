"""A connector's address, as an admin gives it."""

import re
from urllib.parse import urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sparkx.connectors.connector import Kind
from sparkx.core.errors import Forbidden, InvalidInput
from sparkx.core.text import Text
from sparkx.ingest.fetch.urls import parse_url

USUAL_URLS: dict[Kind, str] = {
    "dify": "https://api.dify.ai/v1",
    "notion": "https://api.notion.com",
    "feishu": "https://open.feishu.cn",
}
DATABASE_EXAMPLE = "postgresql://reader@db.example.com:5432/vectors"

# LangChain's addresses name a driver, as in postgresql+asyncpg://.
_DATABASE_SCHEME = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_FOR_ADMINS = {"host", "port", "dbname", "user", "sslmode"}
_NOT_A_DATABASE = Text(f"The address must look like {DATABASE_EXAMPLE}.", f"地址的格式应为 {DATABASE_EXAMPLE}。")
_HOLDS_A_PASSWORD = Text(
    "Take the password out of the address. Enter it in the form, or in the shell name its variable with --key-env.",
    "请去掉地址中的密码，改在表单中输入；在终端中可用 --key-env 指定存放密码的环境变量。",
)
_NAMES_FILES = Text(
    "Give a host name, and no option but sslmode. Sockets and the server's files can be named only from the shell.",
    "请填写主机名，且除 sslmode 外不带其他参数。套接字和服务器上的文件只能在终端中指定。",
)


def checked_url(kind: Kind, given: str, *, by_operator: bool) -> str:
    """No error repeats the address, which may hold a password."""
    if kind == "langchain-postgres":
        return _database_url(given.strip(), by_operator)
    usual = USUAL_URLS[kind]
    malformed = Text(
        f"The address must look like {usual}, with no password or query in it.",
        f"地址的格式应为 {usual}，且不能包含密码或查询参数。",
    )
    try:
        url = parse_url(given or usual)
    except InvalidInput:
        raise InvalidInput(malformed) from None
    if url.userinfo or url.query:
        raise InvalidInput(malformed)
    root = str(url).rstrip("/").removesuffix("/v1").removesuffix("/open-apis")
    return root + urlsplit(usual).path


def _database_url(given: str, by_operator: bool) -> str:
    if not (scheme := _DATABASE_SCHEME.match(given)):
        raise InvalidInput(_NOT_A_DATABASE)
    url = f"postgresql://{given[scheme.end() :]}"
    if re.match(r"[^@]*:.*@", given[scheme.end() :]):
        raise InvalidInput(_HOLDS_A_PASSWORD)
    try:
        parts = conninfo_to_dict(url)
    except psycopg.Error:
        raise InvalidInput(_NOT_A_DATABASE) from None
    if any("password" in name or "secret" in name for name in parts):
        raise InvalidInput(_HOLDS_A_PASSWORD)
    # An empty host, or one that begins with / or @, is a socket.
    is_remote = all(host[:1] not in "/@" for host in str(parts.get("host", "")).split(","))
    if not (by_operator or (is_remote and parts.keys() <= _FOR_ADMINS)):
        raise Forbidden(_NAMES_FILES)
    return url
