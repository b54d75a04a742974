"""A model as Hugging Face publishes it: a folder of settings, a tokenizer and safetensors weights."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

REQUIRED_FILES = ("config.json", "tokenizer.json", "model.safetensors")
OPTIONAL_FILES = ("modules.json", "1_Pooling/config.json", "sentence_bert_config.json")

Pooling = Literal["first", "mean"]

_DTYPES = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
_POOLINGS: dict[str, Pooling] = {"cls_token": "first", "cls": "first", "mean_tokens": "mean", "mean": "mean"}


class Weights:
    """Tensors mapped from a safetensors file. The format's own NumPy reader has no bfloat16."""

    def __init__(self, path: Path) -> None:
        content = np.memmap(path, np.uint8, "r")
        header_end = 8 + int.from_bytes(content[:8].tobytes(), "little")
        if header_end > len(content):
            raise ValueError(f"{path.name} is not a safetensors file")
        self._data = content[header_end:]
        header = json.loads(content[8:header_end].tobytes())
        self._entries = {name.removeprefix("roberta.").removeprefix("bert."): entry for name, entry in header.items()}

    def stored(self, name: str) -> NDArray[Any]:
        """In the file's own precision, without a copy."""
        entry = self._entries[name]
        start, end = entry["data_offsets"]
        if end > len(self._data):
            raise ValueError("model.safetensors is cut short")
        return np.ndarray(entry["shape"], _DTYPES[entry["dtype"]], self._data[start:end])

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        return self.stored(name).astype(np.float32)


class Checkpoint:
    """Raises ValueError for a model that the graph would compute wrongly."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if missing := [name for name in REQUIRED_FILES if not (folder / name).is_file()]:
            raise ValueError(f"it has no {', '.join(missing)}")
        self.config: dict[str, Any] = self._read("config.json")
        self._check_architecture()
        self.pooling = self._pooling()
        self.scores_pairs = any(
            name.endswith("ForSequenceClassification") for name in self.config.get("architectures") or ()
        )
        self.weights = Weights(folder / "model.safetensors")
        # XLM-R numbers its positions from just after the padding token.
        self.first_position: int = 0 if self.config["model_type"] == "bert" else self.config["pad_token_id"] + 1
        positions: int = self.config["max_position_embeddings"] - self.first_position
        self.window: int = min(positions, self._read("sentence_bert_config.json").get("max_seq_length") or positions)

    def digest(self) -> str:
        """Covers everything that decides a vector, and nothing about where the folder came from."""
        summary = hashlib.sha256(f"{self.pooling} {self.window}".encode())
        for name in ("tokenizer.json", "model.safetensors"):
            with (self.folder / name).open("rb") as file:
                summary.update(hashlib.file_digest(file, "sha256").digest())
        return summary.hexdigest()

    def _read(self, name: str) -> Any:
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def _check_architecture(self) -> None:
        family = self.config.get("model_type")
        if family not in ("bert", "xlm-roberta"):
            raise ValueError(f"its type is {family}, and only bert and xlm-roberta run locally")
        for setting, supported in (("hidden_act", "gelu"), ("position_embedding_type", "absolute")):
            if self.config.get(setting, supported) != supported:
                raise ValueError(f"its {setting} is not {supported}")
        for module in self._read("modules.json"):
            if (layer := module["type"].rpartition(".")[2]) not in ("Transformer", "Pooling", "Normalize"):
                raise ValueError(f"its {layer} layer is not supported")

    def _pooling(self) -> Pooling:
        settings = self._read("1_Pooling/config.json")
        flags = [
            key.removeprefix("pooling_mode_") for key in settings if key.startswith("pooling_mode_") and settings[key]
        ]
        mode = "+".join(flags) or str(settings.get("pooling_mode", "mean"))
        if mode not in _POOLINGS:
            raise ValueError(f"its pooling, {mode}, is not supported")
        return _POOLINGS[mode]
