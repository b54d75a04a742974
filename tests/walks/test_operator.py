"""An operator installs a wheel, moves to an outside PostgreSQL, adds a backup model and restores a backup.

Each step is taken as docs/install.md, docs/backup.md and docs/model-setup.md give it.
"""

import re
import shutil
from contextlib import ExitStack, closing

import pytest

from tests.support.chat_server import ChatServer
from tests.support.cluster import Postgres
from tests.support.packaging import Installed, check_serves_the_chat
from tests.support.postgres import run_sql

DOCUMENTS = {
    "leave.md": "# Annual leave\n\nStaff get ten days of paid leave a year.\n",
    "travel.md": "# Travel\n\nTrains are booked in second class. Leave the receipt with Émile.\n",
    "食堂.md": "# 食堂\n\n员工食堂中午十二点开门。\n",
}
QUESTION, ANSWER = "How many days of paid leave do staff get?", "Staff get ten days of paid leave a year [1]."


def new_database(postgres, name):
    """Its owner is no superuser."""
    run_sql(postgres.url, f"CREATE ROLE {name} LOGIN PASSWORD 'choose-one'")
    run_sql(postgres.url, f"CREATE DATABASE {name} OWNER {name} ENCODING 'UTF8' TEMPLATE template0")
    run_sql(f"{postgres.url.rpartition('/')[0]}/{name}", "CREATE EXTENSION vector")
    return f"postgresql://{name}:choose-one@127.0.0.1:{postgres.port}/{name}"


def found(client):
    replies = [client.post("/api/v1/search", json={"query": each}) for each in ("leave", "ÉMILE", "食堂几点开门")]
    return [reply.raise_for_status().json()["results"] for reply in replies]


def ask(client):
    return client.post("/api/v1/ask", json={"question": QUESTION}).raise_for_status().json()


@pytest.mark.slow
def test_from_a_wheel_to_an_outside_database_a_backup_model_and_a_restore(install_from, tmp_path):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(tmp_path / "outside"))
        first, second = (stack.enter_context(closing(ChatServer())) for _ in range(2))
        server = Installed(install_from("wheel"), tmp_path, SPARKX_ADMIN_PASSWORD="", **first.environment)
        stack.callback(server.stop)
        second.responder, second.api_key = lambda *_: ANSWER, "sk-spare-0123456789"
        server.environment["SPARE_API_KEY"] = second.api_key

        # The first start needs nothing but the program.
        check_serves_the_chat(server.start())
        assert re.search(r"Password \(shown only once\): \S+", server.log)
        (folder := tmp_path / "papers").mkdir()
        for name, text in DOCUMENTS.items():
            (folder / name).write_text(text)
        server.run("kb", "create", "hr")
        server.run("doc", "add", "hr", folder, "--wait")
        client = stack.enter_context(server.client())
        before = found(client)
        assert [results[0]["document"].rpartition("/")[2] for results in before] == [*DOCUMENTS]
        server.stop()

        # Setting the address moves nothing, and SparkX says what does.
        server.environment["SPARKX_DATABASE_URL"] = new_database(postgres, "moved")
        assert "sparkx restore" in server.start().log
        server.stop()
        assert server.shell("backup", "move.sparkx", SPARKX_DATABASE_URL="").returncode == 0
        server.run("restore", "move.sparkx")
        shutil.rmtree(server.home / "postgres")
        server.start()
        assert found(client) == before

        # The running server takes up the second model, and turns to it when the first fails.
        adding = ["--base-url", second.base_url, "--model", second.model, "--key-env", "SPARE_API_KEY"]
        server.run("model", "add", "spare", *adding)
        first.fail(500)
        answer = ask(client)
        assert (answer["answer"], len(first.requests)) == (ANSWER, 1)

        # A backup while serving. Then the database and the data folder are both lost.
        server.run("backup", "monday.sparkx")
        refusal = server.shell("restore", "monday.sparkx")
        assert (refusal.returncode, "Stop every server" in refusal.stderr) == (1, True)
        server.stop()
        run_sql(postgres.url, "DROP DATABASE moved")
        shutil.rmtree(server.home)

        server.environment["SPARKX_DATABASE_URL"] = new_database(postgres, "again")
        server.run("restore", "monday.sparkx")
        server.start()
        assert found(client) == before
        assert ANSWER in client.get(f"/api/v1/conversations/{answer['conversation_id']}").text
        original = client.get(f"/api/v1/kbs/hr/originals/{before[2][0]['document']}")
        assert original.text == DOCUMENTS["食堂.md"]
        first.responder = lambda *_: "Ready."
        assert server.run("doctor")["ok"]
        assert "Traceback" not in server.log
