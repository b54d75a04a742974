"""One running server for the routes that need real connections. Each test has a user and a base of its own."""

import itertools
import json
from contextlib import ExitStack, closing

import httpx
import pytest

from tests.support.chat_server import ChatServer
from tests.support.postgres import run_sql
from tests.support.server import Server, borrowed, until

PAY = "The kiln master earns 4217 crowns a month."
EVERY_SCOPE = "ask,search,documents,commands,end-users"
QUESTION = {"question": "What does the kiln master earn?"}


class Caller(httpx.Client):
    def data(self, method, path, body=None, **options):
        reply = self.request(method, path, json=body, **options)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def submit(self, **fields):
        """The path of a new run."""
        return f"runs/{self.data('POST', 'runs', QUESTION | fields)['run_id']}"

    def settled(self, run):
        return until(lambda: (shown := self.data("GET", run))["status"] not in ("queued", "running") and shown)

    def follow(self, run, after=None, *, leave_at=None):
        """Events as (id, name, data). The connection is dropped at the first that is named `leave_at`."""
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        with self.stream("GET", f"{run}/events", headers=headers) as reply:
            assert reply.status_code == 200, reply.read()
            return events_in(reply, leave_at)


class Install:
    def __init__(self, server, model, stack):
        self.server, self.model, self._stack = server, model, stack
        self.numbers = itertools.count()
        self.admin = self.caller(server.run("key", "create", "own", "--scopes", EVERY_SCOPE)["key"])

    def caller(self, key, **headers):
        headers["Authorization"] = f"Bearer {key}"
        return self._stack.enter_context(Caller(base_url=f"{self.server.url}/api/v1", headers=headers, timeout=120))

    def run(self, line):
        return self.admin.data("POST", "commands", {"line": line})["data"]

    def sql(self, statement, *params):
        return run_sql(self.server.environment["SPARKX_DATABASE_URL"], statement, params or None)

    def key(self, user, name, options=""):
        return self.run(f"key create {name} --user {user} {options}")["key"]

    def reader(self):
        """A new user, who reads a new base of the same name."""
        name = f"potter{next(self.numbers)}"
        for line in (f"user create {name}", f"kb create {name}", f"kb share {name} --user {name} --role reader"):
            self.run(line)
        self.admin.data("POST", f"kbs/{name}/documents?wait=true", files={"file": ("pay.md", f"# Pay\n\n{PAY}")})
        caller = self.caller(self.key(name, "first"))
        caller.name = name
        return caller


def events_in(reply, leave_at=None):
    events, fields = [], {}
    for line in reply.iter_lines():
        if line:
            fields |= [line.partition(": ")[::2]]
        elif "event" in fields:
            events.append((int(fields.get("id", 0)), fields["event"], json.loads(fields["data"])))
            if fields.pop("event") == leave_at:
                break
    return events


def text_of(events):
    """As a client puts it together."""
    text = ""
    for _, name, data in events:
        text = "" if name == "reset" else text + data["text"] if name == "token" else text
    return text


@pytest.fixture(scope="package")
def _shared_install(tmp_path_factory, new_database_url):
    with closing(ChatServer()) as model, ExitStack() as stack:
        settings = {"SPARKX_DATABASE_URL": new_database_url(), "SPARKX_EMBEDDER": "none"}
        server = Server(tmp_path_factory.mktemp("served"), **settings, **model.environment)
        stack.callback(server.stop)
        yield Install(server.start(), model, stack)


@pytest.fixture
def install(_shared_install):
    with borrowed(_shared_install.server, _shared_install.model):
        yield _shared_install


@pytest.fixture
def model(install):
    return install.model


@pytest.fixture
def ann(install):
    return install.reader()
