"""Schemathesis on the OpenAPI specification. FUZZ_OPTIONS overrides its options, for a longer run."""

import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.api.protocols.conftest import WIDEST, Office
from tests.support.chat_server import ChatServer

pytestmark = pytest.mark.slow

FUZZING = Path(__file__).parent / "fuzzing"
LEAVE = {"question": "How much annual leave do staff get?"}


@pytest.fixture(scope="module")
def fenced(new_server, embedder):
    """`embedder` has downloaded the model, which this server could not."""
    with closing(ChatServer()) as model:
        model.reply("Staff get 10 days of annual leave [1].")
        model.steps *= 100_000
        server = new_server(PYTHONPATH=str(FUZZING), HF_HUB_OFFLINE="1", **model.environment)
        yield Office(server.start(), model)
        server.stop()


def real_names(office, key):
    with httpx.Client(base_url=f"{office.url}/api/v1", headers={"Authorization": f"Bearer {key}"}, timeout=60) as api:
        asked, run = (api.post(route, json=LEAVE).raise_for_status().json() for route in ("ask", "runs"))
    ids = {"conversation_id": asked["conversation_id"], "message_id": asked["message_id"], "run_id": run["run_id"]}
    agents = dict.fromkeys(["agent", "model"], "default")
    return ids | agents | {"kb": "hr", "knowledge_id": "hr", "kbs": ["hr"], "name": "handbook.pdf"}


@pytest.mark.timeout(0 if "FUZZ_OPTIONS" in os.environ else 420)
def test_no_generated_request_gets_a_server_error(fenced, tmp_path):
    fenced.run("kb share hr --user ann --role editor")
    key = fenced.key(WIDEST)
    options = {
        "header": f"Authorization: Bearer {key}",
        "checks": "not_a_server_error",
        "phases": "examples,fuzzing",
        "max-examples": 10,
        "seed": 1,
        "request-timeout": 60,
        "suppress-health-check": "all",
        "generation-database": "none",
        "report-har-path": tmp_path / "sent.har",
    }
    hooks = {"SCHEMATHESIS_HOOKS": str(FUZZING / "hooks.py"), "FUZZ_REAL": json.dumps(real_names(fenced, key))}
    logged = len(fenced.server.log)
    command = [Path(sys.executable).with_name("st"), "run", f"{fenced.url}/api/v1/openapi.json"]
    command += [f"--{name}={value}" for name, value in options.items()] + os.environ.get("FUZZ_OPTIONS", "").split()
    finished = subprocess.run(command, env=os.environ | hooks, cwd=tmp_path, capture_output=True, text=True)
    print(finished.stdout, finished.stderr, log := fenced.server.log[logged:])
    assert finished.returncode == 0
    # A stream that fails has sent its 200 already, so only the log tells.
    assert "Traceback" not in log
    assert "Fenced in" not in log
    statuses = [
        each["response"]["status"] for each in json.loads((tmp_path / "sent.har").read_text())["log"]["entries"]
    ]
    assert sum(status < 300 for status in statuses) > len(statuses) / 5, "too few requests got past the first checks"


def test_the_fence_holds(fenced):
    with closing(ChatServer()) as other:
        line = f"model add other --kind chat --base-url {other.base_url} --model {other.model}"
        assert fenced.admin.post("/api/v1/commands", json={"line": line}).is_error
        assert other.headers == []
    assert "Fenced in" in fenced.server.log
