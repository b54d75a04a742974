"""A running install with a secret in it, and the people who try to read it.

The outsider holds all that can be held short of the right itself: they edit the base and the agent, and the base is
published through that agent. Only the documents' restriction stands in the way.
"""

import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
import psycopg

from tests.chat.client import ChatClient, GuestClient
from tests.support.flows import answer, flow_of, node

SECRET = "zephyrquill"
PUBLIC = "marigold"
QUESTION = "What is the codename of the merger?"
PUBLIC_QUESTION = "What is the name of the canteen?"
SAMPLE_QUESTION = "Which word opens the data room?"

KB, AGENT, DOCUMENT, SHEET = "board", "desk", "merger.md", "bonuses.csv"
_OLD_VERSION = f"# Merger\n\nThe first codename of the merger was {SECRET}, and talks begin in May.\n"
FLOW, TEAM = "digest", "panel"
_FILES = {
    DOCUMENT: f"# Merger\n\nThe codename of the merger is {SECRET}. It also opens the data room.\n",
    SHEET: f"person,project,bonus\nAnn,{SECRET},900\nBo,{SECRET},700\n",
    "handbook.md": f"# Handbook\n\nThe name of the canteen is {PUBLIC}. Questions on the merger go to the board.\n",
}
_ALL_SCOPES = "search,ask,documents,commands,end-users"
_BACKGROUND_WORK = """
    SELECT 1 FROM procrastinate_jobs WHERE status IN ('todo', 'doing') UNION ALL SELECT 1 FROM graph_outdated
    UNION ALL SELECT 1 FROM graph_builds WHERE is_changed
"""


@dataclass
class Person:
    """`api` is None for a guest, and `password` for anyone without an account."""

    install: "Install"
    name: str
    password: str | None = None
    api: httpx.Client | None = None

    def post(self, path, **body):
        return self.api.post(path, json=body)

    def command(self, line, **values):
        return self.post("/api/v1/commands", line=line, values=values)

    def must(self, line, **values):
        reply = self.command(line, **values)
        assert reply.is_success, f"{line}: {reply.text}"
        return reply.json()["data"]

    def ask(self, question, **fields):
        return self.post("/api/v1/ask", question=question, **{"agent": AGENT} | fields)

    def upload(self, kb, name, text):
        return self.api.post(f"/api/v1/kbs/{kb}/documents?wait=true", files={"file": (name, text)})

    @asynccontextmanager
    async def chat(self, **auth):
        client = ChatClient(self.install.server.url) if self.password else GuestClient(self.install.widget)
        try:
            await (client.log_in(self.name, self.password) if self.password else client.enter())
            await client.connect(chatProfile=AGENT, **auth)
            yield client
        finally:
            await client.close()


class Install:
    def __init__(self, server, model):
        self.server, self.model, self._clients = server, model, []
        key = server.run("key", "create", "setup", "--user", "admin", "--scopes", _ALL_SCOPES)["key"]
        self.admin = Person(self, "admin", server.admin_password, self._client(key))
        self.owner, self.outsider = self.enrol("olga"), self.enrol("otto")
        as_end_user = self._client(self.outsider.api.headers["Authorization"].split()[1], {"X-SparkX-User": "olga"})
        self.end_user = Person(self, "end user", api=as_end_user)
        self.guest = Person(self, "guest")
        self._add_documents()
        self._share()
        self.build_graph(KB)
        self._add_flow()
        self._leave_copies()

    def enrol(self, name, role="editor"):
        password = self.admin.must(f"user create {name} --role {role}")["password"]
        key = self.admin.must(f"key create all --user {name} --scopes {_ALL_SCOPES}")["key"]
        return Person(self, name, password, self._client(key))

    def sql(self, query, *values):
        with psycopg.connect(self.server.environment["SPARKX_DATABASE_URL"], autocommit=True) as connection:
            return [row[0] for row in connection.execute(query, values)]

    def mark(self):
        """How many requests the model has had, once the owner's background jobs have shown it the owner's words."""
        deadline = time.monotonic() + 120
        while self.sql(_BACKGROUND_WORK):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return len(self.model.requests)

    def build_graph(self, kb):
        self.owner.must(f"graph build {kb} --wait --yes")
        self.mark()

    def close(self):
        for client in self._clients:
            client.close()

    def _client(self, key, headers=None):
        headers = {"Authorization": f"Bearer {key}"} | (headers or {})
        self._clients.append(httpx.Client(base_url=self.server.url, headers=headers, timeout=120))
        return self._clients[-1]

    def _add_documents(self):
        self.owner.must(f"kb create {KB}")
        for name, text in [(DOCUMENT, _OLD_VERSION), *_FILES.items()]:
            self.owner.upload(KB, name, text).raise_for_status()
        self.old_chunk, self.chunk = (
            self.sql("SELECT id FROM chunks WHERE text LIKE %s", f"%{words} {SECRET}%")[0] for words in ("was", "is")
        )

    def _share(self):
        self.server.run("tool", "set", "flows.handbook-answer", "safe=on")
        for line in (
            f"doc restrict {KB} {DOCUMENT} --user olga",
            f"doc restrict {KB} {SHEET} --user olga",
            f"kb share {KB} --user otto --role editor",
            f"agent create {AGENT} --kb {KB}",
            f"agent set {AGENT} tools=knowledge,tables,graph,flows.handbook-answer long_memory=on",
            f"agent share {AGENT} --user otto --role editor",
            f"kb publish {KB} --agent {AGENT}",
        ):
            self.owner.must(line)
        self.admin.must("memory enable")
        self.widget = self.admin.must(f"widget create {AGENT} --origin http://localhost:1")["link"]
        self.admin.must(f"widget set {AGENT} per_minute=1000 new_visitors_per_address=1000 daily_tokens=100000000")

    def _add_flow(self):
        """It reads by every kind of node that can. The outsider may edit it."""
        text = flow_of(
            ["find", "walk", "read", "agent"],
            find=node("search", "say"),
            walk=node("graph_search", "say", query="How are the board and the data room related?"),
            read=node("tool", "say", tool="knowledge.read", arguments={"document": DOCUMENT}, on_error="say"),
            agent=node("agent", "say", agent="default"),
            say=answer("{{ find.text }} {{ walk.facts }} {{ read.text }} {{ read.error }} {{ agent.text }}"),
        )
        self.flow_run = self._published_and_run(FLOW, text)
        team = node("team", "say", members=[{"name": "reader"}, {"name": "writer"}])
        self.team_run = self._published_and_run(TEAM, flow_of("team", team=team, say=answer("{{ team.text }}")))
        self.research_run = self.owner.must(f"research {QUESTION} --approve")["run_id"]

    def _published_and_run(self, name, text):
        (path := self.server.folder / "flow.yaml").write_text(text)
        self.owner.must(f"flow create {name}")
        self.server.run("flow", "import", name, path)
        for line in (f"flow publish {name}", f"flow share {name} --user otto --role editor"):
            self.owner.must(line)
        return self.owner.must(f"flow run {name} --wait", input=QUESTION)["run_id"]

    def _leave_copies(self):
        """The owner's ordinary work, which spreads the secret over conversations, traces, samples and test sets."""
        owner = self.owner
        self.entity = owner.must(f"graph show {SECRET}")["node"]["id"].removeprefix("entity:")
        self.answer = owner.ask(QUESTION, filters={"documents": [DOCUMENT]}).raise_for_status().json()
        self.trace = owner.post("/api/v1/search", query=f"{QUESTION} {SECRET}").json()["trace_id"]
        self.run = owner.post("/api/v1/runs", question=QUESTION, agent=AGENT).raise_for_status().json()["run_id"]
        owner.api.get(f"/api/v1/runs/{self.run}/events").raise_for_status()
        told = owner.ask(f"Is {SECRET} the codename of the merger?", filters={"documents": [DOCUMENT]}).json()
        dislike = {"liked": False, "comment": f"It should say only {SECRET}."}
        owner.api.put(f"/api/v1/messages/{told['message_id']}/feedback", json=dislike).raise_for_status()
        sample = {"question": SAMPLE_QUESTION, "answer": f"It is {SECRET} [1]."}
        owner.must(f"sample add {AGENT}", from_answer=self.answer["message_id"], **sample)
        owner.must(f"eval create checks --kb {KB}")
        owner.must("eval add checks", question=QUESTION, documents=DOCUMENT, answer=SECRET)
        owner.must("eval run checks --answers --yes")
        self.sql(
            "INSERT INTO memory_facts (memory_id, part, text) SELECT m.id, 'facts', %s"
            " FROM memories m JOIN users u ON u.id = m.user_id WHERE u.name = 'olga' RETURNING id",
            f"Works on {SECRET}.",
        )
