"""python -m benchmarks.restart [ROUNDS]: until /readyz answers, against importing the three large libraries alone.

The install has default settings, so a restart includes starting the embedded database and loading the embedder.
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.corpus import write_documents
from tests.support.server import Server

# The package `langchain` itself is empty, so the second also imports its agents.
IMPORTS = {"imports": "chainlit, langchain, onnxruntime", "with agents": "chainlit, langchain.agents, onnxruntime"}


def seconds_for(step):
    began = time.perf_counter()
    step()
    return time.perf_counter() - began


def main(folder, rounds):
    server = Server(folder).start()
    server.run("kb", "create", "docs")
    server.run("doc", "add", "docs", write_documents(folder / "documents", 4, 2), "--wait")
    times = defaultdict(list)
    for _ in range(rounds):
        times["kb list"].append(seconds_for(lambda: server.run("kb", "list")))
        server.stop()
        times["--help"].append(seconds_for(lambda: server.shell("--help").check_returncode()))
        for name, modules in IMPORTS.items():
            importing = partial(subprocess.run, [sys.executable, "-c", f"import {modules}"], cwd=folder, check=True)
            times[name].append(seconds_for(importing))
        times["restart"].append(seconds_for(server.start))
    server.stop()
    for name, seconds in times.items():
        print(f"{name}: {median(seconds):.2f} s, {median(seconds) / median(times['imports']):.2f} times the imports")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 5)
