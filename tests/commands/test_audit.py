import asyncio
import csv
import io

import pytest

from sparkx.commands import audit
from sparkx.commands.catalogue import build_registry
from sparkx.commands.events import Progress
from sparkx.commands.registry import Noun, Registry
from sparkx.core.errors import Forbidden, InvalidInput, TooLarge
from sparkx.core.text import Text

READING_VERBS = {"", "list", "show", "test", "text", "versions", "words", "history", "runs", "report", "filter"}
ALSO_READING = {"eval intent", "files download", "user visitors", "kb connectors", "sso users"}
ALSO_READING |= {
    "graph communities",
    "graph status",
    "flow check",
    "flow edit",
    "run thread",
}
# Like questions, these are part of a private conversation.
ASKING = {"flow run", "run redirect"}
# Recorded in the transaction that takes the decision.
DECISIONS = {"run approve", "run reject", "run done", "run retry"}


@pytest.fixture
async def office(new_product):
    product = await new_product(worker=False)
    for line in ("user create =ann --role editor", "kb create hr", "kb share hr --user =ann"):
        await product.run(line)
    with pytest.raises(Forbidden):
        await product.run("kb delete hr --yes", user="=ann")
    return product


async def listed(product, options=""):
    return [each["line"] for each in (await product.run(f"audit list {options}")).data["acts"]]


def test_only_commands_that_read_go_unrecorded():
    unrecorded = {
        command.name
        for noun in build_registry().nouns.values()
        for verb, command in noun.verbs.items()
        if not command.is_audited and verb not in READING_VERBS
    }
    assert unrecorded == ALSO_READING | ASKING | DECISIONS


async def test_acts_are_filtered(office):
    await office.db.execute("UPDATE audit_log SET at = '2024-03-05 12:00' WHERE action = 'user create'")
    assert await listed(office, "--user =ANN") == await listed(office, "--outcome failed") == ["kb delete hr --yes"]
    assert await listed(office, "--action kb --outcome ok") == ["kb share hr --user =ann", "kb create hr"]
    assert await listed(office, '--action "/KB share"') == await listed(office, '--containing "HR --user"') != []
    assert await listed(office, "--after 2024-03-05 --before 2024-03-06") == ["user create =ann --role editor"]
    assert await listed(office, "--before 2024-03-05") == await listed(office, "--containing %") == []
    form = await office.run("audit filter")
    assert (await office.run(form.line, values={"user": "=ann", "outcome": ""})).data["total"] == 1
    with pytest.raises(InvalidInput, match="not a date"):
        await office.run("audit --after yesterday")
    for line in ("audit", "audit export"):
        with pytest.raises(Forbidden):
            await office.run(line, user="=ann")


async def test_pages_and_the_export_keep_the_filter(office):
    for number in range(16):
        await office.run(f"group create g{number}")
    first = await office.run("audit --action group")
    assert [each["line"] for each in (await office.run(first.buttons[0].line)).data["acts"]] == ["group create g0"]
    assert (await office.run(first.buttons[-1].line)).data["total"] == 16


async def test_the_export_is_whole_and_holds_no_formula(office, tmp_path, monkeypatch):
    rows = list(csv.DictReader(io.StringIO((await office.run("audit export")).body)))
    assert [(row["user"], row["outcome"]) for row in rows[:2]] == [("'=ann", "forbidden"), ("admin", "ok")]
    monkeypatch.setattr(audit, "MOST_IN_A_REPLY", 4)
    monkeypatch.setattr(audit, "_BATCH", 2)
    with pytest.raises(TooLarge, match="--after"):
        await office.run("audit export")
    with pytest.raises(Forbidden, match="shell"):
        await office.run(f"audit export {tmp_path}/log.csv")
    assert (await office.run(f"audit export {tmp_path}/log.csv", door="shell")).data["total"] == 7
    with (tmp_path / "log.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.DictReader(file))[3:] == rows


async def test_exports_are_recorded_with_the_key_that_took_them(office):
    await office.run("eval create quiz --kb hr")
    lines = ["eval export quiz", "sample export default", "intent export default", "config export", "audit export"]
    client = await office.client()
    for line in lines:
        assert (await client.post("/api/v1/commands", json={"line": line})).status_code == 200
    acts = (await office.run("audit --action export")).data["acts"]
    assert [(each["line"], each["door"], list(each["details"])) for each in acts[::-1]] == [
        (line, "api", ["key"]) for line in lines
    ]


async def test_secrets_and_peoples_own_files_are_left_out(office):
    await office.run("user reset-password =ann", values={"password": "very-secret-words"})
    await office.run("project create divorce", user="=ann")
    await office.run("files add", user="=ann", files={"lawyer.txt": "Dear sir"})
    acts = (await office.run("audit")).data["acts"]
    assert [(each["line"], each["details"]) for each in acts[:3]] == [
        ("files add", {}),
        ("project create", {}),
        ("user reset-password =ann", {"withheld": ["password"]}),
    ]


async def test_a_command_that_is_stopped_or_crashes_is_recorded(office):
    noun, began = Noun("work", Text("Work", "工作"), "play"), asyncio.Event()

    @noun.verb("slowly", noun.summary, role="admin")
    async def slowly(call):
        yield Progress("")
        began.set()
        await asyncio.Event().wait()

    @noun.verb("badly", noun.summary, role="admin")
    async def badly(call):
        raise ZeroDivisionError

    real, office.registry = office.registry, Registry([noun])
    running = asyncio.create_task(office.run("work slowly"))
    await began.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    with pytest.raises(ZeroDivisionError):
        await office.run("work badly")
    office.registry = real
    assert [each["outcome"] for each in (await office.run("audit --action work")).data["acts"]] == ["error", "stopped"]
