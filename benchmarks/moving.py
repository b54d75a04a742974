"""python -m benchmarks.moving DATA: how many searches give the same passages after an import, and after a restore.

The set is large enough to be searched through the vector graph, which both of them build anew.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import beir
from benchmarks.installs import loaded, run_on_sets
from sparkx.core.tracing import Trace
from sparkx.knowledge import spaces
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings

SET = "2wiki"
# The others have no close passage in it, which is where an approximate index is least sure.
ASKED = (SET, "hotpotqa", "musique")


def sparkx(home, *words):
    environment = os.environ | {"SPARKX_HOME": str(home)}
    subprocess.run([sys.executable, "-m", "sparkx", *map(str, words)], env=environment, check=True, capture_output=True)


async def results(home, data):
    async with loaded(home, data, [SET]) as (services, scope_of):
        await spaces.build_graphs(services.db)
        found = [
            await search(services.db, services.models, scope_of(SET), each["text"], RetrievalSettings(), Trace())
            for name in ASKED
            for each, _ in beir.judged_queries(data / name)
        ]
    return [[(hit.source.document, hit.source.text) for hit in each.hits] for each in found]


async def main(home, options):
    before = await results(home, options.data)
    ways = {"import": (("kb", "export", SET), ("kb", "import", "--wait")), "restore": (("backup",), ("restore",))}
    for name, (save, load) in ways.items():
        with tempfile.TemporaryDirectory() as scratch:
            file, new_home = Path(scratch) / "moved", Path(scratch) / "home"
            await asyncio.to_thread(sparkx, home, *save, file)
            await asyncio.to_thread(sparkx, new_home, *load, file)
            pairs = list(zip(before, await results(new_home, options.data), strict=True))
        same, same_first = sum(old == new for old, new in pairs), sum(old[:1] == new[:1] for old, new in pairs)
        print(f"After {name}: of {len(pairs)} searches {same} are the same, and {same_first} begin the same")


if __name__ == "__main__":
    run_on_sets(main, __doc__)
