"""Reading `SPARKX_NEO4J_URL`. The driver takes the server, the login and the database apart."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

_SHAPE = re.compile(r"(?i)(neo4j|bolt)(\+s|\+ssc)?://([^/?#\s]*@)?([\w.-]+|\[[\da-f:.]+\])(:\d+)?(/[a-z\d.-]*)?")
_HOW = "write it as neo4j://USER:PASSWORD@HOST:7687/DATABASE, with / ? # and % in the password percent-encoded"


@dataclass(frozen=True)
class Neo4jAddress:
    """`server` holds no credentials, so it may be shown."""

    server: str
    user: str | None
    password: str | None = field(repr=False)
    database: str | None

    @classmethod
    def read(cls, url: str) -> "Neo4jAddress":
        if not _SHAPE.fullmatch(url.strip()):
            raise ValueError(_HOW)
        try:
            parts = urlsplit(url.strip())
            port = parts.port or 7687
        except ValueError:
            # Its own message may quote the password.
            raise ValueError(_HOW) from None
        host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
        user, password = (unquote(each) if each else None for each in (parts.username, parts.password))
        return cls(f"{parts.scheme}://{host}:{port}", user, password, parts.path.lstrip("/") or None)
