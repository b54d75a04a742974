"""What links do to ranking, through the product's own ingest and search, with no chat model.

    python -m benchmarks.links DATA [--home FOLDER]

Recall@5 is that of a search with the default settings, by document. nDCG@10 is measured as in `benchmarks.ranking`.
An untitled set has each title moved to the first line of its text, so that a document's only name is its id.
"""

import json
import tempfile
from pathlib import Path
from statistics import fmean

from benchmarks import ranking
from benchmarks.beir import judged_queries, read_lines
from benchmarks.installs import loaded, run_on_sets
from sparkx.core.tracing import Trace
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings

MULTI_HOP = ("2wiki", "hotpotqa", "musique")
UNTITLED = {f"{name}-untitled": name for name in MULTI_HOP}
HOPS = (0, 1, 2)


async def recall(services, scope, queries, hops):
    shares = []
    for query, grades in queries:
        found = await search(
            services.db, services.models, scope, query["text"], RetrievalSettings(link_hops=hops), Trace()
        )
        assert not found.notices, found.notices
        relevant = {name for name, grade in grades.items() if grade}
        shares.append(len(relevant & {hit.source.document for hit in found.hits}) / len(relevant))
    return fmean(shares)


async def ndcg(services, scope, queries, hops):
    return (await ranking.score(services, scope, queries, {"link_hops": hops}))[0]


async def load_untitled(home, data):
    with tempfile.TemporaryDirectory() as scratch:
        for name, titled in UNTITLED.items():
            records = read_lines(data / titled / "corpus.jsonl")
            lines = [json.dumps({"_id": each["_id"], "text": f"{each['title']}\n\n{each['text']}"}) for each in records]
            (Path(scratch) / name).mkdir()
            (Path(scratch) / name / "corpus.jsonl").write_text("\n".join(lines))
        async with loaded(home, scratch, UNTITLED):
            pass


async def main(home, options):
    await load_untitled(home, options.data)
    multi_hop = {name: name for name in MULTI_HOP} | UNTITLED
    async with loaded(home, options.data, multi_hop | ranking.SETS) as (services, scope_of):
        for measure, sets in ((recall, multi_hop), (recall, ranking.SETS), (ndcg, ranking.SETS)):
            print(f"\n| {measure.__name__} | {' | '.join(f'link_hops={hops}' for hops in HOPS)} |")
            table = []
            for corpus, questions in sets.items():
                queries = judged_queries(options.data / questions)
                table.append([await measure(services, scope_of(corpus), queries, hops) for hops in HOPS])
                print(f"| {corpus} | {' | '.join(f'{mean:.3f}' for mean in table[-1])} |", flush=True)
            print(f"| Mean | {' | '.join(f'{fmean(column):.4f}' for column in zip(*table, strict=True))} |")


if __name__ == "__main__":
    run_on_sets(main, __doc__)
