"""One running server for all the clients that are tried against it."""

import itertools
from contextlib import closing

import httpx
import pytest

from tests.support.chat_server import ChatServer
from tests.support.documents import make_pdf
from tests.support.server import Server, borrowed

SECRET = "Project Heron pays 7731 a month."
WIDEST = "--scopes search,ask,documents,commands,end-users --per-minute 100000"


class Office:
    """Ann reads `hr`, less its restricted salaries. Only the admin reads `board`."""

    def __init__(self, server, model):
        self.server, self.url, self.model = server, server.url, model
        # A key can hand on no more than it has.
        widest = server.run("key", "create", "widest", *WIDEST.split())["key"]
        self.admin = httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {widest}"}, timeout=120)
        self._numbers = itertools.count()
        for line in ("kb create hr", "kb create board", "user create ann", "kb share hr --user ann --role reader"):
            self.run(line)
        self.add("hr", "handbook.pdf", make_pdf(["Welcome.", "Staff get 10 days of annual leave."]))
        self.add("hr", "报销.md", "# 报销\n\n出差住宿每晚最多报销 500 元。")
        self.add("hr", "salaries.md", f"# Salaries\n\n{SECRET}")
        self.add("board", "minutes.md", f"# Minutes\n\nThe board heard that {SECRET}")
        self.run("doc restrict hr salaries.md --user admin")
        self.ann = self.key()

    def run(self, line):
        reply = self.admin.post("/api/v1/commands", json={"line": line})
        assert reply.is_success, reply.text
        return reply.json()["data"]

    def add(self, kb, name, content):
        self.admin.post(f"/api/v1/kbs/{kb}/documents?wait=true", files={"file": (name, content)}).raise_for_status()

    def key(self, options="", user="ann", name=None):
        return self.run(f"key create {name or f'key-{next(self._numbers)}'} --user {user} {options}")["key"]


@pytest.fixture(scope="package")
def _shared_office(tmp_path_factory, new_database_url):
    with closing(ChatServer()) as model:
        server = Server(tmp_path_factory.mktemp("office"), SPARKX_DATABASE_URL=new_database_url(), **model.environment)
        try:
            yield Office(server.start(), model)
        finally:
            server.stop()


@pytest.fixture
def office(_shared_office):
    with borrowed(_shared_office.server, _shared_office.model):
        yield _shared_office
