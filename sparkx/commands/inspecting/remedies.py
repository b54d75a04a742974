"""The smallest change of settings that keeps a document, found by trying them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sparkx.agents.settings import AgentSettings
from sparkx.retrieval.settings import MOST_RESULTS

Changes = Mapping[str, Any]
Keeps = Callable[[Changes], Awaitable[bool]]

# Going further along these only lets more through, so their far ends together are the most that settings can do.
_LOOSENING = ("top_k", "depth", "diversity", "channel_seconds", "evidence")
_THRESHOLDS = ("vector_threshold", "keyword_threshold", "rerank_threshold")


@dataclass(frozen=True)
class Ladder:
    """The values of a setting, from the nearest outwards. `step` is the size of one, where one more passage is 1."""

    setting: str
    values: Sequence[Any]
    step: float

    def size_of(self, value: Any) -> float:
        return self.step * (self.values.index(value) + 1)

    def under(self, size: float) -> Sequence[Any]:
        return [value for value in self.values if self.size_of(value) < size]


def ladders_from(now: AgentSettings, *, can_rerank: bool, is_gated: bool) -> list[Ladder]:
    weights = [tenths / 10 for tenths in range(11)] if now.mode == "hybrid" else []
    gates = {"off": [], "lenient": ["off"]}.get(now.evidence, ["lenient", "off"])
    ladders = [
        Ladder("top_k", range(now.top_k + 1, MOST_RESULTS + 1), 1),
        *(Ladder(name, _lower(getattr(now, name)), 1) for name in (*_THRESHOLDS, "diversity")),
        Ladder("vector_weight", [each for each in weights if each > now.vector_weight], 1.5),
        Ladder("vector_weight", [each for each in reversed(weights) if each < now.vector_weight], 1.5),
        Ladder("depth", [each for each in (25, 50, 100, 200, 500) if each > now.depth], 2),
        Ladder("channel_seconds", [each for each in (1, 5, 15, 60, 120) if each > now.channel_seconds], 2),
        *(Ladder("rerank", [each], 3) for each in ("always", "off") if can_rerank and each != now.rerank),
        Ladder("mode", ["hybrid"] * (now.mode != "hybrid"), 2),
        *(Ladder("mode", [each], 8) for each in ("vector", "keyword") if each != now.mode),
        Ladder("fusion", [each for each in ("score", "rrf") if weights and each != now.fusion], 5),
        Ladder("evidence", gates if is_gated else [], 3),
    ]
    return [ladder for ladder in ladders if ladder.values]


async def smallest_change(ladders: Sequence[Ladder], suspects: Sequence[str], keeps: Keeps) -> Changes | None:
    """Empty if nothing need change, and None if nothing helps. Whatever is returned has passed `keeps` as it is."""
    if await keeps({}):
        return {}
    suspected = [ladder for ladder in ladders if ladder.setting in suspects]
    others = [ladder for ladder in ladders if ladder.setting not in suspects]
    return await _one(suspected, keeps) or await _one(others, keeps) or await _several(ladders, keeps)


async def _one(ladders: Sequence[Ladder], keeps: Keeps) -> Changes | None:
    best, size = None, float("inf")
    for ladder in ladders:
        values = ladder.under(size)
        if values and await keeps({ladder.setting: values[-1]}):
            value = await _nearest(ladder.setting, values, {}, keeps)
            best, size = {ladder.setting: value}, ladder.size_of(value)
    return best


async def _several(ladders: Sequence[Ladder], keeps: Keeps) -> Changes | None:
    """Loosen everything at once, then take back as much of each as can be."""
    loosening = [each for each in ladders if each.setting in (*_LOOSENING, *_THRESHOLDS) or each.values == ["hybrid"]]
    changes = {ladder.setting: ladder.values[-1] for ladder in loosening}
    if not await keeps(changes):
        return None
    for ladder in loosening:
        del changes[ladder.setting]
        if not await keeps(changes):
            changes[ladder.setting] = await _nearest(ladder.setting, ladder.values, changes, keeps)
    return changes


async def _nearest(setting: str, values: Sequence[Any], beside: Changes, keeps: Keeps) -> Any:
    """By halving. The last of `values` is known to keep the document."""
    low, high = 0, len(values) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if await keeps({**beside, setting: values[middle]}) else (middle + 1, high)
    return values[high]


def _lower(value: float) -> list[float]:
    return [twentieths / 20 for twentieths in range(19, -1, -1) if twentieths / 20 < value]
