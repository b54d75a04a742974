"""The examples of docs/extending.md, found through real entry points by a real server."""

import os
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.chat_server import ChatServer
from tests.support.flows import answer, flow_of, node

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples" / "extensions"
ENTRIES = tomllib.loads((EXAMPLES / "pyproject.toml").read_text())["project"]["entry-points"]["sparkx.extensions"]


def path_with(folder, entries):
    """As pip would leave them."""
    (info := folder / "sparkx_examples-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: sparkx-examples\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[sparkx.extensions]\n" + "".join(f"{a} = {b}\n" for a, b in entries.items())
    )
    return os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder), str(EXAMPLES)]))


@pytest.fixture(scope="module")
def server(new_server, tmp_path_factory):
    server = new_server(SPARKX_EMBEDDER="none", PYTHONPATH=path_with(tmp_path_factory.mktemp("site"), ENTRIES)).start()
    with server.client() as server.api:
        command(server, "kb create hr")
        yield server


def command(server, line, **values):
    return server.api.post("/api/v1/commands", json={"line": line, "values": values}).raise_for_status().json()["data"]


def add(server, name, content):
    return server.api.post("/api/v1/kbs/hr/documents?wait=true", files={"file": (name, content)})


def found(server, query):
    return server.api.post("/api/v1/search", json={"query": query}).json()["results"]


def ask(server, question, **fields):
    return server.api.post("/api/v1/ask", json={"question": question, **fields}).json()


def test_each_example_has_under_30_lines():
    assert len(ENTRIES) == 9
    assert (
        max(len((EXAMPLES / f"{each.partition(':')[0]}.py").read_text().splitlines()) for each in ENTRIES.values()) < 30
    )


def test_a_source(server, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "desk.db")) as db:
        db.executescript(
            "CREATE TABLE tickets (id, subject, solution); "
            "INSERT INTO tickets VALUES (7, 'Jam', 'Open tray B.'), (8, 'Streaks', 'Wipe the drum.')"
        )
    refused = server.api.post("/api/v1/commands", json={"line": f"doc add hr tickets://{path}"})
    assert refused.status_code == 403
    server.run("doc", "add", "hr", f"tickets://{path}", "--wait")
    assert found(server, "tray")[0]["document"] == "ticket-7.md"
    assert found(server, "drum")[0]["document"] == "ticket-8.md"


def test_a_parser_and_one_that_fails(server):
    add(server, "talk.srt", "1\n00:00:01,000 --> 00:00:02,000\nMind the forklift.\n")
    assert found(server, "forklift")[0]["text"] == "Mind the forklift."
    assert "The extension “subtitles” failed (UnicodeDecodeError)" in add(server, "bad.srt", b"caf\xe9 au lait").text


def test_an_ingest_step(server):
    add(server, "cards.csv", "holder,card\nCanteen,4111 1111 1111 1111\n")
    assert "(card number)" in found(server, "canteen")[0]["text"]


def test_a_turn_stage(server):
    assert ask(server, "I smell gas in the kitchen")["answer"].startswith("Leave the building")


def test_a_channel_keeps_to_what_the_asker_may_read(server):
    add(server, "welcome.md", "Collect your badge at reception.")
    assert [each["document"] for each in found(server, "newcomer")] == ["welcome.md"]
    command(server, "user create mia")
    command(server, "kb create own")
    command(server, "kb share own --user mia")
    with server.client("mia") as mia:
        assert mia.post("/api/v1/search", json={"query": "newcomer"}).json()["results"] == []


def test_a_post_processor(server):
    add(server, "draft.md", "Parking permits. Parking permits are free.")
    add(server, "final.md", "Staff may ask the office for permits, and pay monthly.")
    assert [each["document"] for each in found(server, "parking permits")] == ["final.md", "draft.md"]


def test_a_tool_and_a_flow_node(server, tmp_path):
    text = flow_of(
        ["day", "tax"],
        day=node("tool", "say", tool="extensions.weekday", arguments={"day": "2030-12-31"}),
        tax=node("vat", "say", amount="{{ input }}", percent="19"),
        say=answer("{{ tax.total }} on {{ day.text }}"),
    )
    (path := tmp_path / "bill.yaml").write_text(text)
    assert server.run("flow", "import", "bill", path)["faults"] == []
    command(server, "flow publish bill")
    assert ask(server, "100", agent="bill")["answer"] == "119.00 on Tuesday"


def test_a_provider(server):
    with closing(ChatServer()) as model:
        model.responder = lambda *_: "OK"
        line = f"model add main --kind chat --profile gateway --base-url {model.base_url} --model {model.model}"
        command(server, line, key=model.api_key)
        command(server, "model delete main --yes")
        assert "max_completion_tokens" in model.requests[0]


def test_a_broken_extension_stops_sparkx_by_name(server, tmp_path):
    finished = server.shell("kb", "list", PYTHONPATH=path_with(tmp_path, {"gone": "no_such_module:thing"}))
    assert finished.returncode
    assert finished.stderr.startswith("sparkx: The extension no_such_module:thing cannot be loaded")
