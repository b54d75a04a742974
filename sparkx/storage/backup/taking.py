"""Taking a backup: one snapshot of the database, and the originals that it refers to. Everything here blocks."""

import hashlib
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import psycopg
from psycopg import sql

from sparkx import __version__
from sparkx.core.errors import reporting_full_disk
from sparkx.storage import key_check
from sparkx.storage.backup import catalogue
from sparkx.storage.backup.file import FORMAT, KEY, PART_BYTES, Advance, Manifest, Writer
from sparkx.storage.blobs import SWEEP_LOCK, Blobs
from sparkx.storage.disk import written_whole
from sparkx.storage.key_check import Connection
from sparkx.storage.migrate import SCHEMA_LOCK, VERSION_TABLE
from sparkx.storage.secrets import Secrets


@dataclass
class Taken:
    """`lost` are the digests of originals that were missing or damaged before the backup."""

    has_key: bool
    rows: int = 0
    originals: int = 0
    lost: list[str] = field(default_factory=list)


def back_up(
    conninfo: str, path: Path, blobs: Blobs, secrets: Secrets, *, with_key: bool, advance: Advance = lambda _: None
) -> Taken:
    with psycopg.connect(conninfo, autocommit=True, client_encoding="utf8") as connection:
        # Before the snapshot, or a sweep could slip in between. Closing the connection releases both.
        for lock in (SCHEMA_LOCK, SWEEP_LOCK):
            connection.execute("SELECT pg_advisory_lock_shared(%s)", [lock])
        return write_snapshot(connection, path, blobs, secrets, with_key=with_key, advance=advance)


def write_snapshot(
    connection: Connection,
    path: Path,
    blobs: Blobs | None,
    secrets: Secrets,
    *,
    with_key: bool,
    advance: Advance = lambda _: None,
) -> Taken:
    """Of any revision of the schema, which the caller keeps from changing. Without `blobs`, of the database alone."""
    connection.execute(catalogue.SESSION)
    with reporting_full_disk(path.parent), written_whole(path) as file, connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        manifest = _manifest(connection, secrets, has_originals=blobs is not None)
        writer = Writer(file, manifest, advance)
        taken = Taken(with_key and secrets.exists and secrets.fingerprint == manifest.key_fingerprint)
        if taken.has_key:
            writer.add(KEY, secrets.key)
        for table, columns in manifest.tables.items():
            taken.rows += _copy_table(connection, writer, table, columns)
        if blobs:
            for digest in catalogue.referred_blobs(connection):
                with _opened(blobs, digest, path.parent) as source:
                    if hashlib.file_digest(source, "sha256").hexdigest() == digest:  # type: ignore[call-overload]
                        writer.add_blob(digest, source)
                        taken.originals += 1
                    else:
                        taken.lost.append(digest)
        writer.finish()
    return taken


def _manifest(connection: Connection, secrets: Secrets, *, has_originals: bool) -> Manifest:
    tables, checkpoints = catalogue.tables(connection), None
    if "checkpoint_migrations" in tables:
        [(checkpoints,)] = connection.execute("SELECT max(v) FROM checkpoint_migrations")
    [(revision,)] = connection.execute(f"SELECT version_num FROM {VERSION_TABLE}")
    return Manifest(
        format=FORMAT,
        sparkx=__version__,
        made_at=datetime.now(UTC),
        revision=revision,
        checkpoints=checkpoints,
        key_fingerprint=key_check.recorded(connection) or secrets.fingerprint,
        has_originals=has_originals,
        tables=tables,
        # Sequences ignore the snapshot. Read after it began, none is behind its rows.
        sequences={name: last for name, last in catalogue.sequences(connection).items() if last is not None},
    )


def _copy_table(connection: Connection, writer: Writer, table: str, columns: list[str]) -> int:
    waiting, number = bytearray(), 0
    with connection.cursor() as cursor:
        with cursor.copy(sql.SQL("COPY {} TO STDOUT").format(catalogue.with_columns(table, columns))) as copy:
            for row in copy:
                waiting += row
                while len(waiting) >= PART_BYTES:
                    writer.add_part(table, number, bytes(waiting[:PART_BYTES]))
                    del waiting[:PART_BYTES]
                    number += 1
        if waiting:
            writer.add_part(table, number, bytes(waiting))
        return cursor.rowcount


@contextmanager
def _opened(blobs: Blobs, digest: str, scratch: Path) -> Iterator[BinaryIO]:
    """Empty if it is missing."""
    if blobs.bucket is None:
        with blobs.path(digest).open("rb") if blobs.path(digest).exists() else io.BytesIO() as file:
            yield file
        return
    # Not through the cache, which would grow to the size of the bucket.
    with tempfile.TemporaryFile(dir=scratch) as copy:
        blobs.bucket.download(digest, copy)
        copy.seek(0)
        yield copy
