"""Real llama.cpp and Ollama servers with a small model, from scripts/install-llama and scripts/install-ollama."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx
import platformdirs
import pytest

CACHE = platformdirs.user_cache_path("sparkx", appauthor=False)
PROGRAM = CACHE / "llama" / "env" / "bin" / "llama-server"
MODEL_FILE = CACHE / "llama" / "granite-4.0-350m-q8_0.gguf"
OLLAMA = CACHE / "ollama" / "env" / "bin" / "ollama"

# Ollama does not read the template in the GGUF file. This is Granite's chat format in Ollama's template language.
_MODELFILE = '''FROM {model_file}
PARAMETER temperature 0
PARAMETER num_predict 200
PARAMETER num_thread 2
TEMPLATE """{template}"""
'''
_TEMPLATE = """<|start_of_role|>system<|end_of_role|>{{ or .System "Help the user." }}
{{- if .Tools }}

These functions can be called:
<tools>
{{- range .Tools }}
{{ json . }}
{{- end }}
</tools>
To call one, write its name and arguments as JSON between tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>
{{- end }}<|end_of_text|>
{{ range .Messages }}
{{- if eq .Role "tool" }}<|start_of_role|>user<|end_of_role|>
<tool_response>
{{ .Content }}
</tool_response><|end_of_text|>
{{ else if ne .Role "system" }}<|start_of_role|>{{ .Role }}<|end_of_role|>{{ .Content }}
{{- if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>
{{- end }}<|end_of_text|>
{{ end }}
{{- end }}<|start_of_role|>assistant<|end_of_role|>"""


@dataclass(frozen=True)
class LlamaServer:
    base_url: str
    profile: str = "llamacpp"
    model: str = "granite"
    context_tokens: int = 4096

    @property
    def environment(self):
        """The variables that make SparkX use this server."""
        return {"SPARKX_LLM_BASE_URL": self.base_url, "SPARKX_LLM_MODEL": self.model}


def _free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def _serving(command, ready_url, log, environment=None):
    with log.open("wb") as output:
        # In a group of its own, because Ollama runs each model in a child process.
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=environment, process_group=0
        )
    try:
        _wait_until_ready(ready_url, process, log)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _wait_until_ready(url, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(url, trust_env=False).is_success:
                return
        time.sleep(0.2)
    pytest.fail(f"{process.args[0]} did not start:\n{log.read_text(errors='replace')[-2000:]}")


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    if not (PROGRAM.exists() and MODEL_FILE.exists()):
        pytest.skip("llama.cpp is not installed: run scripts/install-llama")
    port = _free_port()
    server = LlamaServer(f"http://127.0.0.1:{port}/v1")
    command = [PROGRAM, "--model", MODEL_FILE, "--alias", server.model, "--host", "127.0.0.1", "--port", port]
    # Greedy sampling keeps answers repeatable, and the cap ends a small model's loops.
    command += ["--ctx-size", server.context_tokens, "--parallel", 1, "--jinja", "--temp", 0, "--predict", 200]
    with _serving(command, f"{server.base_url}/health", tmp_path_factory.mktemp("llama") / "server.log"):
        yield server


@pytest.fixture(scope="module")
def ollama_server(tmp_path_factory):
    if not (OLLAMA.exists() and MODEL_FILE.exists()):
        pytest.skip("Ollama is not installed: run scripts/install-ollama")
    home, address = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{_free_port()}"
    server = LlamaServer(f"http://{address}/v1", "ollama", context_tokens=3072)
    environment = {
        "HOME": str(home),
        "PATH": os.defpath,
        "OLLAMA_HOST": address,
        "OLLAMA_MODELS": str(OLLAMA.parents[2] / "models"),
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(server.context_tokens),
    }
    (home / "Modelfile").write_text(_MODELFILE.format(model_file=MODEL_FILE, template=_TEMPLATE))
    with _serving([OLLAMA, "serve"], f"http://{address}/api/version", home / "server.log", environment):
        create = [OLLAMA, "create", server.model, "--file", home / "Modelfile"]
        created = subprocess.run(create, env=environment, capture_output=True, text=True, timeout=120)
        assert created.returncode == 0, created.stderr[-2000:]
        yield server
