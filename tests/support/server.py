"""A pytest plugin: the real `sparkx` program in a process of its own."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest

ADMIN_PASSWORD = "test-admin-password"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def fault(reply):
    return reply.status_code, reply.json()["error"]["code"]


def until(is_so):
    deadline = time.monotonic() + 120
    while not (outcome := is_so()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return outcome


@contextmanager
def borrowed(server, model):
    """For one test of those that share them. It must use up its script, and leave no traceback in the log."""
    logged = len(server.log)
    for kept in (model.steps, model.requests, model.faults, model.disconnected):
        kept.clear()
    yield
    model.verify()
    assert "Traceback" not in server.log[logged:]


class Server:
    """One install. `run` works whether or not it has been started."""

    admin_password = ADMIN_PASSWORD
    program = (sys.executable, "-m", "sparkx")

    def __init__(self, folder, **environment):
        self.folder, self.home, self.port = folder, folder / "home", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SPARKX_")}
        own = {"SPARKX_HOME": str(self.home), "SPARKX_PORT": str(self.port), "SPARKX_ADMIN_PASSWORD": ADMIN_PASSWORD}
        self.environment = inherited | {"LC_ALL": "C.UTF-8"} | own | environment

    @property
    def log(self):
        return (self.folder / "server.log").read_text()

    def spawn(self, *arguments):
        with (self.folder / "server.log").open("a") as log:
            command = [*self.program, *arguments]
            return subprocess.Popen(
                command, env=self.environment, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def start(self, *arguments):
        self.process = self.spawn("serve", *arguments)
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if httpx.get(f"{self.url}/readyz", timeout=2).is_success:
                    return self
            except httpx.TransportError:
                time.sleep(0.1)
        self.stop()
        raise AssertionError(f"The server did not start:\n{self.log}")

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(30)
            finally:
                self.process.kill()

    def shell(self, *arguments, **environment):
        return subprocess.run(
            [*self.program, *map(str, arguments)],
            env=self.environment | environment,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def run(self, *arguments):
        """The data of a shell command that must succeed."""
        finished = self.shell(*arguments, "--json")
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)

    def client(self, user="admin"):
        """An HTTP client with a new key of that user."""
        key = self.run("key", "create", f"test-{time.monotonic_ns()}", "--user", user)["key"]
        return httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {key}"}, timeout=120)


@pytest.fixture(scope="module")
def new_server(tmp_path_factory, new_database_url):
    """Makes a `Server` on a fresh database, not yet started. `SPARKX_DATABASE_URL=""` gives it its own Postgres."""
    servers = []

    def create(**environment):
        environment = {"SPARKX_DATABASE_URL": new_database_url()} | environment
        servers.append(Server(tmp_path_factory.mktemp("server"), **environment))
        return servers[-1]

    yield create
    for server in servers:
        server.stop()
