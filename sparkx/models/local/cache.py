"""Converted models, kept for the user and shared by every data folder and process."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text
from sparkx.models.local.checkpoint import OPTIONAL_FILES, REQUIRED_FILES, Checkpoint, Pooling
from sparkx.models.local.loading import HUB_NAME

# Raise this when a change to the graph changes its vectors: it is part of cache keys and of each model's identity.
GRAPH_VERSION = 1
GRAPH_FILE, TOKENIZER_FILE, MANIFEST_FILE = "model.onnx", "tokenizer.json", "manifest.json"


@dataclass(frozen=True)
class Manifest:
    identity: str
    dimensions: int
    window: int
    pooling: Pooling
    scores_pairs: bool = False

    @classmethod
    def read(cls, entry: Path) -> "Manifest":
        return cls(**json.loads((entry / MANIFEST_FILE).read_bytes()))


def converted(source: str, cache: Path) -> Path:
    """The cache entry for a hub name or a folder, made if it is missing. An entry appears whole or not at all."""
    folder = _folder_named(source)
    entry = cache / _entry_name(source, folder)
    if entry.is_dir():
        return entry
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{entry}.lock"):
        if not entry.is_dir():
            download = Path(f"{entry}.download")
            try:
                _convert(source, folder or _download(source, download), entry)
            finally:
                # An unfinished download is kept to go on from. A finished one is either converted or unusable.
                if (download / REQUIRED_FILES[-1]).exists():
                    shutil.rmtree(download, ignore_errors=True)
    return entry


def reason_of(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:160].rstrip(".")


def _folder_named(source: str) -> Path | None:
    if (folder := Path(source).expanduser()).is_dir():
        return folder.resolve()
    if HUB_NAME.fullmatch(source):
        return None
    raise Unavailable(
        Text(
            f"The local model {source} is neither a folder nor a Hugging Face name such as owner/model. "
            "Correct it in /model add, or in SPARKX_EMBEDDER and restart.",
            f"本地模型 {source} 既不是文件夹，也不是 owner/model 形式的 Hugging Face 名称。"
            "请在 /model add 中修正，或修改 SPARKX_EMBEDDER 后重启。",
        )
    )


def _entry_name(source: str, folder: Path | None) -> str:
    if folder is None:
        return f"{source.replace('/', '--')}-v{GRAPH_VERSION}"
    # Sizes and times show a replaced model without reading hundreds of MB at each start.
    files = [path for name in (*REQUIRED_FILES, *OPTIONAL_FILES) if (path := folder / name).is_file()]
    stamp = repr([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files])
    return f"folder-{hashlib.sha256(stamp.encode()).hexdigest()[:16]}-v{GRAPH_VERSION}"


def _download(name: str, folder: Path) -> Path:
    from sparkx.models.local.hub import download_checkpoint

    try:
        download_checkpoint(name, folder)
    except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the system's.
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"HTTP {status}" if status else reason_of(error)
        raise Unavailable(
            Text(
                f"The local model {name} could not be downloaded ({reason}). Set HF_ENDPOINT to a mirror that "
                "has it and restart, or name a folder that holds it in /model add or SPARKX_EMBEDDER.",
                f"无法下载本地模型 {name}（{reason}）。请将 HF_ENDPOINT 设为提供该模型的镜像后重启，"
                "或在 /model add 或 SPARKX_EMBEDDER 中指定存放该模型的文件夹。",
            )
        ) from error
    return folder


def _convert(source: str, folder: Path, entry: Path) -> None:
    from sparkx.models.local.graph import build_graph

    try:
        checkpoint = Checkpoint(folder)
        graph = build_graph(checkpoint).SerializeToString()
        identity = f"onnx-int8-v{GRAPH_VERSION}-{checkpoint.digest()[:24]}"
        width = checkpoint.config["hidden_size"]
        manifest = Manifest(identity, width, checkpoint.window, checkpoint.pooling, checkpoint.scores_pairs)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else reason_of(error)
        raise Unavailable(
            Text(
                f"The local model {source} cannot be used ({reason}). Name a whole BERT or XLM-R model with "
                "safetensors weights in /model add, or in SPARKX_EMBEDDER and restart.",
                f"无法使用本地模型 {source}（{reason}）。请在 /model add 中指定带 safetensors 权重的完整 BERT 或 "
                "XLM-R 模型，或修改 SPARKX_EMBEDDER 后重启。",
            )
        ) from error
    draft = Path(f"{entry}.draft")
    draft.mkdir(exist_ok=True)
    (draft / GRAPH_FILE).write_bytes(graph)
    shutil.copyfile(folder / TOKENIZER_FILE, draft / TOKENIZER_FILE)
    (draft / MANIFEST_FILE).write_text(json.dumps(asdict(manifest)))
    draft.rename(entry)
