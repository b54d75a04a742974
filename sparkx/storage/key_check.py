"""Keeps the secret key and the database together: the database knows its key's fingerprint, and no other may start."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg import sql
from psycopg.rows import TupleRow

from sparkx.core.errors import Unavailable
from sparkx.core.settings import Settings
from sparkx.core.text import Text, joined
from sparkx.storage.disk import move, written_whole
from sparkx.storage.secrets import KEY_FILE, Secrets

Connection = psycopg.Connection[TupleRow]

# Every column that holds what `Secrets.encrypt` gave. Rotation misses one that is not listed.
ENCRYPTED_COLUMNS = (
    ("connectors", "sealed_key"),
    ("connectors", "sealed_token"),
    ("flow_secrets", "secret"),
    ("mcp_servers", "sealed"),
    ("models", "key_encrypted"),
    ("sso_provider", "encrypted_secret"),
    ("sync_sources", "sealed_location"),
    ("web_search", "encrypted_key"),
    ("widgets", "secret"),
)
NEXT_KEY_FILE = f"{KEY_FILE}.next"

_IF_LOST = Text(
    "If it is lost, run `sparkx secret reset` and enter the stored keys again.",
    "若密钥已丢失，请运行 `sparkx secret reset`，然后重新输入已保存的各项密钥。",
)


def require_key(conninfo: str, settings: Settings) -> None:
    """The first process to open a database binds it to its key."""
    with psycopg.connect(conninfo, autocommit=True, client_encoding="utf8") as connection:
        secrets = Secrets.of(settings)
        if recorded(connection) is None:
            stored = [token for column in ENCRYPTED_COLUMNS for token in tokens_in(connection, *column)]
            if stored and not (secrets.exists and any(map(secrets.opens, stored))):
                raise _wrong_key(settings)
            connection.execute(
                "INSERT INTO key_check (fingerprint) VALUES (%s) ON CONFLICT DO NOTHING", [secrets.fingerprint]
            )
        wanted = recorded(connection)
    if secrets.exists and secrets.fingerprint == wanted:
        return
    staged = settings.home / NEXT_KEY_FILE
    if settings.secret_key or not staged.exists() or Secrets(settings.home, _read(staged)).fingerprint != wanted:
        raise _wrong_key(settings)
    # A change of key was cut short after the database had taken it.
    move(staged, settings.home / KEY_FILE)


def recorded(connection: Connection) -> str | None:
    if connection.execute("SELECT to_regclass('key_check')").fetchone() == (None,):
        return None
    return next((str(each) for (each,) in connection.execute("SELECT fingerprint FROM key_check")), None)


def record(connection: Connection, fingerprint: str) -> None:
    connection.execute(
        "INSERT INTO key_check VALUES (true, %s)"
        " ON CONFLICT (is_only) DO UPDATE SET fingerprint = excluded.fingerprint",
        [fingerprint],
    )


def tokens_in(connection: Connection, table: str, column: str) -> list[str]:
    query = sql.SQL("SELECT DISTINCT {1} FROM {0} WHERE {1} <> ''").format(*map(sql.Identifier, (table, column)))
    return [token for (token,) in connection.execute(query)]


@contextmanager
def changing_key_file(home: Path, key: bytes) -> Iterator[None]:
    """The database takes the key inside. The key is on the disk before that, so no crash can lose it."""
    with written_whole(home / NEXT_KEY_FILE) as file:
        file.write(key)
    # After a failure the file stays, since a commit that got no answer may have gone through.
    yield
    move(home / NEXT_KEY_FILE, home / KEY_FILE)


def _read(path: Path) -> bytes:
    return path.read_bytes().strip()


def _wrong_key(settings: Settings) -> Unavailable:
    path = settings.home / KEY_FILE
    source = "SPARKX_SECRET_KEY" if settings.secret_key else path
    cause = Text(
        f"{source} does not hold the key that this database's secrets are encrypted with. Set SPARKX_SECRET_KEY to "
        f"that key, which is in {KEY_FILE} of the data folder that first used the database.",
        f"{source} 中没有加密此数据库所用的密钥。请将 SPARKX_SECRET_KEY 设为该密钥，"
        f"它位于最先使用此数据库的数据目录的 {KEY_FILE} 中。",
    )
    return Unavailable(joined([cause, _IF_LOST]))
