import pytest

from sparkx.access import visitors
from sparkx.commands.events import Confirm
from sparkx.conversations import retention
from sparkx.core.errors import Forbidden, InvalidInput

pytestmark = pytest.mark.slow


@pytest.fixture
async def office(new_product):
    return await new_product(embedder="none", worker=False)


async def asked(product, days_ago, user="admin"):
    answer = await product.ask(f"What happened {days_ago} days ago?", user)
    for table, column, key in (("conversations", "updated_at", "id"), ("traces", "created_at", "conversation_id")):
        await product.db.execute(
            f"UPDATE {table} SET {column} = now() - make_interval(days => %s) WHERE {key} = %s",
            [days_ago, answer.conversation_id],
        )
    return answer


async def ids(product, table):
    return set(await product.db.column(f"SELECT id FROM {table}"))


async def test_the_worker_removes_what_is_past_its_time(office, new_product, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 1)
    monkeypatch.setattr("sparkx.ingest.worker._ROUND_SECONDS", 0.1)
    await new_product(embedder="none")
    old, _, revived, middling, fresh = [await asked(office, days) for days in (31, 40, 50, 29, 6)]
    await office.run("doc attach", files={"knee.md": "A bad knee."}, conversation_id=old.conversation_id)
    blob = office.services.blobs.path(await office.db.value("SELECT blob FROM versions"))
    await office.db.execute(
        "UPDATE conversations SET updated_at = now() - interval '31 days' WHERE id = %s", [old.conversation_id]
    )
    again = await office.ask("And then?", conversation_id=revived.conversation_id)

    question = await office.run("retention set conversations=30 traces=7天")
    assert isinstance(question, Confirm)
    assert "2 conversations and 4 traces" in question.text.en
    await retention.Sweeper(office.db).sweep()
    assert (len(await ids(office, "conversations")), blob.exists()) == (5, True)

    assert (await office.run(question.line)).data == {"conversations": 30, "traces": 7}
    await office.until("SELECT (SELECT count(*) FROM traces) = 2 AND NOT EXISTS (SELECT FROM released_blobs)")
    assert await ids(office, "traces") == {fresh.trace_id, again.trace_id}
    assert await ids(office, "conversations") == {each.conversation_id for each in (revived, middling, fresh)}
    assert (len(await ids(office, "messages")), await ids(office, "chunks"), blob.exists()) == (8, set(), False)
    client = await office.client()
    assert (await client.get(f"/api/v1/conversations/{middling.conversation_id}")).status_code == 200


async def test_work_under_way_is_kept(office):
    working, waiting = await asked(office, 9), await asked(office, 9)
    runs = [(working.conversation_id, "running"), (waiting.conversation_id, "needs_input"), (None, "needs_input")]
    for conversation, status in runs:
        await office.db.execute(
            "INSERT INTO runs (id, user_id, conversation_id, agent, title, status, limits, lease_until, updated_at)"
            " VALUES (gen_random_uuid(), 1, %s, 'default', '', %s, '{}', now(), now() - interval '9 days')",
            [conversation, status],
        )
    await office.run("retention set conversations=8 --yes")
    await retention.Sweeper(office.db).sweep()
    assert await office.db.tuples("SELECT conversation_id, status FROM runs") == runs[:1]
    assert await ids(office, "conversations") == {working.conversation_id}


async def test_a_visitor_goes_once_nothing_of_theirs_is_left(office):
    admin = await office.principal()
    people = {name: await visitors.end_user(office.db, admin, "app/admin/shop", name) for name in ("gone", "back")}
    await asked(office, 9, people["gone"])
    await asked(office, 1, people["back"])
    await office.db.execute("UPDATE users SET created_at = now() - interval '9 days'")
    await visitors.end_user(office.db, admin, "app/admin/shop", "new")
    await office.run("retention set conversations=8 --yes")
    await retention.Sweeper(office.db).sweep()
    assert await office.db.column("SELECT external_id FROM users ORDER BY id") == [None, "back", "new"]


async def test_periods_are_checked_and_can_be_lifted(office):
    for period in ("0", "-1", "1.5", "2 weeks", "99999"):
        with pytest.raises(InvalidInput, match="not a period"):
            await office.run("retention set", values={"conversations": "30", "traces": period})
    assert (await office.run("retention")).data == {"conversations": None, "traces": None}
    await office.run("retention set conversations=３０ traces=5d")
    form = await office.run("retention set")
    assert [each.value for each in form.fields] == ["30", "5"]
    assert (await office.run("retention set traces=off")).data == {"conversations": 30, "traces": None}
    await office.run("user create bo --role editor")
    with pytest.raises(Forbidden):
        await office.run("retention set traces=1", user="bo")
