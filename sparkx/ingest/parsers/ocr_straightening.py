"""Turn a scan so that its lines run level, from left to right."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sparkx.ingest.parsers.ocr_engine import Quads, read_line

# In degrees.
_LEVEL = 0.1
_SAMPLES = 4
_SURE = 0.93
# A box this many times as long as it is high shows which way its text runs.
_LONG = 2.5


@dataclass(frozen=True, slots=True)
class Straight:
    """`back` is the 3 by 3 matrix from the pixels of `picture` to those of the original."""

    picture: Image.Image
    quads: Quads
    back: NDArray[np.float64]


def straightened(picture: Image.Image, quads: Quads) -> Straight:
    angle = _direction(quads)
    straight = _turned(picture, quads, angle)
    longest = sorted(straight.quads, key=lambda quad: quad[0, 0] - quad[1, 0])[:_SAMPLES]
    samples = [line.crop((0, 0, min(line.width, 12 * line.height), line.height)) for line in cut_out(straight, longest)]
    upright = _confidence(samples)
    if upright < _SURE and _confidence([line.rotate(180) for line in samples]) > upright + 0.05:
        return _turned(picture, quads, angle + 180)
    return straight


def cut_out(straight: Straight, quads: list[Quads]) -> list[Image.Image]:
    """The picture of each line, made level."""
    lines = []
    for quad in quads:
        size = max(1, round(math.dist(quad[0], quad[1]))), max(1, round(math.dist(quad[0], quad[3])))
        corners = quad[[0, 3, 2, 1]].ravel().tolist()
        lines.append(
            straight.picture.transform(size, Image.Transform.QUAD, corners, Image.Resampling.BICUBIC, 1, "white")
        )
    return lines


def _confidence(lines: list[Image.Image]) -> float:
    return sum(read_line(line)[1] for line in lines) / len(lines)


def _direction(quads: Quads) -> float:
    """The clockwise angle of most of the text, from -45 to 135 degrees."""
    lines = []
    for quad in quads:
        across, down = (quad[1] - quad[0] + quad[2] - quad[3]) / 2, (quad[3] - quad[0] + quad[2] - quad[1]) / 2
        short, long = sorted((across, down), key=lambda side: math.hypot(*side))
        if math.hypot(*long) > _LONG * math.hypot(*short):
            lines.append(((math.degrees(math.atan2(long[1], long[0])) + 45) % 180 - 45, math.hypot(*long)))
    if not lines:
        return 0
    angles, lengths = np.array(sorted(lines)).T
    median = angles[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)]
    near = abs(angles - median) < 2
    # The angle of a short line is mostly noise.
    angle = float(np.average(angles[near], weights=lengths[near] ** 3))
    quarter = round(angle / 90) * 90
    return quarter if abs(angle - quarter) < _LEVEL else angle


def _turned(picture: Image.Image, quads: Quads, angle: float) -> Straight:
    if not angle:
        return Straight(picture, quads, np.eye(3))
    turned = picture.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    rotation = np.array([[cos, -sin], [sin, cos]])
    shift = np.array(picture.size) / 2 - rotation @ np.array(turned.size) / 2
    moved = (quads - shift) @ rotation
    ordered = np.array([np.roll(quad, -int(quad.sum(axis=1).argmin()), axis=0) for quad in moved])
    return Straight(turned, ordered, np.vstack([np.column_stack([rotation, shift]), [0, 0, 1]]))
