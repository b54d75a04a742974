"""Chat, uploads and flows go on through the proxy of a cluster, while each of its parts is killed in turn.

    python -m benchmarks.soak [ROUNDS]

What is killed is started again after five seconds, as a restart policy would. Nothing else helps it recover. Afterwards
all that was acknowledged is looked for in the database and the bucket. It exits with 1 if any is lost or doubled.
"""

import asyncio
import itertools
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path

import httpx
import socketio

from benchmarks.model_server import ModelServer
from tests.chat.client import ChatClient
from tests.support.cluster import cluster_in
from tests.support.flows import answer, flow_of, node
from tests.support.postgres import run_sql
from tests.support.server import ADMIN_PASSWORD, free_port
from tests.support.service import Service

DOWN_SECONDS, CALM_SECONDS, SETTLING_SECONDS = 5, 12, 180
_OUTSTANDING = """
    SELECT (SELECT count(*) FROM runs WHERE status IN ('queued', 'running')),
           (SELECT count(*) FROM versions WHERE status IN ('queued', 'reading', 'embedding'))
"""


class People:
    """Each thing that they send has a word of its own. `acknowledged` holds those words, by kind."""

    def __init__(self, url, api):
        self.url, self.api, self.is_over = url, api, False
        self.acknowledged, self._numbers = defaultdict(list), itertools.count(1)

    def word(self):
        return f"W{next(self._numbers):05}X"

    async def chatting(self):
        """A question is acknowledged when its answer begins, and an answer when it is shown as finished."""
        while not self.is_over:
            tab = ChatClient(self.url)
            with suppress(httpx.HTTPError, socketio.exceptions.SocketIOError, TimeoutError):
                await tab.log_in("admin", ADMIN_PASSWORD)
                await asyncio.wait_for(tab.connect(), 20)
                for _ in range(3):
                    await self._ask(tab, self.word())
            await tab.close()
            await asyncio.sleep(0.5)

    async def _ask(self, tab, word):
        seen = len(tab.events)
        try:
            await asyncio.wait_for(tab.send(f"How many days of leave does team {word} get?"), 20)
        finally:
            steps = [data for name, data in tab.events[seen:] if name in ("new_message", "update_message")]
            self.acknowledged["question"] += [word] * any(each["type"] == "run" for each in steps)
            sources = [
                data["props"] for name, data in tab.events[seen:] if name == "element" and data["name"] == "Sources"
            ]
            self.acknowledged["answer"] += [word] * any(each["trace"] for each in sources)

    async def uploading(self):
        while not self.is_over:
            word = self.word()
            text = f"Team {word} gets 25 days of leave. " * 20
            await self._until_accepted("/api/v1/kbs/hr/documents", files={"file": (f"{word}.txt", text)})
            self.acknowledged["document"].append(word)
            await asyncio.sleep(1)

    async def running_flows(self):
        while not self.is_over:
            word = self.word()
            body = {"question": word, "agent": "booking"}
            await self._until_accepted("/api/v1/runs", json=body, headers={"Idempotency-Key": word})
            self.acknowledged["run"].append(word)
            await asyncio.sleep(1)

    async def _until_accepted(self, path, **request):
        """As a client would, it repeats a request that got no answer or a 5xx."""
        while True:
            with suppress(httpx.TransportError):
                if (reply := await self.api.post(path, **request)).status_code < 500:
                    return reply.raise_for_status()
            await asyncio.sleep(0.5)


async def kill_in_turn(cluster, model, number):
    worker, web = cluster.workers[number % 2], cluster.webs[number % 2]
    victims = {
        "a worker": (lambda: worker.process.kill(), worker.start),
        "a web process": (lambda: web.process.kill(), lambda: web.start("--no-worker")),
        "Redis": (cluster.redis.kill, cluster.redis.start),
        "the model server": (model.kill, model.start),
        "PostgreSQL": (cluster.postgres.kill, cluster.postgres.start),
    }
    for name, (kill, start) in victims.items():
        await asyncio.sleep(CALM_SECONDS)
        print(f"Killing {name}", flush=True)
        await asyncio.to_thread(kill)
        await asyncio.sleep(DOWN_SECONDS)
        await asyncio.to_thread(start)


async def faults(cluster, people, service):
    def counted(query):
        return Counter(word for (word,) in run_sql(cluster.postgres.url, query))

    word = "substring({} FROM 'W[0-9]+X')".format
    stored = {
        "question": counted(f"SELECT {word('text')} FROM messages WHERE kind = 'question'"),
        "answer": counted(f"SELECT {word('q.text')} FROM messages q JOIN messages a ON a.reply_to = q.id"),
        "document": counted(
            f"SELECT {word('name')} FROM documents d JOIN versions ON document_id = d.id WHERE status = 'ready'"
        ),
        "run": counted("SELECT title FROM runs WHERE status IN ('finished', 'needs_input')"),
    }
    found = 0
    for kind, counts in stored.items():
        lost = [each for each in people.acknowledged[kind] if not counts[each]]
        doubled = [each for each, count in counts.items() if each and count > 1]
        print(f"{kind}: {len(people.acknowledged[kind]):,} acknowledged, lost {lost}, doubled {doubled}")
        found += len(lost) + len(doubled)
    finished = counted("SELECT title FROM runs WHERE status = 'finished'")
    wrongly_booked = [each for each in stored["run"] if not finished[each] <= service.counts[f"/book/{each}"] <= 1]
    unreadable = []
    for each in people.acknowledged["document"]:
        original = await people.api.get(f"/api/v1/kbs/hr/originals/{each}.txt")
        hits = (await people.api.post("/api/v1/search", json={"query": each, "top_k": 1})).json()["results"]
        unreadable += [each] * (each not in original.text or hits[0]["document"] != f"{each}.txt")
    print(
        f"Runs by status: {dict(counted('SELECT status FROM runs'))}. One needs input if it was killed in mid-booking."
    )
    print(f"Booked wrongly: {wrongly_booked}. Not found by search, or without their original: {unreadable}")
    return found + len(wrongly_booked) + len(unreadable)


async def soak(cluster, model, service, rounds, key):
    async with httpx.AsyncClient(base_url=cluster.url, headers={"Authorization": f"Bearer {key}"}, timeout=60) as api:
        people = People(cluster.url, api)
        acts = [people.chatting] * 4 + [people.uploading, people.running_flows]
        working = asyncio.gather(*(act() for act in acts))
        for number in range(rounds):
            await kill_in_turn(cluster, model, number)
        before = {kind: len(words) for kind, words in people.acknowledged.items()}
        await asyncio.sleep(2 * CALM_SECONDS)
        stalled = [kind for kind, count in before.items() if len(people.acknowledged[kind]) == count]
        people.is_over = True
        await working
        began = time.monotonic()
        while any(run_sql(cluster.postgres.url, _OUTSTANDING)[0]) and time.monotonic() < began + SETTLING_SECONDS:
            await asyncio.sleep(1)
        exited = [each.folder.name for each in (*cluster.webs, *cluster.workers) if each.process.poll() is not None]
        print(f"Settled in {time.monotonic() - began:.0f} s. Not going on: {stalled}. Exited: {exited}")
        return await faults(cluster, people, service) + len(stalled) + len(exited)


def main(folder, rounds):
    with (
        closing(Service()) as service,
        ModelServer(free_port()) as model,
        cluster_in(folder, SPARKX_ALLOWED_HOSTS="127.0.0.1", SPARKX_THREADS="1", **model.environment) as cluster,
    ):
        flow = flow_of(
            "write",
            write=node("llm", "book", prompt="Confirm {{ input }}", retries=5),
            book=node("http", "say", method="POST", url=service.url + "/book/{{ input }}"),
            say=answer("{{ write.text }}"),
        )
        (folder / "booking.yaml").write_text(flow)
        shell = cluster.webs[0].run
        for line in (("kb", "create", "hr"), ("flow", "import", "booking", folder / "booking.yaml")):
            shell(*line)
        shell("flow", "publish", "booking")
        return asyncio.run(
            soak(cluster, model, service, rounds, shell("key", "create", "soak", "--user", "admin")["key"])
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(bool(main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 2)))
