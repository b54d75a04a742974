import asyncio

import pytest

from sparkx.core.errors import Conflict, Forbidden, InvalidInput
from sparkx.core.text import Text
from sparkx.graph import backlog, communities
from sparkx.graph.extract_job import CALLS_AT_ONCE, MOST_MISFITS, ExtractJob
from tests.graph.extractor import extractor, reply_of, sections  # noqa: F401

IDLE = "SELECT NOT EXISTS (SELECT FROM procrastinate_jobs WHERE task_name LIKE 'graph.extract')"


@pytest.fixture
def refreshed(monkeypatch):
    """Summaries are tested elsewhere. Here their calls would blur the counts."""
    bases = []

    async def note(_, base_id):
        bases.append(base_id)

    monkeypatch.setattr(communities, "queue_refresh", note)
    return bases


@pytest.fixture
async def product(new_product, chat_server, extractor, refreshed):  # noqa: F811
    product = await new_product(embedder="none")
    chat_server.api_key = None
    adding = f"model add m --base-url {chat_server.base_url} --model {chat_server.model} --no-check"
    await product.run(adding, door="shell")
    product.model = extractor
    return product


def notes(count):
    return {f"{n}.md": f"Ada runs Atlas, says note {n}." for n in range(count)}


async def settled(product, user="admin"):
    await product.until(IDLE)
    return (await product.run("graph status kb", user=user)).data


async def test_a_build_is_estimated_then_follows_every_change_and_pays_once(product, chat_server, refreshed):
    asked = product.model.passages
    await product.add("kb", {"a.md": sections("Ada runs Atlas.", "张伟负责结算部。")})
    await product.run("model set m input_price=1000 output_price=2000")
    question = await product.run("graph build kb")
    assert "3 calls" in question.text.en
    assert "each of 2 chunks" in question.text.en
    assert "a cost of" in question.text.en
    assert not asked
    assert (await settled(product))["status"] == "off"

    *progress, built = await product.events(question.line)
    assert progress[0].total == 2
    assert [built.data[each] for each in ("status", "entities", "facts")] == ["ready", 4, 2]
    assert (await settled(product))["spent"] == {"calls": 2, "tokens": 264, "cost": pytest.approx(0.288)}
    assert await product.db.value("SELECT count(*) FROM model_calls WHERE user_id IS NOT NULL") == 2
    assert chat_server.requests[-1]["response_format"]["type"] == "json_schema"
    assert refreshed
    stated = "SELECT c.text FROM graph_facts f JOIN chunks c ON c.id = f.chunk_id ORDER BY c.position"
    first, second = await product.db.column(stated)
    assert "Ada runs Atlas." in first
    assert "张伟负责结算部。" in second

    await product.add("kb", {"a.md": sections("Ada runs Atlas.", "Bo runs Borealis."), "b.md": "Bo runs Atlas."})
    assert ((await settled(product))["facts"], len(asked)) == (3, 4)
    await product.run("doc rollback kb a.md --to 1")
    assert ((await settled(product))["entities"], len(asked)) == (5, 4)
    await product.run("chunk edit kb b.md 1", values={"text": "Ada runs Borealis."})
    assert ((await settled(product))["entities"], len(asked)) == (5, 5)

    await product.run("graph stop kb")
    await product.add("kb", {"a.md": sections("Ada runs Atlas.", "Something new.")})
    now = await settled(product)
    assert (now["status"], now["done"], now["chunks"], len(asked)) == ("stopped", 2, 3, 5)

    await product.run("doc delete kb a.md --yes")
    assert await product.db.value("SELECT count(DISTINCT document_id) FROM graph_replies") == 1
    await product.run((await product.run("graph delete kb")).line)
    for table in ("builds", "replies", "extracted", "mentions", "entities"):
        assert not await product.db.value(f"SELECT count(*) FROM graph_{table}")


async def test_the_cap_bounds_the_build_and_later_documents(product):
    await product.add("kb", notes(7))
    with pytest.raises(Conflict, match="needs the model's prices"):
        await product.run("graph build kb --max-cost 1")
    with pytest.raises(InvalidInput, match="above 0"):
        await product.run("graph build kb --max-cost nan")
    capped = (await product.run("graph build kb --max-calls 3 --yes")).data
    assert (capped["status"], capped["done"], len(product.model.passages)) == ("capped", 3, 3)
    with pytest.raises(Conflict, match="cap is reached"):
        await product.run("graph resume kb")

    by_tokens = (await product.run("graph resume kb --max-tokens 500")).data
    assert by_tokens["status"] == "capped"
    assert 0 < by_tokens["spent"]["tokens"] <= 500
    await product.run("model set m input_price=1000")
    by_cost = (await product.run("graph resume kb --max-cost 0.3")).data
    assert by_cost["status"] == "capped"
    assert 0 < by_cost["spent"]["cost"] <= 0.3

    assert (await product.run(f"graph resume kb --max-calls {7 - by_cost['done']}")).data["status"] == "ready"
    await product.add("kb", {"late.md": "Bo runs Borealis."})
    assert ((await settled(product))["status"], len(product.model.passages)) == ("capped", 7)


async def test_stop_keeps_the_calls_under_way_and_twins_repeat_none(product):
    await product.add("kb", notes(6))
    product.model.may_answer.clear()
    await product.run("graph build kb --yes", door="api")
    await product.until(f"SELECT calls = {CALLS_AT_ONCE} FROM graph_builds")
    twin, base_id = (
        ExtractJob(product.db, product.services.models),
        await product.db.value("SELECT kb_id FROM graph_builds"),
    )
    await asyncio.wait_for(twin.run(base_id), 30)
    await product.run("graph stop kb")
    product.model.may_answer.set()
    assert (await settled(product))["done"] == CALLS_AT_ONCE
    assert (await product.run("graph resume kb")).data["status"] == "ready"
    assert len(set(product.model.passages)) == len(product.model.passages) == 6


async def test_rounds_do_not_keep_searching_a_halted_backlog(product, monkeypatch):
    await product.add("kb", notes(3))
    await product.run("graph build kb --max-calls 1 --yes")
    assert (await settled(product))["status"] == "capped"
    searchers, waiting = [], backlog.waiting

    async def noted(*arguments, **options):
        searchers.append(asyncio.current_task())
        return await waiting(*arguments, **options)

    monkeypatch.setattr(backlog, "waiting", noted)
    rounds = ExtractJob(product.db, product.services.models)
    for _ in range(3):
        await rounds.queue_due()
    assert searchers.count(asyncio.current_task()) == 1

    await product.db.execute("UPDATE graph_builds SET state = 'on', most_calls = NULL")
    await rounds.queue_due()
    assert (await settled(product))["status"] == "ready"


async def test_bad_replies_fail_alone_and_a_rate_limit_only_pauses(product):
    special = product.model.special
    special["note 0"] = "Sorry, no JSON today."
    special["note 1"] = lambda call: call.send_error_body(400, "Input data may contain inappropriate content.")
    special["note 2"] = reply_of([("Ada", "person"), ("Zeus", "system")], [("Ada", "runs", "Zeus")])
    await product.add("kb", notes(4))
    built = await product.run("graph build kb --yes")
    assert [built.data[each] for each in ("status", "failed", "entities", "facts")] == ["ready", 2, 2, 1]
    special.clear()
    question = await product.run(built.buttons[-1].line)
    assert "each of 2 chunks" in question.text.en
    assert (await product.run(question.line)).data["failed"] == 0

    spent = (await settled(product))["spent"]
    special["Bo"] = lambda call: call.send_error_body(429, "Rate limit reached.")
    await product.add("kb", {"late.md": "Bo runs Borealis."})
    paused = await settled(product)
    assert (paused["status"], paused["spent"]) == ("paused", spent)
    assert "too many requests" in paused["problem"]
    special.clear()
    await product.db.execute("UPDATE graph_builds SET due_at = now()")
    await ExtractJob(product.db, product.services.models).queue_due()
    assert [(await settled(product))[each] for each in ("status", "failed", "entities")] == ["ready", 0, 4]


async def test_a_model_that_never_fits_is_stopped(product):
    product.model.special["note"] = "No."
    await product.add("kb", {"a.md": sections(*notes(20).values())})
    stopped = (await product.run("graph build kb --yes")).data
    assert stopped["status"] == "stopped"
    assert "of no use" in stopped["problem"]
    assert (await settled(product))["spent"]["calls"] < MOST_MISFITS + CALLS_AT_ONCE


async def test_roles_quotas_types_and_what_a_reader_is_told(product):
    await product.add("kb", {"a.md": "Ada runs Atlas.", "secret.md": "Bo runs Borealis."})
    for line in ("user create eve", "kb share kb --user eve --role editor", "doc restrict kb secret.md --user admin"):
        await product.run(line)
    for verb in ("build", "resume", "set", "delete"):
        with pytest.raises(Forbidden):
            await product.run(f"graph {verb} kb", user="eve")
    assert (await product.run("graph set kb types=人员,Drugs")).data["types"] == ["person", "drugs"]
    await product.run("user set admin daily_calls=2")
    assert (await product.run("graph build kb --yes")).data["entities"] == 2
    await product.add("kb", {"late.md": "张伟负责结算部。"})
    assert "daily quota" in (await settled(product))["problem"]
    seen = await product.run("graph", user="eve")
    counts = {"chunks": 2, "done": 1, "failed": 0, "entities": 1, "facts": 0}
    assert seen.data["graphs"] == [{"kb": "kb", "status": "paused", **counts}]
    assert "spent" not in await settled(product, "eve")


async def test_a_document_that_goes_in_mid_batch_is_not_sent_to_the_model(product):
    await product.add("kb", notes(CALLS_AT_ONCE + 3))
    product.model.may_answer.clear()
    await product.run("graph build kb --yes", door="api")
    await product.until(f"SELECT calls = {CALLS_AT_ONCE} FROM graph_builds")
    *_, deleted, disabled, _ = await product.db.column(
        "SELECT name FROM documents d JOIN keyword_entries ON document_id = d.id ORDER BY chunk_id"
    )
    await product.run(f"doc delete kb {deleted} --yes")
    await product.run(f"doc disable kb {disabled}")
    product.model.may_answer.set()
    assert ((await settled(product))["status"], len(product.model.passages)) == ("ready", CALLS_AT_ONCE + 1)


async def test_a_model_that_is_resting_stays_the_chosen_one(product, chat_server):
    await product.run(f"model add dear --base-url {chat_server.base_url} --model other --no-check", door="shell")
    await product.add("kb", notes(1))
    chosen = (await product.services.models.chats.get("m")).llm.candidates[0]
    with chosen.breaker.admit() as permit:
        permit.failed(Text("No key.", "没有密钥。"), needs_admin=True)
    assert (await product.run("graph build kb --model m --yes")).data["model"] == "m"
