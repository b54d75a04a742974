"""A tiny BERT with random weights, and a hub on loopback that serves it."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WIDTH, POSITIONS = 16, 32
# Large enough for a progress bar.
VOCABULARY = 20_000


def _tensor_shapes():
    shapes = {
        "embeddings.word_embeddings.weight": (VOCABULARY, WIDTH),
        "embeddings.position_embeddings.weight": (POSITIONS, WIDTH),
        "embeddings.token_type_embeddings.weight": (2, WIDTH),
    }
    layer = "encoder.layer.0"
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.weight": (WIDTH,), f"{name}.LayerNorm.bias": (WIDTH,)}
    attention = [f"attention.{part}" for part in ("self.query", "self.key", "self.value", "output.dense")]
    for name in (*attention, "intermediate.dense", "output.dense"):
        shapes |= {f"{layer}.{name}.weight": (WIDTH, WIDTH), f"{layer}.{name}.bias": (WIDTH,)}
    return shapes


@pytest.fixture
def write_checkpoint(tmp_path):
    def write(seed=0, **config):
        folder = tmp_path / "模型 folder"
        folder.mkdir(exist_ok=True)
        rng, header, data = np.random.default_rng(seed), {}, b""
        for name, shape in _tensor_shapes().items():
            tensor = rng.standard_normal(shape, np.float32).tobytes()
            header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [len(data), len(data) + len(tensor)]}
            data += tensor
        encoded = json.dumps(header).encode()
        (folder / "model.safetensors").write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)
        sizes = {"hidden_size": WIDTH, "max_position_embeddings": POSITIONS, "num_hidden_layers": 1}
        (folder / "config.json").write_text(
            json.dumps({"model_type": "bert", "num_attention_heads": 2} | sizes | config)
        )
        tokenizer = Tokenizer(models.WordPiece({"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "annual": 3, "leave": 4}))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        tokenizer.post_processor = processors.TemplateProcessing([{"ids": [1]}, {"seq": "A"}, {"ids": [2]}])
        tokenizer.save(str(folder / "tokenizer.json"))
        return folder

    return write


class _HubHandler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        """Keeps the test output clean."""

    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, self.headers["user-agent"]))
        repository, _, rest = self.path.partition("/resolve/")
        file = self.server.folder / rest.partition("/")[2]
        found = repository == f"/{self.server.model}" and file.is_file()
        content = file.read_bytes() if found else b""
        self.send_response(200 if found else 404)
        if not found:
            self.send_header(
                "x-error-code", "EntryNotFound" if repository == f"/{self.server.model}" else "RepoNotFound"
            )
        self.send_header("x-repo-commit", "a" * 40)
        self.send_header("etag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def hub(write_checkpoint, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), _HubHandler) as server:
        server.model, server.folder, server.requests = "tests/tiny", write_checkpoint(), []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
