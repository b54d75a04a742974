"""A pytest plugin: real Valkey and MinIO on loopback."""

import itertools
import os
import subprocess

import platformdirs
import pytest

from tests.support.process import Restartable
from tests.support.server import free_port

PROGRAMS = platformdirs.user_cache_path("sparkx", appauthor=False) / "servers" / "bin"
S3_KEY, S3_SECRET = "tester", "local/test@only"


class Daemon(Restartable):
    def __init__(self, folder, port, command, **environment):
        if not (PROGRAMS / command[0]).exists():
            pytest.skip(f"{command[0]} is not installed: run scripts/install-servers")
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port = folder, port
        self._command = [PROGRAMS / command[0], *map(str, command[1:])]
        self._environment = {"PATH": os.environ["PATH"], "HOME": str(folder)} | environment

    def launch(self):
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(self._command, cwd=self.folder, env=self._environment, stdout=log, stderr=log)

    def why_it_ended(self):
        return (self.folder / "log").read_text()


def valkey_in(folder):
    port = free_port()
    daemon = Daemon(folder, port, ["valkey-server", "--bind", "127.0.0.1", "--port", port, "--save", ""])
    daemon.url = f"redis://127.0.0.1:{port}"
    return daemon


def minio_in(folder):
    port = free_port()
    login = {"MINIO_ROOT_USER": S3_KEY, "MINIO_ROOT_PASSWORD": S3_SECRET}
    quiet = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
    daemon = Daemon(folder, port, ["minio", "server", "data", "--address", f"127.0.0.1:{port}"], **login, **quiet)
    daemon.url = f"http://{S3_KEY}:local%2Ftest%40only@127.0.0.1:{port}"
    return daemon


@pytest.fixture
def valkey(tmp_path):
    with valkey_in(tmp_path / "valkey") as daemon:
        yield daemon


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with minio_in(tmp_path_factory.mktemp("minio")) as daemon:
        daemon.numbers = itertools.count(1)
        yield daemon


@pytest.fixture
def s3_url(minio):
    """Of a bucket that does not exist yet."""
    return f"{minio.url}/bucket-{next(minio.numbers)}/blobs"
