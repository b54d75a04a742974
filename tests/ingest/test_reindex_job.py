import asyncio

import pytest

from sparkx.commands.events import Form, Progress
from sparkx.core.errors import Forbidden, NotFound
from sparkx.ingest.embed_job import EmbedJob
from sparkx.ingest.reindex_job import ReindexJob

pytestmark = pytest.mark.slow

FILES = {"a.md": "Staff get ten days of holiday.", "b.md": "Each laptop is replaced after three years."}
SETTLED = "SELECT NOT EXISTS (SELECT FROM procrastinate_jobs)"


@pytest.fixture
async def product(new_product):
    return await new_product(embedder="none")


async def two_servers(product, new_vector_server, files=FILES):
    """The base is indexed by the first. The second is added afterwards, ahead of it."""
    old = await (await new_vector_server("old")).add_to(product.services.models, "old", priority=2)
    await product.add("kb", files)
    return old, await (await new_vector_server("new", 512)).add_to(product.services.models, "new")


async def stored(product):
    rows = await product.db.rows(
        "SELECT model, count(*) FROM vector_spaces JOIN"
        " (SELECT space_id FROM vectors UNION ALL SELECT space_id FROM staged_vectors) v ON id = space_id GROUP BY 1"
    )
    return {row["model"]: row["count"] for row in rows}


async def test_b12_adding_a_model_changes_no_base_and_bases_of_both_are_searched_together(product, new_vector_server):
    await two_servers(product, new_vector_server)
    await product.add("kb", {"c.md": "Visitors sign in at the desk."})
    await product.add("fleet", {"d.md": "Book a car a day ahead."})
    assert await stored(product) == {"old": 3, "new": 1}
    assert [(await product.run(f"kb show {kb}")).data["embedder"] for kb in ("kb", "fleet")] == ["old", "new"]
    assert (await product.search("vacation"))[0] == "a.md"
    assert "d.md" in await product.search("automobile")


async def test_b12_the_old_index_answers_until_the_switch_and_changes_meanwhile_are_kept(product, new_vector_server):
    old, new = await two_servers(product, new_vector_server)
    new.gate.clear()
    assert (await product.run("kb reindex kb --model new", door="api")).data["status"] == "queued"
    await asyncio.wait_for(new.waiting.wait(), 20)
    await product.add("kb", {"c.md": "Book a car a day ahead."})
    await product.run("chunk edit kb b.md 1", values={"text": "Each laptop lasts five years."})
    assert (await product.search("vacation"))[0] == "a.md"
    assert "vacation" in old.embedded

    new.gate.set()
    while not await product.db.value(SETTLED):
        assert (await product.search("vacation"))[0] == "a.md"
    old.stop()
    assert await stored(product) == {"new": 3}
    assert any("five years" in text for text in new.embedded)
    assert [(await product.search(word))[0] for word in ("notebook", "automobile")] == ["b.md", "c.md"]


async def test_b12_a_document_that_is_being_embedded_at_the_switch_ends_in_the_new_index(product, new_vector_server):
    old, _ = await two_servers(product, new_vector_server)
    old.gate.clear()
    await product.run("doc add kb", files={"c.md": "# One\n\nBook a car.\n\n# Two\n\nPark it. " * 30}, door="api")
    await asyncio.wait_for(old.waiting.wait(), 20)
    assert (await product.run("kb reindex kb --wait", door="api")).data["status"] == "done"
    old.gate.set()
    await product.until(SETTLED)
    assert await stored(product) == {"new": await product.db.value("SELECT count(*) FROM chunks")}
    assert await product.db.value("SELECT bool_and(status = 'ready') FROM versions")


async def test_a_reindex_survives_a_restart_and_embeds_nothing_twice(new_product, new_vector_server):
    first = await new_product(worker=False, embedder="none")
    long = "\n\n".join(f"# Rule {n}\n\n" + f"Shelf {n} is kept tidy. " * 25 for n in range(100))
    async with first.services.worker.running():
        _, new = await two_servers(first, new_vector_server, {"long.md": long})
    await first.run("kb reindex kb", door="api")
    await ReindexJob(first.db, first.services.models).run(await first.db.value("SELECT id FROM knowledge_bases"), 0)
    total = await first.db.value("SELECT count(*) FROM chunks")
    assert await stored(first) == {"old": total, "new": 64}
    await first.db.execute("DELETE FROM procrastinate_jobs")

    second = await new_product(embedder="none")
    await second.until(f"{SETTLED} AND next_space_id IS NULL FROM knowledge_bases")
    assert await stored(second) == {"new": total}
    assert len(new.embedded) == total


async def test_a_reindex_pauses_while_its_model_is_down_and_can_be_called_off(product, new_vector_server):
    _, new = await two_servers(product, new_vector_server)
    new.fault = (401, {})
    paused = await product.run("kb reindex kb --model new")
    assert (paused.data["status"], paused.tone) == ("paused", "error")
    assert "refused the API key" in paused.text.en
    assert (await product.search("vacation"))[0] == "a.md"
    assert "already uses old" in (await product.run("kb reindex kb --model old")).text.en
    assert await product.db.value("SELECT next_space_id IS NULL FROM knowledge_bases")


async def test_the_chat_gets_a_form_and_progress_and_only_an_owner_may(product, new_vector_server):
    await two_servers(product, new_vector_server)
    line = next(each.line for each in (await product.run("kb show kb")).buttons if each.label.en == "Reindex")
    form = await product.run(line)
    assert isinstance(form, Form)
    assert [choice.value for choice in form.fields[1].choices] == ["new", "old"]
    events = await product.events(form.line, values={field.name: field.value for field in form.fields})
    assert isinstance(events[0], Progress)
    assert events[-1].data == {"kb": "kb", "embedder": "new", "dimensions": 512, "status": "done"}
    with pytest.raises(NotFound, match="no embedding model named nope"):
        await product.run("kb reindex kb --model nope")
    await product.run("user create ann")
    await product.run("kb share kb --user ann --role editor")
    with pytest.raises(Forbidden):
        await product.run("kb reindex kb --model old", user="ann")


async def test_the_shell_does_the_work_itself_and_can_move_to_the_built_in_model(new_product, new_vector_server):
    product = await new_product(worker=False)
    await (await new_vector_server()).add_to(product.services.models, "main")
    await product.run("kb create kb")
    await product.run("doc add kb --wait", files=FILES, door="shell")
    await product.db.execute("DELETE FROM procrastinate_workers")
    result = await product.run("kb reindex kb --model builtin --wait", door="shell")
    assert await stored(product) == {result.data["embedder"]: 2}
    assert (await product.search("年假有几天"))[0] == "a.md"


async def test_with_the_embedder_down_a_document_is_ready_by_keywords_and_its_vectors_follow(
    product, new_vector_server
):
    server = await new_vector_server()
    await server.add_to(product.services.models, "main", timeout_seconds=0.3, open_seconds=0.1, failures_to_open=1)
    server.fault = "hang"
    added = await product.add("kb", FILES)
    assert [(each["status"], len(each["warnings"])) for each in added.data["documents"]] == [("ready", 1)] * 2
    reply = await product.ask("How many days of holiday?")
    assert "ten days" in reply.text
    assert "keywords_only" in [notice.code for notice in reply.notices]

    server.fault = None
    await product.services.models.health.forget("main")
    await product.until(SETTLED)
    await EmbedJob(product.db, product.services.models).queue_missing()
    await product.until("SELECT bool_and(embedded_count = chunk_count AND warnings = '[]') FROM versions")
    assert (await product.search("vacation"))[0] == "a.md"
