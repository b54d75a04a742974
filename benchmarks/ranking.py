"""nDCG@10 by document, through the product's own ingest and search.

    python -m benchmarks.ranking DATA [--home FOLDER] [--rerank]

DATA holds the sets in BEIR's layout. A search asks for 16 passages, and its first ten documents are scored.
"""

import os
from statistics import fmean

from benchmarks.beir import judged_queries
from benchmarks.installs import loaded, run_command, run_on_sets
from sparkx.commands.model_forms import local_preset
from sparkx.core.tracing import Trace
from sparkx.evaluation.metrics import ndcg
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings

# The corpus, and the set whose questions are asked of it.
SETS = {name: name for name in ("scifact", "dureader", "mtrag", "cmrc2018", "clapnq")} | {"xquad-zh": "xquad-en"}
PASSAGES = 16
WITHOUT_RERANK = {
    "BM25": {"mode": "keyword", "rerank": "off"},
    "Vectors": {"mode": "vector", "rerank": "off"},
    "RRF": {"fusion": "rrf", "rerank": "off"},
    "Default": {"rerank": "off"},
}


async def score(services, scope, queries, changes):
    """The mean nDCG@10, and the reasons for which reranking was skipped."""
    settings, scores, skips = RetrievalSettings(top_k=PASSAGES, **changes), [], []
    for query, grades in queries:
        found = await search(services.db, services.models, scope, query["text"], settings, trace := Trace())
        assert not found.notices, found.notices
        scores.append(ndcg(list(dict.fromkeys(hit.source.document for hit in found.hits)), grades, 10))
        skips += [span.details["skipped"] for span in trace.spans if "skipped" in span.details]
    return fmean(scores), skips


async def main(home, options):
    async with loaded(home, options.data, SETS) as (services, scope_of):
        columns = WITHOUT_RERANK | ({"With the reranker": {}} if options.rerank else {})
        if options.rerank and not await services.models.rerankers.get():
            await run_command(services, local_preset("rerank"))
            await run_command(services, "model set local-rerank first_token_seconds=120")
        print(f"| Set | {' | '.join(columns)} |")
        table, skips, asked = [], [], 0
        for corpus, questions in SETS.items():
            queries = judged_queries(options.data / questions)
            results = [await score(services, scope_of(corpus), queries, changes) for changes in columns.values()]
            table.append([mean for mean, _ in results])
            skips, asked = skips + results[-1][1], asked + len(queries)
            print(f"| {corpus} | {' | '.join(f'{mean:.3f}' for mean in table[-1])} |", flush=True)
        print(f"| Mean | {' | '.join(f'{fmean(column):.3f}' for column in zip(*table, strict=True))} |")
        for reason in sorted(set(skips)):
            print(f"Not reranked, {reason}: {skips.count(reason) / asked:.0%}")


if __name__ == "__main__":
    # Ranking is measured here, so other work on the machine must not make "auto" skip the reranker.
    os.getloadavg = lambda: (0, 0, 0)
    run_on_sets(main, __doc__, rerank={"action": "store_true", "help": "add the local reranker, and measure with it"})
