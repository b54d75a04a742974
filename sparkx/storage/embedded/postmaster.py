"""Starting and stopping the server's processes. Whoever starts or stops holds the control lock."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from psycopg import pq

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text
from sparkx.storage.embedded.cluster import PORT, Cluster, start_failure
from sparkx.storage.embedded.programs import Account, environment

MB = 1024 * 1024
# Long enough to replay the write-ahead log on a slow disk.
START_SECONDS = 300
STOP_SECONDS = 30
LOG_LIMIT_BYTES = 10 * MB


def find_postmaster(cluster: Cluster) -> psutil.Process | None:
    """After a crash the pid file may name an unrelated process, so the command line must match too."""
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int((cluster.data / "postmaster.pid").read_bytes().partition(b"\n")[0]))
        if f"--cluster_name={cluster.name}" in process.cmdline():
            return process
    return None


def ensure_running(cluster: Cluster, *, durable: bool) -> None:
    # The socket is asked too: a server in another container that shares the folder has no process here.
    def ready_or_gone() -> bool:
        state = _ping(cluster)
        return state == pq.Ping.OK or (state != pq.Ping.REJECT and find_postmaster(cluster) is None)

    if not _wait_until(ready_or_gone, START_SECONDS):
        raise _stuck(cluster)
    if _ping(cluster) != pq.Ping.OK:
        _clear_remains(cluster)
        _start(cluster, durable=durable)


def stop(cluster: Cluster) -> None:
    if postmaster := find_postmaster(cluster):
        # SIGINT writes a checkpoint first, but can hang in a server that is recovering from a crash.
        # SIGQUIT loses nothing either: the next start replays the write-ahead log.
        stopped = _ping(cluster) == pq.Ping.OK and _end(postmaster, signal.SIGINT)
        if not stopped:
            _end(postmaster, signal.SIGQUIT)
    with suppress(OSError):
        cluster.socket_folder.rmdir()


def _end(process: psutil.Process, how: signal.Signals) -> bool:
    with suppress(psutil.NoSuchProcess):
        process.send_signal(how)
    return _wait_until(lambda: _has_ended(process), STOP_SECONDS)


def _start(cluster: Cluster, *, durable: bool) -> None:
    account = Account.for_data(cluster.data)
    account.take(cluster.data)
    cluster.make_socket_folder(account)
    if cluster.log.exists() and cluster.log.stat().st_size > LOG_LIMIT_BYTES:
        cluster.log.replace(cluster.log.with_suffix(".log.old"))
    options = [f"--{name}={value}" for name, value in _configuration(cluster, durable=durable).items()]
    with cluster.log.open("ab") as log:
        earlier = log.tell()
        # In a session of its own, Ctrl-C in one terminal does not stop it under the other processes.
        server = subprocess.Popen(
            account.command("postgres", "-D", str(cluster.data), *options),
            env=environment(),
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    threading.Thread(target=server.wait, name="postgres-reaper", daemon=True).start()
    try:
        if not _wait_until(lambda: server.returncode is not None or _ping(cluster) == pq.Ping.OK, START_SECONDS):
            raise _stuck(cluster)
    except BaseException:
        # It may have no pid file yet, and then stop() would miss it.
        server.send_signal(signal.SIGQUIT)
        raise
    if server.returncode is not None:
        raise start_failure(server.returncode, cluster.log.read_bytes()[earlier:], cluster.log)


def _configuration(cluster: Cluster, *, durable: bool) -> dict[str, object]:
    memory_mb = _memory_bytes() // MB
    return {
        "cluster_name": cluster.name,
        "listen_addresses": "",
        "port": PORT,
        "unix_socket_directories": f'"{cluster.socket_folder}"',
        "unix_socket_permissions": "0700",
        # An eighth, not the usual quarter: the local models share the machine. Unused buffers take no memory.
        "shared_buffers": f"{min(max(memory_mb // 8, 128), 4096)}MB",
        "effective_cache_size": f"{memory_mb // 2}MB",
        "maintenance_work_mem": f"{min(max(memory_mb // 16, 64), 1024)}MB",
        "work_mem": "16MB",
        "random_page_cost": 1.1,
        "log_checkpoints": "off",
        # An error's detail and statement may quote a row.
        "log_error_verbosity": "terse",
        "log_min_error_statement": "panic",
        "fsync": "on" if durable else "off",
    }


def _memory_bytes() -> int:
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def _clear_remains(cluster: Cluster) -> None:
    """After kill -9, a busy backend still holds the shared memory, and the lock files may name a reused pid."""
    pid_file = cluster.data / "postmaster.pid"
    if pid_file.exists():
        title = f"postgres: {cluster.name}: "
        orphans = [p for p in psutil.process_iter(["cmdline"]) if " ".join(p.info["cmdline"] or ()).startswith(title)]
        for orphan in orphans:
            _end(orphan, signal.SIGKILL)
        pid_file.unlink(missing_ok=True)
    with suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(cluster.socket_folder / f".s.PGSQL.{PORT}.lock")


def _ping(cluster: Cluster) -> int:
    return pq.PGconn.ping(f"{cluster.url()}&connect_timeout=5".encode())


def _has_ended(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    started = time.monotonic()
    while not condition():
        waited = time.monotonic() - started
        if waited > seconds:
            return False
        # Each try at a recovering server adds a line to its log, so tries thin out.
        time.sleep(min(0.01 + waited / 10, 1))
    return True


def _stuck(cluster: Cluster) -> Unavailable:
    return Unavailable(
        Text(
            f"The embedded database is running but takes no connections. See {cluster.log}, then start again.",
            f"内置数据库正在运行，但不接受连接。请查看 {cluster.log}，然后重新启动。",
        )
    )
