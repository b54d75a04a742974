"""RapidOCR's two models: one finds the lines of text in a picture, and one reads a line."""

import math
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import rapidocr
from numpy.typing import NDArray
from PIL import Image

Quads = NDArray[np.float64]
"""The four corners of each line in pixels, clockwise from the top left."""

# The detector's memory grows with the pixels it sees at once. This is an A4 page at 135 dpi.
_MOST_PIXELS = 1_800_000
_SMALLEST_SIDE = 480
_TALLEST_STRIP = 1.6
_OVERLAP = 0.1


@cache
def _engine() -> Any:
    """Naming the bundled models keeps RapidOCR from downloading any."""
    models = Path(rapidocr.__file__).parent / "models"
    return rapidocr.RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.use_preprocess_img": False,
            "Global.use_vertical_padding": False,
            # Threads that compete for a core spin idly, so half the cores are left to search and embedding.
            "EngineConfig.onnxruntime.intra_op_num_threads": min(4, max(1, (os.cpu_count() or 1) // 2)),
            "Det.model_path": str(max(models.glob("*_det_*.onnx"))),
            "Det.limit_type": "max",
            "Det.limit_side_len": 8000,
            "Det.max_candidates": 5000,
            "Rec.model_path": str(max(models.glob("*_rec_*.onnx"))),
            # A batch is padded to its longest line, which costs more on a processor than it saves.
            "Rec.rec_batch_num": 1,
        }
    )


def find_lines(picture: Image.Image) -> Quads:
    """A long picture, such as a screenshot of a whole web page, is searched in strips that overlap."""
    width, height = picture.size
    count = math.ceil(height / (_TALLEST_STRIP * max(width, 1000)))
    step, found = height / count, []
    for index in range(count):
        top = max(0, round((index - _OVERLAP) * step))
        quads = _detected(picture.crop((0, top, width, min(height, round((index + 1 + _OVERLAP) * step)))))
        quads[:, :, 1] += top
        found.append(quads[quads[:, :, 1].mean(axis=1) // step == index])
    return np.concatenate(found)


def _detected(picture: Image.Image) -> Quads:
    width, height = picture.size
    scale = min(math.sqrt(_MOST_PIXELS / (width * height)), max(1, min(2, _SMALLEST_SIDE / min(width, height))))
    scaled = picture.resize((math.ceil(width * scale), math.ceil(height * scale)), Image.Resampling.BICUBIC)
    # The model misses text that touches the edge, and stretches sides that are no multiple of 32.
    padded = Image.new(
        "RGB", ((scaled.width + 63) // 32 * 32, (scaled.height + 63) // 32 * 32), scaled.getpixel((0, 0))
    )
    padded.paste(scaled, (16, 16))
    boxes = getattr(_engine()(padded, use_det=True, use_cls=False, use_rec=False), "boxes", None)
    return np.zeros((0, 4, 2)) if boxes is None else (np.asarray(boxes, np.float64) - 16) / scale


def read_line(line: Image.Image) -> tuple[str, float]:
    """The text, and the model's confidence from 0 to 1."""
    result = _engine().recognize_txt([np.asarray(line)[:, :, ::-1].copy()])
    return result.txts[0].strip(), result.scores[0]
