"""The figures of a run, and of two runs side by side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from sparkx.core.events import Usage
from sparkx.evaluation.measuring import Outcome
from sparkx.evaluation.metrics import Difference, Verdict, paired_difference, percentile

_OF_ANSWERS = (
    *("answer_match", "right_tool", "right_arguments"),
    *("citation_support", "refused_unanswerable", "refused_answerable"),
)
MEASURES = ("hit", "recall", "mrr", "ndcg", "task_success", *_OF_ANSWERS)
Failure = Literal[
    "error", "not refused", "refused", "not found", "wrong call", "wrong answer", "unsupported", "partly found"
]

# The others only restate nDCG, and each further test is another chance of a false alarm.
_DECIDING = ("ndcg", *_OF_ANSWERS)


@dataclass(frozen=True, slots=True)
class Figures:
    """Each of `means` is over the number of cases in `counts`. Times are milliseconds, and None with no case."""

    cases: int
    errors: int
    means: Mapping[str, float]
    counts: Mapping[str, int]
    p50: float | None
    p95: float | None
    usage: Usage


@dataclass(frozen=True, slots=True)
class Comparison:
    """`differences` are over the cases that both sides scored. The times leave out embedding, which they share."""

    before: Figures
    after: Figures
    differences: Mapping[str, Difference]

    def verdict_on(self, measure: str) -> Verdict:
        return self.differences[measure].verdict(lower_is_better=measure == "refused_answerable")

    def deciding(self, verdict: Verdict) -> list[str]:
        return [name for name in _DECIDING if name in self.differences and self.verdict_on(name) == verdict]

    @property
    def verdict(self) -> Verdict | Literal["mixed"]:
        better, worse = self.deciding("better"), self.deciding("worse")
        return "mixed" if better and worse else "better" if better else "worse" if worse else "unclear"


def figures_of(outcomes: Collection[Outcome], *, with_embedding: bool = True) -> Figures:
    scores = {name: [each.scores[name] for each in outcomes if name in each.scores] for name in MEASURES}
    timed = [each for each in outcomes if not each.error]
    times = [each.milliseconds - (0 if with_embedding else each.embedding_milliseconds) for each in timed]
    return Figures(
        len(outcomes),
        len(outcomes) - len(timed),
        {name: fmean(values) for name, values in scores.items() if values},
        {name: len(values) for name, values in scores.items() if values},
        percentile(times, 0.5) if times else None,
        percentile(times, 0.95) if times else None,
        _total([each.usage for each in outcomes]),
    )


def compared(before: Sequence[Outcome], after: Sequence[Outcome]) -> Comparison:
    """Both hold the same cases, in the same order."""
    differences = {}
    for name in MEASURES:
        pairs = [(a.scores, b.scores) for a, b in zip(before, after, strict=True)]
        if both := [(a[name], b[name]) for a, b in pairs if name in a and name in b]:
            differences[name] = paired_difference([a for a, _ in both], [b for _, b in both])
    return Comparison(figures_of(before, with_embedding=False), figures_of(after, with_embedding=False), differences)


def failure_of(outcome: Outcome) -> Failure | None:
    """The first thing that went wrong."""
    scores = outcome.scores
    faults: dict[Failure, bool] = {
        "error": outcome.error is not None,
        "wrong call": 0 in (scores.get("right_tool"), scores.get("right_arguments")),
        "not found": scores.get("hit") == 0,
        "not refused": scores.get("refused_unanswerable") == 0,
        "refused": scores.get("refused_answerable") == 1,
        "wrong answer": scores.get("answer_match") == 0,
        "unsupported": scores.get("citation_support", 1) < 1,
        "partly found": scores.get("recall", 1) < 1,
    }
    return next((name for name, applies in faults.items() if applies), None)


def _total(usages: Sequence[Usage]) -> Usage:
    costs = [each.cost for each in usages if each.cost is not None]
    return Usage(
        sum(each.model_calls for each in usages),
        sum(each.input_tokens for each in usages),
        sum(each.output_tokens for each in usages),
        sum(costs) if costs else None,
    )
