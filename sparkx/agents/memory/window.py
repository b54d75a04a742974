"""L1: the last turns word for word, as far as a budget allows."""

from bisect import bisect_right
from collections.abc import Sequence

from sparkx.agents.history import Exchange
from sparkx.agents.markers import WRITTEN_MARKER
from sparkx.agents.memory.clipping import clipped
from sparkx.core.tokens import estimate_tokens

_MOST_TOKENS = 4000
# A message cut shorter than this says too little, so the oldest turn gives way first.
_LEAST_CUT = 80


def window_messages(history: Sequence[Exchange], room: int) -> list[tuple[str, str]]:
    """Pairs of role and content. The longest messages are shortened first, so that one cannot push out the rest."""
    room = min(room, _MOST_TOKENS)
    # Earlier markers belong to earlier sources, and a model would copy them.
    texts = [text for each in history for text in (each.question, WRITTEN_MARKER.sub("", each.answer) or "…")]
    sizes = [estimate_tokens(text) for text in texts]
    while len(texts) > 2 and _total(sizes, _LEAST_CUT) > room:
        del texts[:2], sizes[:2]
    cut = bisect_right(range(1, room + 1), room, key=lambda most: _total(sizes, most))
    if not cut:
        return []
    return [("assistant" if n % 2 else "user", clipped(text, cut)) for n, text in enumerate(texts)]


def _total(sizes: Sequence[int], cut: int) -> int:
    return sum(min(size, cut) for size in sizes)
