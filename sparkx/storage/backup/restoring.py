"""Filling an empty install from a backup. Everything here blocks.

One transaction builds the schema that the backup was taken from, loads the rows and migrates them to the present.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, cast

import psycopg

from sparkx.core.errors import InvalidInput, reporting_full_disk
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.storage import key_check, key_rotation
from sparkx.storage.backup import catalogue, loading
from sparkx.storage.backup.file import DIGEST, Advance, Damaged, Manifest, Member, Reader
from sparkx.storage.blobs import Blobs
from sparkx.storage.disk import written_whole
from sparkx.storage.key_check import Connection
from sparkx.storage.migrate import SCHEMA_LOCK, migrating
from sparkx.storage.secrets import KEY_FILE, Secrets

_NO_KEY = Text(
    f"The backup was made without its secret key. Set SPARKX_SECRET_KEY to that key, or copy its {KEY_FILE} into the "
    "data folder. If it is lost, add --lost-key and enter the stored keys again.",
    f"该备份不含加密密钥。请将 SPARKX_SECRET_KEY 设为该密钥，或把它的 {KEY_FILE} 复制到数据目录。"
    "若密钥已丢失，请加上 --lost-key，之后重新输入已保存的各项密钥。",
)
_UNFIT = Text("its rows do not fit its schema", "其中的数据与结构不符")


@dataclass
class Restored:
    """`passed_over` are tables that another program had in the same database."""

    manifest: Manifest
    rows: int = 0
    originals: int = 0
    missing_originals: int = 0
    bucket_was_used: bool = False
    passed_over: list[str] = field(default_factory=list)


def restore(
    conninfo: str,
    path: Path,
    settings: Settings,
    blobs: Blobs,
    *,
    lost_key: bool = False,
    advance: Advance = lambda _: None,
) -> Restored:
    """The file is read twice: to check it, and to load it."""
    with path.open("rb") as file, psycopg.connect(conninfo, autocommit=True, client_encoding="utf8") as connection:
        connection.execute(catalogue.SESSION)
        connection.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
        loading.require_empty(connection)
        reader = Reader(file, advance)
        old, new = _keys(settings, reader.manifest, reader.check(), lost_key=lost_key)
        # Listing also tries the bucket, before anything is changed.
        bucket_was_used = blobs.bucket is not None and any(blobs.stored())
        with (
            reporting_full_disk(settings.home),
            ExitStack() as after_commit,
            migrating(connection) as upgrade,
            _undone_on_failure(blobs) as keep,
        ):
            restored = _fill(connection, upgrade, Reader(file, advance), keep)
            restored.bucket_was_used = bucket_was_used
            restored.missing_originals = _count_missing(connection, blobs, restored)
            if old and old is not new:
                key_rotation.encrypt_again(connection, old, new)
            key_check.record(connection, new.fingerprint)
            if new is old:
                _set_aside(settings.home)
                after_commit.enter_context(key_check.changing_key_file(settings.home, new.key))
    return restored


def _keys(
    settings: Settings, manifest: Manifest, key: bytes | None, *, lost_key: bool
) -> tuple[Secrets | None, Secrets]:
    """The backup's key if it is needed, and the key that the install is to have."""
    own = Secrets.of(settings)
    if own.exists and own.fingerprint == manifest.key_fingerprint:
        return None, own
    if not key:
        if not lost_key:
            raise InvalidInput(_NO_KEY)
        return None, own
    brought = Secrets(settings.home, key)
    if brought.fingerprint != manifest.key_fingerprint:
        raise Damaged(Text("its key is not its database's", "其中的密钥与数据库不符"))
    return brought, own if settings.secret_key else brought


def _fill(
    connection: Connection, upgrade: Callable[[str], None], reader: Reader, keep: Callable[[Member], None]
) -> Restored:
    manifest, restored = reader.manifest, Restored(reader.manifest)
    dropped = catalogue.objects(connection)
    loading.drop(connection, dropped)
    upgrade(manifest.revision)
    loading.make_checkpoint_tables(connection, manifest.checkpoints)
    known = catalogue.tables(connection)
    if any(table not in manifest.tables or set(manifest.tables[table]) - set(known[table]) for table in known):
        raise Damaged(_UNFIT)
    restored.passed_over = sorted(manifest.tables.keys() - known.keys())
    try:
        with loading.open_to_rows(connection):
            for table, members in groupby(reader.members(), lambda member: member.table):
                if table in known:
                    parts = (member.rows() for member in members)
                    restored.rows += loading.copy_in(connection, table, manifest.tables[table], parts)
                    continue
                for member in members:
                    if member.digest:
                        keep(member)
                        restored.originals += 1
        loading.set_sequences(connection, manifest)
    except (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.DuplicateColumn) as error:
        raise Damaged(_UNFIT) from error
    upgrade("head")
    loading.require_all_back(connection, dropped)
    # Whatever Neo4j holds is of another moment. Without a stamp it is not asked, and a worker copies the graph afresh.
    connection.execute("UPDATE graph_mirror SET stamp = NULL; DELETE FROM graph_changes")
    return restored


def _count_missing(connection: Connection, blobs: Blobs, restored: Restored) -> int:
    referred = missing = 0
    for digest in catalogue.referred_blobs(connection):
        # It becomes a path whenever the original is opened.
        if not re.fullmatch(DIGEST, digest):
            raise Damaged(_UNFIT)
        referred += 1
        missing += not blobs.path(digest).exists()
    if blobs.bucket:
        return max(0, referred - restored.originals) if restored.manifest.has_originals else 0
    return missing


@contextmanager
def _undone_on_failure(blobs: Blobs) -> Iterator[Callable[[Member], None]]:
    """Nothing is taken out of a bucket again, since the install that is being moved may use the same one."""
    added: list[str] = []

    def keep(member: Member) -> None:
        is_new = not blobs.path(member.digest or "").exists()
        digest = blobs.put(cast(BinaryIO, member)).digest
        if blobs.bucket:
            blobs.path(digest).unlink()
        elif is_new:
            added.append(digest)

    try:
        yield keep
    except BaseException:
        for digest in added:
            blobs.delete(digest)
        raise


def _set_aside(home: Path) -> None:
    """A key that is there already may be all that opens another database."""
    if (present := Secrets(home)).exists:
        with written_whole(home / f"{KEY_FILE}.{present.fingerprint[:8]}") as copy:
            copy.write(present.key)
