"""SparkX as it is installed away from the checkout."""

import http.client
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from scripts.in_venv import pip_settings, uv_environment

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
START_SECONDS = 180


def git(*arguments, cwd):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=cwd, text=True)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree as it is now, committed or not."""
    copy = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT, copy, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache"))
    git("init", "--quiet", cwd=copy)
    git("add", "--all", cwd=copy)
    git("commit", "--quiet", "--message", "Snapshot", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def uv(source):
    environment = uv_environment(pip_settings([sys.executable, "-m", "pip"]))
    environment["UV_CONSTRAINT"] = environment["UV_BUILD_CONSTRAINT"] = "constraints.txt"
    program = shutil.which("uv", path=Path(sys.executable).parent) or "uv"
    return lambda *arguments: subprocess.run([program, "--quiet", *arguments], cwd=source, env=environment, check=True)


def fetch(port, path):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()


def is_up(port):
    with suppress(OSError):
        return fetch(port, "/healthz")[0] == 200
    return False


@contextmanager
def serving(program, home, cwd):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("SPARKX_", "CHAINLIT_", "PYTHON"))
    }
    environment = inherited | {"SPARKX_HOME": str(home), "SPARKX_PORT": str(port), "SPARKX_EMBEDDER": "none"}
    with subprocess.Popen([program, "serve"], cwd=cwd, env=environment) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_up(port):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield port
        finally:
            server.send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                server.wait(60)
            server.kill()


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_serves_the_chat(origin, source, uv, tmp_path):
    package = f"sparkx @ git+{source.as_uri()}"
    if origin == "wheel":
        uv("build", "--out-dir", tmp_path / "dist")
        (package,) = (tmp_path / "dist").glob("*.whl")
    venv, home, elsewhere = tmp_path / "my 环境", tmp_path / "home", tmp_path / "elsewhere"
    elsewhere.mkdir()
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv / "bin" / "python", package)

    with serving(venv / "bin" / "sparkx", home, elsewhere) as port:
        status, page = fetch(port, "/login")
        assert status == 200
        assert b"<title>SparkX</title>" in page
        assert fetch(port, "/public/sparkx.css") == (200, (source / "public" / "sparkx.css").read_bytes())

    assert list(elsewhere.iterdir()) == []
    assert not (home / "postgres" / "data" / "postmaster.pid").exists(), "SIGTERM left Postgres running."
    shutil.rmtree(venv)
