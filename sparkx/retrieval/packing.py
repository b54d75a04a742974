"""Fitting passages into a model's token budget."""

from collections.abc import Callable, Sequence

from sparkx.core.tokens import estimate_tokens
from sparkx.retrieval.found import Hit


def packed(hits: Sequence[Hit], room: int, written: Callable[[int, Hit, str], str]) -> list[tuple[Hit, str]]:
    """The hits that fit, in order, each as `written(number, hit, text)`.

    Every hit first gets room for the chunk that matched. What is left then widens them to their parents, best first, so
    one long parent never costs a later hit its place. The best chunk goes in whatever the room: without it there is
    nothing to answer from.
    """
    chosen: list[tuple[Hit, str]] = []
    for hit in hits:
        text = written(len(chosen) + 1, hit, hit.source.text)
        if (size := estimate_tokens(text)) <= room or not chosen:
            chosen.append((hit, text))
            room -= size
    for index, (hit, text) in enumerate(chosen):
        wide = written(index + 1, hit, hit.source.passage)
        if (growth := estimate_tokens(wide) - estimate_tokens(text)) <= room:
            chosen[index] = hit, wide
            room -= growth
    return chosen
