"""The first process to arrive starts Postgres, and the last to leave stops it.

Each holds a shared lock on one file. The system releases the lock of a process that is killed, so no count goes stale.
"""

import fcntl
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sparkx.core.errors import Unavailable
from sparkx.storage.embedded.cluster import Cluster, open_cluster
from sparkx.storage.embedded.postmaster import ensure_running, find_postmaster, stop

WATCH_SECONDS = 1.0
RETRY_SECONDS = 10.0

logger = logging.getLogger(__name__)


@contextmanager
def embedded_postgres(folder: Path, *, durable: bool = True) -> Iterator[Cluster]:
    """While inside, a server that dies is started again at the same address. `durable=False` turns fsync off."""
    folder = folder.resolve()
    folder.mkdir(mode=0o700, exist_ok=True)
    with _lock(folder / "members.lock", fcntl.LOCK_SH) as membership:
        with _control(folder):
            cluster = open_cluster(folder, durable=durable)
        try:
            with _control(folder):
                ensure_running(cluster, durable=durable)
            with _watching(cluster, durable=durable):
                yield cluster
        finally:
            _leave(cluster, membership)


def _leave(cluster: Cluster, membership: int) -> None:
    if not cluster.folder.exists():
        return
    with _control(cluster.folder):
        fcntl.flock(membership, fcntl.LOCK_UN)
        try:
            fcntl.flock(membership, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        stop(cluster)


@contextmanager
def _watching(cluster: Cluster, *, durable: bool) -> Iterator[None]:
    leaving = threading.Event()

    def watch() -> None:
        while not leaving.wait(WATCH_SECONDS):
            if find_postmaster(cluster):
                continue
            try:
                with _control(cluster.folder):
                    ensure_running(cluster, durable=durable)
            except (Unavailable, OSError) as error:
                logger.error("The embedded database stopped and could not be started again: %s", error)
                leaving.wait(RETRY_SECONDS)

    watcher = threading.Thread(target=watch, name="postgres-watcher", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        leaving.set()
        watcher.join()


@contextmanager
def _control(folder: Path) -> Iterator[None]:
    with _lock(folder / "control.lock", fcntl.LOCK_EX):
        yield


@contextmanager
def _lock(path: Path, kind: int) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, kind)
        yield descriptor
    finally:
        # Closing alone would leave it locked while a forked child holds a copy.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
