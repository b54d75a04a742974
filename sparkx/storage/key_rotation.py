"""Giving a database another secret key. Everything here blocks."""

from contextlib import nullcontext
from dataclasses import dataclass

import psycopg
from psycopg import sql

from sparkx.core.errors import Conflict, reporting_full_disk
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.storage import key_check
from sparkx.storage.key_check import ENCRYPTED_COLUMNS, Connection
from sparkx.storage.migrate import SCHEMA_LOCK
from sparkx.storage.secrets import Secrets

_CHANGED_MEANWHILE = Text("The key has just been changed. Run the command again.", "密钥刚刚已被更换，请重新运行命令。")


@dataclass
class Rotated:
    """What is `unreadable` was encrypted with a key that has been lost, and is left as it is."""

    secrets: int = 0
    unreadable: int = 0


def rotate(conninfo: str, settings: Settings, key: bytes) -> Rotated:
    """The key file takes the new key too, unless the key is a setting."""
    old, new = Secrets.of(settings), Secrets(settings.home, key)
    with psycopg.connect(conninfo, autocommit=True, client_encoding="utf8") as connection:
        connection.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
        if key_check.recorded(connection) not in (None, old.fingerprint):
            raise Conflict(_CHANGED_MEANWHILE)
        in_file = nullcontext() if settings.secret_key else key_check.changing_key_file(settings.home, new.key)
        with reporting_full_disk(settings.home), in_file, connection.transaction():
            rotated = encrypt_again(connection, old, new)
            key_check.record(connection, new.fingerprint)
    return rotated


def encrypt_again(connection: Connection, old: Secrets, new: Secrets) -> Rotated:
    rotated = Rotated()
    for table, column in ENCRYPTED_COLUMNS:
        update = sql.SQL("UPDATE {0} SET {1} = %s WHERE {1} = %s").format(*map(sql.Identifier, (table, column)))
        for token in key_check.tokens_in(connection, table, column):
            if old.opens(token):
                rotated.secrets += connection.execute(update, [new.encrypt(old.decrypt(token)), token]).rowcount
            else:
                rotated.unreadable += 1
    return rotated


def adopt(conninfo: str, secrets: Secrets) -> None:
    """Nothing is deleted, so the old key opens the stored secrets again if it turns up."""
    with psycopg.connect(conninfo, autocommit=True, client_encoding="utf8") as connection:
        key_check.record(connection, secrets.fingerprint)
