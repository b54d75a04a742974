"""Opening a converted model on onnxruntime."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from sparkx.core.errors import Unavailable
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.models.local.cache import Manifest, converted, reason_of

Model = TypeVar("Model")


def load_model(source: str, settings: Settings, build: Callable[[Path], Model], *, scores_pairs: bool) -> Model:
    """`build` is given the model's cache entry. Raises `Unavailable`."""
    try:
        entry = converted(source, settings.model_cache)
    except OSError as error:
        raise Unavailable(
            Text(
                f"The local model {source} could not be prepared ({reason_of(error)}). Check that it can be read "
                "and that SPARKX_MODEL_CACHE is a writable folder with free space, and restart.",
                f"无法准备本地模型 {source}（{reason_of(error)}）。请确认它可读、SPARKX_MODEL_CACHE "
                "是可写且有剩余空间的文件夹，然后重启。",
            )
        ) from error
    try:
        if Manifest.read(entry).scores_pairs == scores_pairs:
            return build(entry)
    except Exception as error:  # onnxruntime and tokenizers raise plain Exception for a damaged file.
        shutil.rmtree(entry, ignore_errors=True)
        raise Unavailable(
            Text(
                f"The converted model {source} could not be loaded ({reason_of(error)}). Restart to convert it again.",
                f"无法加载转换后的模型 {source}（{reason_of(error)}）。请重启以重新转换。",
            )
        ) from error
    kind = Text("a rerank", "重排") if scores_pairs else Text("an embedding", "向量")
    raise Unavailable(
        Text(
            f"{source} is not {kind.en} model. Name another model, or add it as another kind.",
            f"{source} 不是{kind.zh}模型。请换一个模型，或按其他类型添加。",
        )
    )


def open_session(graph: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when onnxruntime is imported.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # A memory plan is made for each input length, and nearly every text has another.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
