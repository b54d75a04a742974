"""The ruling lines of a straightened scan."""

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np
from PIL import Image

from sparkx.ingest.parsers.ocr_engine import Quads
from sparkx.ingest.parsers.pdf.geometry import Rect

# In multiples of the height of a line's box.
_SHORTEST_ACROSS = 2.0
_SHORTEST_DOWN = 1.1
_THICKEST = 0.35


def find_rules(picture: Image.Image, quads: Quads) -> list[Rect]:
    """In pixels, and with no thickness. The strokes of large type lie inside its box, and are not rules."""
    height = float(np.median(quads[:, 3, 1] - quads[:, 0, 1]))
    ink = cv2.adaptiveThreshold(
        np.asarray(picture.convert("L")), 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 15, 15
    )
    boxes = [Rect(*quad.min(axis=0), *quad.max(axis=0)) for quad in quads]
    rules = []
    for is_across, length in ((True, _SHORTEST_ACROSS), (False, _SHORTEST_DOWN)):
        run = np.ones((1, int(length * height) | 1), np.uint8)
        # Widening joins the steps of a rule that is not quite level.
        widen = np.ones((2, 1), np.uint8)
        widened = cv2.dilate(ink, widen if is_across else widen.T)
        strokes = cv2.morphologyEx(widened, cv2.MORPH_OPEN, run if is_across else run.T)
        for left, top, wide, high, area in cv2.connectedComponentsWithStats(strokes)[2][1:].tolist():
            x, y = left + wide / 2, top + high / 2
            rule = Rect(left, y, left + wide, y) if is_across else Rect(x, top, x, top + high)
            if area / max(wide, high) < _THICKEST * height and not any(_is_stroke(rule, box) for box in boxes):
                rules.append(rule)
    return rules


def _is_stroke(rule: Rect, box: Rect) -> bool:
    return box.holds(rule.left, rule.top) and box.holds(rule.right, rule.bottom)


def split_at_rules(quad: Quads, rules: list[Rect]) -> Iterator[Quads]:
    """The detector takes the cells of a tight table for one line."""
    (left, top), (right, bottom) = quad.min(axis=0), quad.max(axis=0)
    margin = (bottom - top) * 0.5
    crossing = (rule for rule in rules if rule.top < top + margin / 2 and rule.bottom > bottom - margin / 2)
    cuts = sorted((rule.left - left) / (right - left) for rule in crossing if left < rule.left < right)
    for start, end in pairwise([0, *cuts, 1]):
        if not cuts or (end - start) * (right - left) > margin:
            upper, lower = quad[1] - quad[0], quad[2] - quad[3]
            yield np.array(
                [quad[0] + upper * start, quad[0] + upper * end, quad[3] + lower * end, quad[3] + lower * start]
            )
