"""python -m benchmarks.loading: the speed and memory of a bulk load, and what it costs a search. Run it alone."""

import asyncio
import random
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from statistics import mean, quantiles

import psutil

from benchmarks.corpus import section, sentence, write_documents
from sparkx.core.content import indexed_text
from sparkx.core.settings import Settings
from sparkx.models.local.embedder import load_embedder
from sparkx.storage.startup import ready_database
from tests.support.documents import make_pdf
from tests.support.postgres import run_sql
from tests.support.server import Server

_INDEXED = """
    SELECT v.title, p.headings, c.text FROM chunks c JOIN parents p ON p.id = c.parent_id
    JOIN versions v ON v.id = c.version_id JOIN documents d ON d.id = v.document_id
    JOIN knowledge_bases b ON b.id = d.kb_id WHERE b.name = %s
"""


class PeakMemory(threading.Thread):
    """Of the server with its parser processes, resident."""

    def __init__(self, pid):
        super().__init__(daemon=True)
        self.server, self.megabytes = psutil.Process(pid), 0

    def run(self):
        while self.server.is_running():
            with suppress(psutil.Error):
                processes = [self.server, *self.server.children(recursive=True)]
                self.megabytes = max(self.megabytes, sum(each.memory_info().rss for each in processes) / 2**20)
            time.sleep(1)


def timed_load(server, kb, path):
    """The whole shell command, its own start included."""
    server.run("kb", "create", kb)
    began = time.perf_counter()
    server.run("doc", "add", kb, path, "--wait")
    return time.perf_counter() - began


def bare_embedding(url, kb):
    """The number of that base's chunks, and the seconds that the embedder alone takes for all and for one."""
    texts = [indexed_text(title, tuple(headings), text) for title, headings, text in run_sql(url, _INDEXED, [kb])]
    embedder = load_embedder(Settings())

    def seconds(batch):
        began = time.perf_counter()
        asyncio.run(embedder.embed_passages(batch))
        return time.perf_counter() - began

    seconds(texts[:8])
    return len(texts), seconds(texts), mean(seconds([text]) for text in texts[:40])


def search_p95(client, going_on):
    rng, times = random.Random(1), []
    while going_on(times):
        began = time.perf_counter()
        client.post("/api/v1/search", json={"query": sentence(rng, len(times) % 2), "kbs": ["bulk"]}).raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
        time.sleep(0.05)
    return quantiles(times, n=20)[-1]


def write_pdf(folder, pages):
    rng, path = random.Random(pages), folder / f"{pages}.pdf"
    path.write_bytes(make_pdf([section(rng, page, chinese=page % 2, sentences=20) for page in range(pages)]))
    return path


def measure(server, url, scratch):
    memory = PeakMemory(server.process.pid)
    memory.start()
    whole = timed_load(server, "bulk", write_documents(scratch / "bulk", count=150, sections=5))
    chunks, bare, one = bare_embedding(url, "bulk")
    print(f"Loading {chunks} chunks: {chunks / whole:.1f}/s against {chunks / bare:.1f}/s bare: {bare / whole:.0%}")

    short, long = (timed_load(server, f"pdf{pages}", write_pdf(scratch, pages)) for pages in (30, 300))
    print(f"30 pages take {short:.1f} s, and 300 take {long:.1f} s: {long / short:.1f} times")

    client = server.client()
    idle = search_p95(client, lambda times: len(times) < 150)
    more = write_documents(scratch / "more", count=80, sections=5, seed=1)
    loader = threading.Thread(target=timed_load, args=[server, "more", more])
    loader.start()
    busy = search_p95(client, lambda _: loader.is_alive())
    print(f"Search p95: {idle:.0f} ms idle, {busy:.0f} ms while loading; two passages take {2000 * one:.0f} ms")
    print(f"Peak memory of the server with its worker: {memory.megabytes:.0f} MB")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch))
        with ready_database(Settings(home=server.home)) as url:
            try:
                measure(server.start(), url, Path(scratch))
            finally:
                server.stop()


if __name__ == "__main__":
    main()
