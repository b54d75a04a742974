"""What links cost, as ratios to the same work without them. Run it alone.

    python -m benchmarks.link_speed DATA [--home FOLDER]

Loading adds the first passages of hotpotqa and cmrc2018, with and without the link index, in turns. Searches ask
2wiki's questions, and then questions on made-up chunks that all mention one name. No question's vector is cached.
"""

import json
import random
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from unittest.mock import AsyncMock, patch

from benchmarks.beir import judged_queries, read_lines
from benchmarks.installs import loaded, run_command, run_on_sets
from sparkx.commands.line import command_line
from sparkx.core.tracing import Trace
from sparkx.knowledge import link_index
from sparkx.models.query_vectors import QueryVectors
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings

LOADED = {"hotpotqa": 200, "cmrc2018": 60}
# Two such short sections make one chunk.
SECTIONS, SECTIONS_IN_A_FILE = 20_400, 100
ROUNDS = 3
_TASKS = ("audit", "invoice", "delivery", "contract", "training", "payment", "review", "report")


async def loading_seconds(services, path, has_links):
    await run_command(services, "kb create timed")
    with nullcontext() if has_links else patch.object(link_index, "add", AsyncMock()):
        began = time.perf_counter()
        await run_command(services, command_line("doc add timed", str(path)) + " --records --wait")
        seconds = time.perf_counter() - began
    await run_command(services, "kb delete timed --yes")
    return seconds


async def measure_loading(services, data, scratch):
    records = [each for name, count in LOADED.items() for each in read_lines(data / name / "corpus.jsonl")[:count]]
    (path := scratch / "timed.jsonl").write_text("\n".join(map(json.dumps, records)))
    seconds = {True: [], False: []}
    async with services.worker.running():
        await loading_seconds(services, path, True)
        for has_links in (False, True, True, False, False, True, True, False):
            seconds[has_links].append(await loading_seconds(services, path, has_links))
    linked, bare = median(seconds[True]), median(seconds[False])
    print(f"Loading {len(records)} documents: {linked:.1f} s against {bare:.1f} s: {linked / bare:.3f}", flush=True)
    await measure_share(services, path)


async def measure_share(services, path):
    """Loads differ from each other by more than links cost, so the time inside the link index is also summed."""
    add, spent = link_index.add, []

    async def timed(*arguments):
        began = time.perf_counter()
        await add(*arguments)
        spent.append(time.perf_counter() - began)

    with patch.object(link_index, "add", timed):
        async with services.worker.running():
            whole = await loading_seconds(services, path, True)
    print(f"Inside the link index: {sum(spent):.2f} s of {whole:.1f} s: {sum(spent) / whole:.3f}", flush=True)


async def measure_searches(services, name, scope, questions):
    times = {hops: [] for hops in (0, 1, 2)}
    for question in questions * ROUNDS:
        for hops in random.sample(list(times), len(times)):
            services.models.query_vectors, settings = QueryVectors(), RetrievalSettings(link_hops=hops)
            began = time.perf_counter()
            found = await search(services.db, services.models, scope, question, settings, Trace())
            times[hops].append(1000 * (time.perf_counter() - began))
            assert found.hits
            assert not found.notices
    bare, *linked = map(median, times.values())
    ratios = ", ".join(f"{hops} hops {each:.1f} ms: {each / bare:.2f}" for hops, each in enumerate(linked, 1))
    print(f"Search p50, {name}: {bare:.1f} ms without links, {ratios}", flush=True)


def write_crowd(folder):
    """Each section names the company, which has a document of its own, and a project."""
    rng = random.Random(0)
    folder.mkdir()
    (folder / "Northwind Group.md").write_text("Northwind Group is a company. Its head office is in Leeds.")
    for first in range(0, SECTIONS, SECTIONS_IN_A_FILE):
        sections = [
            f"# Entry {n}\n\nThe {rng.choice(_TASKS)} of PX-{n // 4} went to Northwind Group."
            for n in range(first, first + SECTIONS_IN_A_FILE)
        ]
        (folder / f"log-{first}.md").write_text("\n\n".join(sections))
    return folder


async def main(home, options):
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        async with loaded(home, options.data, ["2wiki"]) as (services, scope_of):
            await measure_loading(services, options.data, Path(scratch))
            questions = [query["text"] for query, _ in judged_queries(options.data / "2wiki")]
            await measure_searches(services, "2wiki", scope_of("2wiki"), questions)
            if not await services.db.value("SELECT 1 FROM knowledge_bases WHERE name = 'crowd'"):
                async with services.worker.running():
                    await run_command(services, "kb create crowd")
                    await run_command(services, f"doc add crowd {write_crowd(Path(scratch) / 'crowd')} --wait")
    async with loaded(home, options.data, ["crowd"]) as (services, scope_of):
        count = await services.db.value("SELECT count(*) FROM link_mentions WHERE name = 'northwind group'")
        assert count >= 10_000
        questions = [f"Where is the head office of the company that got PX-{40 * n}?" for n in range(25)]
        questions += [f"Which {task} went to Northwind Group, and where is it?" for task in _TASKS * 3]
        await measure_searches(services, f"a name in {count:,} chunks", scope_of("crowd"), questions)


if __name__ == "__main__":
    run_on_sets(main, __doc__)
