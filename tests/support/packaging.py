"""A pytest plugin: SparkX built from a copy of the working tree, and installed away from it."""

import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from scripts.in_venv import pip_settings, uv_environment
from tests.support.server import Server

ROOT = Path(__file__).parents[2]


class Installed(Server):
    """Runs the `sparkx` program of another environment, which sees nothing of the checkout."""

    def __init__(self, program, folder, **environment):
        super().__init__(folder, **{"SPARKX_EMBEDDER": "none"} | environment)
        self.program = [program]
        self.environment = {n: v for n, v in self.environment.items() if not n.startswith(("CHAINLIT_", "PYTHON"))}


def _git(*arguments, cwd):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, *arguments], cwd=cwd, check=True)


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A repository of the working tree as it is now, committed or not."""
    copy = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT, copy, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache"))
    _git("init", "--quiet", cwd=copy)
    _git("add", "--all", cwd=copy)
    _git("commit", "--quiet", "--message", "Snapshot", cwd=copy)
    return copy


@pytest.fixture
def install_from(checkout, tmp_path):
    """Takes "wheel" or "git", and gives the path of the installed program."""
    environment = uv_environment(pip_settings([sys.executable, "-m", "pip"]))
    environment["UV_CONSTRAINT"] = environment["UV_BUILD_CONSTRAINT"] = "constraints.txt"
    program, venv = shutil.which("uv", path=Path(sys.executable).parent) or "uv", tmp_path / "my 环境"

    def uv(*arguments):
        subprocess.run([program, "--quiet", *arguments], cwd=checkout, env=environment, check=True)

    def install(origin):
        package = f"sparkx @ git+{checkout.as_uri()}"
        if origin == "wheel":
            uv("build", "--out-dir", tmp_path / "dist")
            (package,) = (tmp_path / "dist").glob("*.whl")
        uv("venv", "--python", sys.executable, venv)
        uv("pip", "install", "--python", venv / "bin" / "python", package)
        return venv / "bin" / "sparkx"

    yield install
    shutil.rmtree(venv, ignore_errors=True)


def check_serves_the_chat(server):
    assert "<title>SparkX</title>" in httpx.get(f"{server.url}/login").text
    assert httpx.get(f"{server.url}/public/sparkx.css").content == (ROOT / "public" / "sparkx.css").read_bytes()
