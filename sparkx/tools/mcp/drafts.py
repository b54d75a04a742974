"""A server while it is being defined or changed, whichever door or file the words come from."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote, urlsplit

from sparkx.core.errors import Forbidden, InvalidInput, Unavailable
from sparkx.core.names import checked_name
from sparkx.core.text import Text
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets
from sparkx.tools import marks
from sparkx.tools.mcp import store, variables
from sparkx.tools.mcp.store import Credentials, Server, Transport
from sparkx.tools.tool import BUILT_IN

LONGEST_TIMEOUT = 3600
NOT_IN_A_NAME = re.compile(r"[\s.,，、。/\\]+")

_HEADER_NAME = re.compile(r"[A-Za-z0-9][\w-]*", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]+")
_OWN_HEADER = re.compile(r"(?i)host|accept|connection|content-.*|transfer-encoding|mcp-.*|idempotency-key")
_SECRET_OPTION = r"(?i:[\w-]*(?:key|token|secret|password))"
_SECRET_IN_WORD = re.compile(rf"(://[^/:@]*:)[^/@]+(?=@)|(\b{_SECRET_OPTION}(?:=|: ?)|\b(?:Bearer|Basic) ).+")
_TRANSPORTS: dict[str, Transport] = {"auto": "auto", "http": "http", "streamablehttp": "http", "sse": "sse"}
_SHELL_ONLY = Text(
    "A server that runs a command can be added only from the shell. Use sparkx mcp there, or give a URL.",
    "需要运行命令的服务只能在终端中添加。请在终端使用 sparkx mcp，或填写地址。",
)
_BAD_URL = Text(
    "The URL must look like https://example.com/mcp, with no password in it.",
    "地址的格式应为 https://example.com/mcp，且不能包含密码。",
)
_BAD_HEADER = Text(
    "Write a header as Name: value, in ASCII, and not one that HTTP or MCP sets itself.",
    "请求头请写成“名称: 值”，只能使用 ASCII 字符，且不能是 HTTP 或 MCP 自行设置的请求头。",
)


class Draft:
    """Nothing is stored before `save`. `dropped_credentials` says that they were not carried to another host."""

    def __init__(self, server: Server, secrets: Secrets, *, by_operator: bool) -> None:
        self.server, self.credentials, self.dropped_credentials = server, Credentials(), False
        # Those that cannot be read any more can still be replaced.
        with suppress(Unavailable):
            self.credentials = server.credentials(secrets)
        self._secrets, self.by_operator, self._stored = secrets, by_operator, self.credentials

    @classmethod
    def new(cls, name: str, secrets: Secrets, *, by_operator: bool) -> "Draft":
        name = checked_name(name)
        if NOT_IN_A_NAME.search(name) or name.lower() in (*BUILT_IN, "none"):
            taken = ", ".join(BUILT_IN)
            raise InvalidInput(
                Text(
                    f"Choose a name with no dot, comma or space, and none of these: {taken}.",
                    f"名称不能含句点、逗号或空格，也不能是：{taken}。",
                )
            )
        return cls(Server(0, name), secrets, by_operator=by_operator)

    def set_url(self, given: str) -> None:
        """Some servers take their key in the query, so the query is kept with the credentials."""
        url, _, query = given.strip().partition("#")[0].partition("?")
        try:
            parts = urlsplit(url)
            is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_usable = False
        if not is_usable or "@" in parts.netloc or " " in url or not url.isprintable() or "${" in given:
            raise InvalidInput(_BAD_URL)
        if urlsplit(self.server.url)[:2] != parts[:2]:
            self.dropped_credentials, self.credentials = self.credentials != Credentials(), Credentials()
        if url != self.server.url:
            self.server = replace(self.server, url=url, command=[], folder="", transport="auto")
        elif not query:
            return
        self.credentials = replace(self.credentials, query=quote(query, safe="%=&+/:,;@"))

    def set_transport(self, given: str) -> None:
        transport = re.sub("[-_ ]", "", given.lower())
        if self.server.command and transport == "stdio":
            return
        if self.server.command or transport not in _TRANSPORTS:
            raise InvalidInput(
                Text(
                    "The transport is http or sse for a URL, and stdio for a command.",
                    "使用地址时传输方式为 http 或 sse，使用命令时为 stdio。",
                )
            )
        self.server = replace(self.server, transport=_TRANSPORTS[transport])

    def set_command(self, words: Sequence[str], folder: str) -> None:
        if self.server.command and (list(words), folder) == (self.server.command, self.server.folder):
            return
        if not self.by_operator:
            raise Forbidden(_SHELL_ONLY)
        if not words or not words[0].strip():
            raise InvalidInput(Text("Give the command that starts the server.", "请填写启动该服务的命令。"))
        known = {**self.credentials.variables, **variables.offered(by_operator=True)}
        named = {match["name"] for word in words for match in variables.REFERENCE.finditer(word)}
        values = {name: known[name] for name in named if name in known}
        command = _without_secrets(words, values)
        self.server = replace(self.server, url="", command=command, folder=folder, transport="stdio")
        self.credentials = Credentials(environment=self.credentials.environment, variables=values)

    def add_environment(self, added: Mapping[str, str]) -> None:
        # The adapter would fill a ${NAME} from the environment of SparkX itself.
        if not self.server.command or any(not name or "=" in name or "${" in value for name, value in added.items()):
            raise InvalidInput(
                Text(
                    "Only a command gets environment variables, and their values cannot hold ${…}.",
                    "只有命令才能设置环境变量，且取值不能包含 ${…}。",
                )
            )
        self.credentials = replace(self.credentials, environment={**self.credentials.environment, **added})

    def add_headers(self, added: Mapping[str, str]) -> None:
        if self.server.command:
            raise InvalidInput(Text("A command takes no headers. Use --env.", "命令不使用请求头。请改用 --env。"))
        if not all(_HEADER_VALUE.fullmatch(value.strip()) for value in added.values()):
            raise InvalidInput(_BAD_HEADER)
        checked = {_header_name(name).title(): value.strip() for name, value in added.items()}
        self.credentials = replace(self.credentials, headers={**self.credentials.headers, **checked})

    def add_token(self, token: str) -> None:
        self.add_headers({"Authorization": "Bearer " + re.sub(r"(?i)^bearer\s+", "", token.strip())})

    def set_identity_header(self, name: str) -> None:
        if name.strip().lower() == "authorization":
            raise InvalidInput(_BAD_HEADER)
        self.server = replace(self.server, identity_header=name and _header_name(name))

    def set_timeout(self, seconds: int) -> None:
        if not 1 <= seconds <= LONGEST_TIMEOUT:
            raise InvalidInput(
                Text(f"Give a timeout of 1 to {LONGEST_TIMEOUT} seconds.", f"超时时间须为 1 到 {LONGEST_TIMEOUT} 秒。")
            )
        self.server = replace(self.server, timeout=seconds)

    def set_enabled(self, is_enabled: bool) -> None:
        self.server = replace(self.server, enabled=is_enabled)

    async def save(self, db: Database) -> Server:
        server = self.server
        if self.credentials != self._stored:
            server = replace(server, sealed=self.credentials.sealed(self._secrets))
        if not server.id:
            return await store.add(db, server)
        async with db.transaction() as tx:
            await store.update(tx, server)
            if self.credentials.query != self._stored.query:
                await marks.forget(tx, server.name)
        return server


def headers_in(text: str) -> dict[str, str]:
    """A form's field has one line, so a semicolon also starts the next header."""
    lines = [line for line in re.split(r"\n|[;；](?=\s*(?:[\w-]+[:：]|$))", text) if line.strip()]
    pairs = [re.split("[:：]", line, maxsplit=1) for line in lines]
    if any(len(pair) < 2 for pair in pairs):
        raise InvalidInput(_BAD_HEADER)
    return {pair[0]: pair[1] for pair in pairs}


def _header_name(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name := name.strip()) or _OWN_HEADER.fullmatch(name):
        raise InvalidInput(_BAD_HEADER)
    return name


def _without_secrets(words: Sequence[str], values: dict[str, str]) -> list[str]:
    """Moves what looks like a key or a password into `values`, since the command is shown and exported."""

    def hidden(secret: str) -> str:
        if "${" in secret:
            return secret
        name = next(f"SECRET_{n}" for n in range(1, len(values) + 2) if f"SECRET_{n}" not in values)
        values[name] = secret
        return f"${{{name}}}"

    def hidden_in(match: re.Match[str]) -> str:
        start = match[1] or match[2]
        return start + hidden(match[0].removeprefix(start))

    return [
        hidden(word)
        if re.fullmatch(f"-{_SECRET_OPTION}", before) and not word.startswith("-")
        else _SECRET_IN_WORD.sub(hidden_in, word)
        for before, word in zip(["", *words], words, strict=False)
    ]
