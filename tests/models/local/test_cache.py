import json
import socket
import subprocess
import sys

import numpy as np
import pytest

from sparkx.core.errors import Unavailable
from sparkx.core.settings import Settings
from sparkx.models.local.embedder import load_embedder


@pytest.fixture
def load(tmp_path):
    return lambda source: load_embedder(Settings(embedder=str(source), model_cache=tmp_path / "cache"))


async def test_a_model_is_the_same_from_the_hub_and_from_a_folder(hub, load, capfd):
    downloaded, local = load(hub.model), load(hub.folder)
    assert downloaded.identity == local.identity
    assert np.array_equal(await downloaded.embed_queries(["annual leave"]), await local.embed_queries(["annual leave"]))
    output = capfd.readouterr()
    assert "Downloading model.safetensors" in output.err
    assert not output.out
    assert all("/resolve/" in path and "agent/" not in agent for _, path, agent in hub.requests)


def test_a_cached_model_is_not_fetched_or_converted_again(hub, load, tmp_path):
    load(hub.model)
    (graph,) = (tmp_path / "cache").rglob("*.onnx")
    written = graph.stat().st_mtime_ns
    hub.requests.clear()
    load(hub.model)
    assert not hub.requests
    assert graph.stat().st_mtime_ns == written
    assert not list((tmp_path / "cache").rglob("*.safetensors"))


@pytest.mark.slow
def test_processes_that_start_together_download_once(hub, tmp_path):
    program = (
        "import sys; from sparkx.core.settings import Settings; from sparkx.models.local.embedder import load_embedder;"
        "print(load_embedder(Settings(embedder=sys.argv[1], model_cache=sys.argv[2])).identity)"
    )
    command = [sys.executable, "-c", program, hub.model, tmp_path / "cache"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    identities = {process.communicate()[0] for process in processes}
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert len(identities) == 1
    assert sum(method == "GET" and path.endswith(".safetensors") for method, path, _ in hub.requests) == 1


def test_other_weights_or_pooling_give_another_identity(write_checkpoint, load):
    identities = {load(write_checkpoint(seed)).identity for seed in (1, 2)}
    folder = write_checkpoint(2)
    assert load(folder).identity in identities
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    assert len(identities | {load(folder).identity}) == 3


@pytest.mark.parametrize("listening", [False, True], ids=["dead", "silent"])
def test_a_hub_that_does_not_answer_gives_the_fix(load, monkeypatch, listening):
    monkeypatch.setattr("sparkx.models.local.hub.FIRST_ANSWER_SECONDS", 0.3)
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))
        if listening:
            hub.listen()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        with pytest.raises(Unavailable, match=r"could not be downloaded.*HF_ENDPOINT.*SPARKX_EMBEDDER"):
            load("tests/tiny")


def test_a_wrong_name_or_path_gives_the_fix(hub, load, tmp_path):
    with pytest.raises(Unavailable, match="HTTP 404"):
        load("tests/missing")
    with pytest.raises(Unavailable, match="neither a folder nor"):
        load(tmp_path / "missing")


@pytest.mark.parametrize(
    ("file", "damage", "reason"),
    [
        ("model.safetensors", lambda content: content[:-100], "cut short"),
        ("model.safetensors", lambda _: b"version https://git-lfs.github.com/spec/v1", "not a safetensors file"),
        ("model.safetensors", lambda _: b"", "empty file"),
        ("config.json", lambda content: content.replace(b"bert", b"qwen3"), "its type is qwen3"),
        ("config.json", lambda content: content.replace(b'layers": 1', b'layers": 2'), "has no 'encoder.layer.1"),
        ("tokenizer.json", lambda content: content[:50], "could not be loaded"),
    ],
)
def test_an_unusable_folder_gives_the_reason(write_checkpoint, load, file, damage, reason):
    path = write_checkpoint() / file
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(Unavailable, match=reason):
        load(path.parent)


def test_a_damaged_cache_is_rebuilt_at_the_next_start(write_checkpoint, load, tmp_path):
    folder = write_checkpoint()
    identity = load(folder).identity
    next((tmp_path / "cache").rglob("*.onnx")).write_bytes(b"junk")
    with pytest.raises(Unavailable, match="Restart"):
        load(folder)
    assert load(folder).identity == identity


def test_a_cache_that_cannot_be_written_gives_the_fix(write_checkpoint, load, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    with pytest.raises(Unavailable, match="SPARKX_MODEL_CACHE"):
        load(write_checkpoint())
