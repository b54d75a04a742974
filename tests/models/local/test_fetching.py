import os
import shutil

import pytest
from PIL import Image, ImageDraw, ImageFont

# Loaded by every Python process of the install. It notes and refuses whatever would leave the machine.
UNPLUGGED = """
import asyncio, os, sys, types

def refuse(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else None
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if host not in (None, "127.0.0.1", "::1", "localhost", b"127.0.0.1"):
        print(host, file=open(os.path.join(os.path.dirname(__file__), "asked"), "a"), flush=True)
        raise OSError("no internet")

sys.addaudithook(refuse)
# uvloop connects in C, where no audit hook sees it.
sys.modules["uvloop"] = types.SimpleNamespace(new_event_loop=asyncio.new_event_loop)
open(os.path.join(os.path.dirname(__file__), "asked"), "a").close()
"""


@pytest.mark.slow
def test_a_fetched_folder_serves_an_install_with_no_internet(hub, new_server, tmp_path):
    online = new_server(SPARKX_EMBEDDER=hub.model, SPARKX_DATABASE_URL="not a database")
    assert online.run("models", "fetch", tmp_path / "fetched")["models"] == [hub.model]
    assert not online.home.exists()
    refused = online.shell("models", "fetch", tmp_path / "fetched", "--reranker-model", hub.model)
    assert (refused.returncode, "not a rerank model" in refused.stderr) == (1, True)

    shutil.move(tmp_path / "fetched", tmp_path / "copied")
    hub.requests.clear()
    (tmp_path / "sitecustomize.py").write_text(UNPLUGGED)
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    server = new_server(SPARKX_EMBEDDER=hub.model, SPARKX_MODEL_CACHE=str(tmp_path / "copied"), PYTHONPATH=paths)
    scan = Image.new("RGB", (700, 160), "white")
    ImageDraw.Draw(scan).text((30, 50), "Annual leave is ten days", "black", ImageFont.load_default(44))
    scan.save(tmp_path / "scan.png")
    with server.start().client() as client:
        client.post("/api/v1/commands", json={"line": "kb create hr"})
        client.post(
            "/api/v1/kbs/hr/documents?wait=true", files={"file": ("scan.png", (tmp_path / "scan.png").read_bytes())}
        )
        # No word is shared, so only a vector can find it.
        found = client.post("/api/v1/search", json={"query": "vacation"}).json()["results"]
    server.stop()
    assert "ten days" in found[0]["text"]
    assert (hub.requests, (tmp_path / "asked").read_text()) == ([], "")
