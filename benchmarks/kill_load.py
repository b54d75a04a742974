"""python -m benchmarks.kill_load: kill -9 at 20 random moments of a 200-document load, and compare with a calm one."""

import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.corpus import write_documents
from sparkx.core.settings import Settings
from sparkx.knowledge.bm25 import RECORD
from sparkx.storage.startup import ready_database
from tests.support.postgres import run_sql
from tests.support.server import Server

_CHUNKS = """
    SELECT c.id, d.name, v.number, v.status, c.position, c.text, c.places::text, p.text,
           (SELECT array_agg(embedding::text) FROM vectors WHERE chunk_id = c.id)
    FROM chunks c JOIN parents p ON p.id = c.parent_id JOIN versions v ON v.id = c.version_id
    JOIN documents d ON d.id = v.document_id ORDER BY 2, 3, 5
"""
_WORK_DONE = "SELECT coalesce(sum(CASE status WHEN 'ready' THEN 3 WHEN 'embedding' THEN 2 ELSE 1 END), 0) FROM versions"


def contents(url):
    """Every chunk with its vector, and every posting, free of ids."""
    rows = run_sql(url, _CHUNKS)
    names = {row[0]: (row[1], row[4]) for row in rows}
    postings = sorted(
        (term, names[chunk], frequency, length)
        for term, records in run_sql(url, "SELECT term, records FROM postings")
        for chunk, frequency, length in np.frombuffer(records, RECORD).tolist()
    )
    return [row[1:] for row in rows], postings


def load(server, url, folder, kills, seed=0):
    """Both the adding command and the worker are killed, at moments spread at random over the work."""
    rng, total = random.Random(seed), 3 * len(list(folder.iterdir()))
    server.run("kb", "create", "kb")
    for moment in [*sorted(rng.sample(range(1, total - 6), kills)), None]:
        before = run_sql(url, _WORK_DONE)[0][0]
        processes = [server.spawn("doc", "add", "kb", str(folder)), server.spawn("worker")]
        try:
            deadline = time.monotonic() + 400
            while run_sql(url, _WORK_DONE)[0][0] < min(total, max(moment or total, before + 1)):
                assert time.monotonic() < deadline, server.log
                time.sleep(0.02 if moment else 0.2)
            time.sleep(rng.uniform(0, 0.05))
        finally:
            for process in processes:
                process.kill()
                process.wait()
    return contents(url)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, results = write_documents(Path(scratch, "documents"), count=200, sections=1), []
        for kills in (0, 20):
            server = Server(Path(tempfile.mkdtemp(dir=scratch)))
            with ready_database(Settings(home=server.home)) as url:
                results.append(load(server, url, folder, kills))
            print(f"{kills} kills: {len(results[-1][0])} chunks, {len(results[-1][1])} postings")
    print("Identical" if results[0] == results[1] else "DIFFERENT")
    return results[0] != results[1]


if __name__ == "__main__":
    sys.exit(main())
