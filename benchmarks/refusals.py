"""How many questions the evidence gate stops.

    python -m benchmarks.refusals DATA [--home FOLDER] [--fit]

The strict cut is the one without a chat model, and the lenient one with. --fit prints new weights and cuts for
sparkx/retrieval/evidence.py, from the sets that are marked as fitted.
"""

from dataclasses import replace
from statistics import fmean

import numpy as np

from benchmarks.beir import judged_queries, unanswerable_queries
from benchmarks.installs import loaded, run_on_sets
from sparkx.core.tracing import Trace
from sparkx.retrieval.evidence import LENIENT, STRICT, evidence_of, kind_of, signals_of
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings

# Pairs of a corpus and the set whose questions are asked of it.
FITTED = [(name, name) for name in ("cmrc2018", "clapnq", "xquad-en", "xquad-zh")] + [("xquad-zh", "xquad-en")]
OTHERS = [("xquad-en", "xquad-zh")] + [(name, name) for name in ("dureader", "scifact", "squad2")]
STRICT_SHARE, LENIENT_SHARE = 0.04, 0.002
# Other questions will go lower than the few hundred that were seen.
LENIENT_MARGIN = 0.6


async def searched(services, scope, queries, **changes):
    settings = RetrievalSettings(rerank="off", **changes)
    return [await search(services.db, services.models, scope, each["text"], settings, Trace()) for each in queries]


def stopped(founds, cut):
    verdicts = [evidence_of(found) < cut for found in founds]
    return f"{fmean(verdicts):.1%}" if verdicts else ""


def print_fit(kind, answerable_sets, unanswerable):
    """Logistic regression by Newton's method. The cuts hold for each set of answerable questions by itself."""
    columns = {"english": [0, 2], "chinese": [0, 1, 2], "meaning only": [0], "words only": [1, 2]}[kind]

    def rows(founds):
        return np.array(
            [[1, *np.take(signals_of(each), columns)] for each in founds if each.hits and kind_of(each) == kind]
        )

    groups = [group for group in map(rows, answerable_sets) if len(group) >= 100]
    yes, no = np.vstack(groups), rows(unanswerable)
    inputs, truth = np.vstack([yes, no]), np.r_[np.ones(len(yes)), np.zeros(len(no))]
    shares, weights = np.where(truth, 1 / len(yes), 1 / len(no)), np.zeros(inputs.shape[1])
    for _ in range(20):
        guess = 1 / (1 + np.exp(-inputs @ weights))
        curvature = (inputs.T * shares * guess * (1 - guess)) @ inputs + 2e-4 * np.eye(len(weights))
        weights += np.linalg.solve(curvature, inputs.T @ (shares * (truth - guess)) - 2e-4 * weights)
    scores = [1 / (1 + np.exp(-group @ weights.round(1))) for group in groups]
    cuts = [min(np.quantile(each, share) for each in scores) for share in (STRICT_SHARE, LENIENT_SHARE)]
    print(kind, "bias and weights", weights.round(1), "cuts", np.round([cuts[0], LENIENT_MARGIN * cuts[1]], 3))


async def fit(services, scope_of, data):
    for mode, kinds in (("hybrid", ("english", "chinese", "meaning only")), ("keyword", ("words only",))):
        answerable, unanswerable = [], []
        for corpus, questions in FITTED:
            if mode == "keyword" and corpus != questions:
                continue
            scope, judged = scope_of(corpus), judged_queries(data / questions)
            answerable.append(await searched(services, scope, [query for query, _ in judged], mode=mode))
            unanswerable += await searched(services, scope, unanswerable_queries(data / questions), mode=mode)
            if corpus != questions:
                # No set has unanswerable questions across languages, so the answering passage is taken away.
                for found, (_, grades) in zip(answerable[-1], judged, strict=True):
                    unanswerable.append(replace(found, hits=[h for h in found.hits if h.source.document not in grades]))
        for kind in kinds:
            print_fit(kind, answerable, unanswerable)


async def main(home, options):
    pairs = FITTED if options.fit else FITTED + OTHERS
    async with loaded(home, options.data, list(dict(pairs))) as (services, scope_of):
        if options.fit:
            return await fit(services, scope_of, options.data)
        print("| Corpus | Questions | Strict: unanswerable | answerable | Lenient: unanswerable | answerable |")
        for corpus, questions in pairs:
            folder, scope = options.data / questions, scope_of(corpus)
            no = await searched(services, scope, unanswerable_queries(folder))
            yes = await searched(services, scope, [query for query, _ in judged_queries(folder)])
            shares = [stopped(founds, cut) for cut in (STRICT, LENIENT) for founds in (no, yes)]
            print(f"| {corpus} | {questions} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    run_on_sets(main, __doc__, fit={"action": "store_true"})
