"""Chooses fusion settings on one half of a set, and tests the choice on the other."""

import random
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.core.text import Text
from sparkx.evaluation.cases import Case
from sparkx.evaluation.measuring import Bench, Configuration
from sparkx.evaluation.runs import Runner

Changes = Mapping[str, Any]

FEWEST_CASES = 10
# A half is searched twice over, and must fit well within the search's cache of question vectors.
_LARGEST_HALF = 500
_FUSIONS: tuple[Changes, ...] = (
    *({"fusion": "score", "vector_weight": tenths / 10} for tenths in range(1, 10)),
    *({"fusion": "rrf", "vector_weight": weight, "rrf_k": k} for weight in (0.3, 0.5, 0.7) for k in (5, 20, 60)),
)
_DEPTHS: tuple[Changes, ...] = tuple({"depth": depth} for depth in (20, 50, 100, 200))
_ROUNDS = (_FUSIONS, _DEPTHS)


class Tuner:
    """After `steps`, `best` has the changes that won, and `check` has run them against the present settings."""

    def __init__(self, bench: Bench, cases: Sequence[Case], present: Configuration, seed: int) -> None:
        _require_tunable(cases, present)
        shuffled = random.Random(seed).sample(list(cases), min(len(cases), 2 * _LARGEST_HALF))
        self.tuning, self.held_out = shuffled[::2], shuffled[1::2]
        self.total = len(_ROUNDS) * len(self.tuning) + len(self.held_out)
        self.tried = sum(map(len, _ROUNDS))
        self.best: Changes = {}
        self.check: Runner | None = None
        self._bench, self._present = bench, present

    async def paid_calls(self) -> dict[str, int]:
        embedded = await self._bench.paid_calls(len(self.tuning) + len(self.held_out), [self._unreranked({})])
        return await self._bench.paid_calls(len(self.held_out), [self._present] * 2) | embedded

    async def steps(self) -> AsyncGenerator[int, None]:
        """Yields how much of `total` is done."""
        done = 0
        for options in _ROUNDS:
            # The leader stands first, so that it keeps its place in a tie.
            candidates = [self.best, *({**self.best, **each} for each in options)]
            scored = []
            for case in self.tuning:
                yield done
                done += 1
                outcomes = [await self._bench.measure(case, self._unreranked(each)) for each in candidates]
                if not (error := next((each.error for each in outcomes if each.error), None)):
                    scored.append([each.scores["ndcg"] for each in outcomes])
            if error and not scored:
                raise Unavailable(error)
            totals = [round(sum(column), 9) for column in zip(*scored, strict=True)]
            winner = candidates[totals.index(max(totals))]
            self.best = {name: value for name, value in winner.items() if value != self._now(name)}
        if self.best:
            self.check = Runner(self._bench, self.held_out, [self._present, self._present.changed(self.best)])
            async with aclosing(self.check.steps()) as steps:
                async for checked in steps:
                    yield done + checked

    def _now(self, name: str) -> Any:
        return getattr(self._present.settings, name)

    def _unreranked(self, changes: Changes) -> Configuration:
        """Reranking every candidate would cost more than all the rest. The held-out half is reranked as usual."""
        return self._present.changed({**changes, "rerank": "off"})


def _require_tunable(cases: Sequence[Case], present: Configuration) -> None:
    if len(cases) < FEWEST_CASES:
        raise InvalidInput(
            Text(
                f"Tuning needs at least {FEWEST_CASES} cases with a right document, not {len(cases)}. Add more.",
                f"调优至少需要 {FEWEST_CASES} 个标明正确文档的用例，目前只有 {len(cases)} 个。请补充。",
            )
        )
    if present.settings.mode != "hybrid":
        raise InvalidInput(
            Text(
                f"“{present.agent}” searches by one channel, so there is nothing to fuse. Set mode=hybrid first.",
                f"“{present.agent}”只用一个通道检索，无需融合。请先设置 mode=hybrid。",
            )
        )
