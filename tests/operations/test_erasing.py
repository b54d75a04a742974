"""Each test compares every table and blob with how they were before the person came."""

from dataclasses import replace
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from sparkx.access import logins, visitors
from sparkx.access.audit import Act
from sparkx.commands.audit_names import Erased, without
from sparkx.commands.catalogue import build_registry
from sparkx.commands.common import USER
from sparkx.commands.events import Confirm
from sparkx.conversations import feedback, pictures
from sparkx.core.errors import Conflict, InvalidInput, NotFound
from tests.support.flows import flow_of, node, publish

pytestmark = pytest.mark.slow

# Their rows name nobody, and go by themselves within seconds or minutes.
PASSING = {"rate_counts", "model_health", "procrastinate_workers"}
IDLE = "SELECT NOT EXISTS (SELECT FROM procrastinate_jobs)"


async def everything(product):
    await product.until(IDLE)
    names = await product.db.column("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")
    found = {name: set(await product.db.column(f"SELECT t::text FROM {name} t")) for name in names}
    files = (path for path in product.services.settings.home.rglob("*") if path.is_file())
    return found | {"files": {f"{path} {path.read_bytes()[:200]}" for path in files}}


def changed(before, after):
    return {name for name in before if before[name] != after[name]} - PASSING


def holding(found, word):
    spellings = (word.lower(), word.encode().hex())
    return {name for name, rows in found.items() if any(each in row.lower() for row in rows for each in spellings)}


@pytest.fixture
async def office(product_with_model, chat_server):
    product = product_with_model
    await product.add("hr", {"leave.md": "Staff get 10 days of annual leave."})
    await product.run("agent create desk")
    for line in ("agent set desk tools=files long_memory=on", "kb publish hr --agent desk", "memory enable"):
        await product.run(line)
    await product.run("group create staff")
    await product.run("files add", files={"form.txt": "A form that others have too."})
    await lives(product, chat_server, await product.principal(), "bystander")
    return product


async def lives(product, model, person, word):
    """Asks with a picture, rates the answer, approves one act and leaves another waiting."""
    model.reply("Staff get 10 days of annual leave [1].")
    answer = await product.ask(f"How many days of annual leave do staff like {word} get?", person, agent="desk")
    await feedback.give(product.db, person, answer.message_id, liked=False, comment=f"{word} wants more")
    await pictures.save(product.db, answer.message_id, [word.encode()])
    await product.db.execute(
        "INSERT INTO memory_facts (memory_id, part, text) SELECT id, 'facts', %s FROM memories WHERE user_id = %s",
        [f"Is called {word}", person.id],
    )
    for path in ("diary.txt", "later.txt"):
        model.call(("files_write", {"path": path, "content": f"Dear diary, {word}"}))
        waiting = await product.ask(f"Write my diary as {word}", person, agent="desk")
        if path == "diary.txt":
            model.reply("Written.")
            await product.decide(waiting.steps[0], user=person)
    return answer


async def test_nothing_of_a_user_or_their_end_users_is_left(office, chat_server):
    await office.run("eval create quiz --kb hr")
    team = node("team", "say", members=[{"name": "a"}, {"name": "b"}])
    await publish(office, "panel", flow_of("team", team=team, say=node("answer", text="{{ team.text }}")))
    before = await everything(office)
    for line in ("user create Quill --role editor", "group add staff quill", "kb share hr --user QUILL"):
        await office.run(line)
    await office.run("agent share desk --user quill")
    await office.run("flow share panel --user quill")
    await office.run("key create quills-laptop", user="quill")
    quill = await office.principal("quill")
    answer = await lives(office, chat_server, quill, "quill")
    await lives(office, chat_server, await visitors.end_user(office.db, quill, "app/Quill/shop", "nib"), "quill-nib")
    await office.run(f"trace {answer.trace_id}")
    own = {"user": "quill", "conversation_id": answer.conversation_id}
    await office.run("doc attach", files={"quill.md": "Quill has a bad knee."}, **own)
    await office.run("files add", files={"quill.txt": "By quill", "form.txt": "A form that others have too."}, **own)
    with pytest.raises(NotFound):
        await office.run("doc add nowhere", files={"quill-cv.md": "A life"}, **own)
    client = await office.client("quill")
    chat_server.reply("Ten days [1].")
    asked = {"question": "How many days of annual leave does quill get?", "agent": "desk"}
    assert (await client.post("/api/v1/runs", json=asked, headers={"Idempotency-Key": "quill"})).status_code == 202
    await logins.log_out(office.db, replace(quill, logged_in_at=datetime.now(UTC)))
    await office.db.execute("INSERT INTO sso_identities VALUES ('https://id.test', 'quill-7', %s)", [quill.id])
    await office.db.execute(
        "INSERT INTO turn_tickets (conversation_id, user_id, expires_at) VALUES (%s, %s, now())", [uuid4(), quill.id]
    )
    await office.run("eval collect quiz --kind disliked")
    chat_server.responder = lambda *_: "Quill gets 10 days."
    await office.ask("What does quill get?", "quill", agent="panel")
    await office.db.execute(
        "INSERT INTO path_steps SELECT message_id, n, 0, 1, 'quill', '', 'leave', chunk_id FROM citations"
        " WHERE message_id = %s",
        [answer.message_id],
    )
    filled = await everything(office)
    about_people = await office.db.column(
        "SELECT table_name::text FROM information_schema.columns WHERE table_schema = 'public'"
        " AND column_name IN ('user_id', 'conversation_id', 'message_id', 'run_id', 'memory_id')"
    )
    # A new table about people fails here, until this test fills it.
    assert set(about_people) - changed(before, filled) == {"topic_indexes", "eval_results", "graph_builds"}
    assert {"audit_log", "chunks", "files", "question_pictures", "model_calls"} <= holding(filled, "quill")

    assert isinstance(await office.run("user erase quill"), Confirm)
    assert not changed(filled, await everything(office))
    done = await office.run("user erase quill --yes")
    after = await everything(office)
    assert holding(after, "quill") == set()
    assert changed(before, after) == {"audit_log", "model_calls", "eval_cases"}
    assert all(before[name] <= after[name] for name in ("audit_log", "model_calls"))
    assert await office.db.column("SELECT question FROM eval_cases") == [
        "How many days of annual leave do staff like bystander get?"
    ]
    assert (await client.get("/api/v1/approvals")).status_code == 401
    alias = done.data["alias"]
    named = (await office.run(f"audit --containing {alias} --action user")).data["acts"]
    assert [each["line"] for each in named] == [f"user erase {alias}", f"user create {alias} --role editor"]
    assert (await office.run(f"audit --user {alias} --action approve")).data["total"] == 2


async def test_nothing_of_a_guest_or_an_end_user_is_left(office, chat_server):
    desk = await office.db.value("SELECT id FROM agents WHERE name = 'desk'")
    admin = await office.principal()
    await visitors.guest(office.db, "widget/site", "user:stays", desk)
    before = await everything(office)
    guest = await visitors.guest(office.db, "widget/site", "user:quill", desk)
    chat_server.reply("Staff get 10 days of annual leave [1].")
    answer = await office.ask("How many days of annual leave do staff like quill get?", guest, agent="desk")
    await feedback.give(office.db, guest, answer.message_id, liked=True, comment="Thanks from quill")
    await lives(office, chat_server, await visitors.end_user(office.db, admin, "app/admin/shop", "quill"), "quill")
    with pytest.raises(InvalidInput, match="app/admin/shop, widget/site"):
        await office.run("user erase-visitor quill --yes")
    assert {"audit_log", "messages", "traces", "files", "users"} <= holding(await everything(office), "quill")

    for row in (await office.run("user visitors")).tables[0].rows[:2]:
        await office.run((await office.run(row.buttons[0].line)).line)
    after = await everything(office)
    assert holding(after, "quill") == set()
    assert changed(before, after) == {"audit_log", "model_calls"}
    with pytest.raises(NotFound, match="no visitor"):
        await office.run("user erase-visitor quill --yes")


async def test_what_they_shared_stays_without_their_name(new_product):
    product = await new_product(embedder="none")
    for line in ("user create quill --role admin", "user create bo"):
        await product.run(line)
    for line in ("kb create notes", "kb share notes --user bo", "agent create desk", "agent set desk title=Desk"):
        await product.run(line, user="quill")
    await product.run("doc add notes", files={"kiln.md": "The kiln is in the yard."}, user="quill")
    for name in ("admin", "quill"):
        with pytest.raises(Conflict):
            await product.run(f"user erase {name} --yes", user="quill")
    done = await product.run("user erase quill --yes")
    assert done.data["kept"] == {"kbs": ["notes"], "agents": ["desk"]}
    assert holding(await everything(product), "quill") == set()
    assert await product.search("kiln", "bo") == ["kiln.md"]
    assert done.data["alias"] in str(await product.run("agent versions desk"))


def struck(line, action=None):
    act = Act(1, None, "admin", "chat", action or " ".join(line.split()[:2]), {"line": line}, "ok")
    return without(Erased("hr", "erased/7"), act).line


def test_only_the_words_that_name_the_person_are_struck_out():
    assert struck("kb share hr --user bo --user HR --group hr") == "kb share hr --user bo --user erased/7 --group hr"
    assert struck('group add hr "bo li" hr') == 'group add hr "bo li" erased/7'
    assert struck("sso link id-77 hr") == "sso link erased/7 erased/7"
    assert struck("sso link hr bo") == "sso link hr bo"


def test_every_audited_command_that_names_a_user_is_understood():
    naming = [
        (command, each)
        for noun in build_registry().nouns.values()
        for command in noun.verbs.values()
        for each in command.parameters
        if command.is_audited and each.ask.label == USER
    ]
    assert len(naming) > 20
    for command, parameter in naming:
        given = {each.name: ["x"] if each.repeats else "x" for each in command.parameters if not each.is_option}
        line = command.line_with(given | {parameter.name: ["hr"] if parameter.repeats else "hr"})
        assert ("hr" in line.split(), "hr" in struck(line, command.name).split()) == (True, False), line
