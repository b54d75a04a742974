"""A real llama.cpp server with a small model, from scripts/install-llama."""

import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass

import httpx
import platformdirs
import pytest

FOLDER = platformdirs.user_cache_path("sparkx", appauthor=False) / "llama"
PROGRAM = FOLDER / "env" / "bin" / "llama-server"
MODEL_FILE = FOLDER / "granite-4.0-350m-q8_0.gguf"


@dataclass(frozen=True)
class LlamaServer:
    base_url: str
    model: str = "granite"
    context_tokens: int = 4096

    @property
    def environment(self):
        """The variables that make SparkX use this server."""
        return {"SPARKX_LLM_BASE_URL": self.base_url, "SPARKX_LLM_MODEL": self.model}


def _wait_until_ready(server, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(f"{server.base_url}/health", trust_env=False).is_success:
                return
        time.sleep(0.2)
    pytest.fail(f"llama-server did not start:\n{log.read_text(errors='replace')[-2000:]}")


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    if not (PROGRAM.exists() and MODEL_FILE.exists()):
        pytest.skip("llama.cpp is not installed: run scripts/install-llama")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    server = LlamaServer(f"http://127.0.0.1:{port}/v1")
    command = [PROGRAM, "--model", MODEL_FILE, "--alias", server.model, "--host", "127.0.0.1", "--port", port]
    # Greedy sampling keeps answers repeatable, and the cap ends a small model's loops.
    command += ["--ctx-size", server.context_tokens, "--parallel", 1, "--jinja", "--temp", 0, "--predict", 200]
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("wb") as output, subprocess.Popen(list(map(str, command)), stdout=output, stderr=output) as process:
        try:
            _wait_until_ready(server, process, log)
            yield server
        finally:
            process.kill()
