"""python -m benchmarks.samples DATA: how often a question hits a sample, with the product's matcher and embedder.

In each pair the first text is the stored question and the second is asked. DATA holds the pairs and near-twins.
"""

import asyncio
import sys
from pathlib import Path

from benchmarks.beir import read_lines
from sparkx.agents.samples.matching import compare
from sparkx.core.settings import Settings
from sparkx.models.local.embedder import load_embedder
from sparkx.models.query_vectors import QueryVectors

PAIR_SETS = ("covid-faq", "cmedqq", "pawsx-en", "pawsx-zh")
OWN_TWINS = Path(__file__).parent.parent / "tests" / "agents" / "samples" / "more-twins.jsonl"


def twins_in(path):
    return [
        (row["question"], asked, kind == "same")
        for row in read_lines(path)
        for kind in ("same", "different")
        for asked in row[kind]
    ]


async def hits(embedder, pairs):
    """The pairs that hit."""
    vectors, found = QueryVectors(), []
    for pair in pairs:
        stored, asked = await asyncio.gather(*(vectors.of(embedder, text) for text in pair[:2]))
        if compare(*pair[:2], asked.closeness(float(stored.vector @ asked.vector))).is_hit:
            found.append(pair)
    return found


async def main(data):
    embedder = load_embedder(Settings())
    sets = {"near-twins": twins_in(data / "near-twins" / "samples.jsonl"), "more twins": twins_in(OWN_TWINS)}
    for name in PAIR_SETS:
        sets[name] = [(row["a"], row["b"], bool(row["same"])) for row in read_lines(data / name / "pairs.jsonl")]
    print("| Set | Same questions that hit | Different ones that hit |")
    for name, pairs in sets.items():
        found = await hits(embedder, pairs)
        counts = [[sum(pair[2] is same for pair in each) for each in (found, pairs)] for same in (True, False)]
        print(
            f"| {name} | {' | '.join(f'{hit / total:.1%} ({hit} of {total})' for hit, total in counts)} |", flush=True
        )


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
