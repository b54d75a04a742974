"""The topology of compose.yaml as plain processes. Each has a data folder of its own, as on a machine of its own."""

import os
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import psycopg

from tests.support.outside import PROGRAMS, Daemon, minio_in, valkey_in
from tests.support.server import Server, free_port

CADDYFILE = Path(__file__).parents[2] / "deploy" / "Caddyfile"
# PostgreSQL refuses to run as root, so root looks like somebody else to it.
_NOT_AS_ROOT = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


class Postgres(Daemon):
    def __init__(self, folder):
        port = free_port()
        super().__init__(folder, port, ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-N", 300])
        self._command = [*_NOT_AS_ROOT, *self._command]
        self.url = f"postgresql://sparkx@127.0.0.1:{port}/postgres"
        create = [*_NOT_AS_ROOT, PROGRAMS / "initdb", "-D", "data", "-U", "sparkx", "-E", "UTF8", "--locale=C", "-N"]
        subprocess.run(create, cwd=folder, check=True, capture_output=True)

    def start(self):
        super().start()
        while True:
            with suppress(psycopg.OperationalError), psycopg.connect(self.url):
                return self
            assert self.process.poll() is None, self.why_it_ended()
            time.sleep(0.1)

    def kill(self):
        """As in a power cut."""
        children = psutil.Process(self.process.pid).children() if self.process.poll() is None else []
        super().kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        while any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children):
            time.sleep(0.05)

    __enter__ = start


class Worker(Server):
    def start(self):
        self.process = self.spawn("worker")
        return self


@contextmanager
def cluster_in(folder, **environment):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(folder / "postgres"))
        redis, s3 = stack.enter_context(valkey_in(folder / "redis")), stack.enter_context(minio_in(folder / "s3"))
        environment |= {
            "SPARKX_SECRET_KEY": "one-key-for-the-whole-of-the-test-cluster",
            "SPARKX_DATABASE_URL": postgres.url,
            "SPARKX_REDIS_URL": redis.url,
            "SPARKX_S3_URL": f"{s3.url}/sparkx",
        }
        processes = []
        for number, kind in enumerate((Worker, Worker, Server, Server)):
            (own := folder / f"{kind.__name__.lower()}-{number % 2 + 1}").mkdir()
            processes.append(kind(own, **environment))
            stack.callback(processes[-1].stop)
            processes[-1].start(*["--no-worker"] * (kind is Server))
        workers, webs, port = processes[:2], processes[2:], free_port()
        places = {"SPARKX_SITE": f":{port}", "SPARKX_BIND": "127.0.0.1"}
        places["SPARKX_UPSTREAMS"] = " ".join(f"127.0.0.1:{each.port}" for each in webs)
        stack.enter_context(Daemon(folder / "proxy", port, ["caddy", "run", "--config", CADDYFILE], **places))
        url = f"http://127.0.0.1:{port}"
        yield SimpleNamespace(url=url, postgres=postgres, redis=redis, s3=s3, webs=webs, workers=workers)
