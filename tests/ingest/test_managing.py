import asyncio
import os
import signal

import psutil
import pytest

from sparkx.access.scope import load_scope
from sparkx.agents.history import stored_answers
from sparkx.commands.events import Confirm, Form
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sparkx.knowledge.sources import open_source
from tests.support.documents import make_pdf

pytestmark = pytest.mark.slow

PARKING = "# Parking\n\n" + " ".join(f"Bay {number} is kept for visitors from branch {number}." for number in range(8))
MANY = "\n\n".join(f"# Topic {number}\n\n" + f"Subject {number} has its own long rule. " * 12 for number in range(70))


def handbook(days):
    return {"handbook.md": f"{PARKING}\n\n# Leave\n\n" + f"Staff get {days} days of leave. " * 10}


async def log(product, name="handbook.md"):
    return {step["step"]: step for step in (await product.run(f"doc show kb {name}")).data["steps"]}


async def passages(product, query):
    return " ".join(hit["text"] for hit in (await product.run(f"search {query} --top-k 20")).data["results"])


class HeldEmbedder:
    """The real embedder, whose passages wait until `release` is set."""

    def __init__(self, embedder, monkeypatch):
        self.release, self.reached, embed = asyncio.Event(), asyncio.Event(), embedder.embed_passages

        async def held(texts):
            self.reached.set()
            await self.release.wait()
            return await embed(texts)

        monkeypatch.setattr(embedder, "embed_passages", held)


async def test_every_step_has_a_row_and_metadata_is_kept(product):
    await product.run("kb create kb")
    await product.run("doc add kb --meta team=hr", files={"a.md": "# 办法\n\n自2024年3月1日起施行。"})
    await product.run("doc set kb a.md owner=“Li Lei” team=")
    shown = (await product.run("doc show kb a.md")).data
    assert shown["metadata"] == {"language": "zh", "date": "2024-03-01", "owner": "Li Lei"}
    assert [(step["step"], step["status"]) for step in shown["steps"]] == [
        *((name, "done") for name in ("fetch", "parse", "chunk", "enrich")),
        ("enhance", "skipped"),
        ("index", "done"),
    ]
    assert shown["steps"][-1]["counts"] == {"embedded": 1, "reused": 0}
    assert shown["steps"][-1]["milliseconds"] > 0


async def test_a_failure_is_logged_on_its_step_and_can_be_retried(product):
    await product.add("kb", {"a.pdf": b"%PDF-1.7 nothing"})
    steps = await log(product, "a.pdf")
    assert (steps["parse"]["status"], steps["index"]["status"]) == ("failed", "skipped")
    assert "damaged" in steps["parse"]["warnings"][0]
    assert (await product.run("doc list kb --only failed")).data["total"] == 1
    assert (await product.run("doc retry kb")).data["documents"][0]["version"] == 2


async def test_a_new_document_is_found_by_keywords_before_its_vectors_and_can_be_cancelled(
    product, embedder, monkeypatch
):
    held = HeldEmbedder(embedder, monkeypatch)
    await product.run("kb create kb")
    await product.run("doc add kb", files=handbook(10), door="api")
    await held.reached.wait()
    assert "10 days" in await passages(product, "leave")
    await product.run("doc cancel kb handbook.md")
    held.release.set()
    await product.until("SELECT count(*) = 0 FROM procrastinate_jobs")
    assert await passages(product, "leave") == ""
    assert (await log(product))["index"]["status"] == "cancelled"
    assert (await product.run("doc retry kb handbook.md")).data["documents"][0]["status"] == "ready"


async def test_a_new_version_embeds_only_changes_while_the_old_one_answers(product, embedder, monkeypatch):
    await product.add("kb", handbook(10))
    old = await product.ask("How many days of leave?")
    held = HeldEmbedder(embedder, monkeypatch)
    await product.run("doc add kb", files=handbook(12), door="api")
    await held.reached.wait()
    assert "12 days" not in await passages(product, "leave")
    assert "10 days" in await passages(product, "leave")
    held.release.set()
    await product.until("SELECT count(*) = 0 FROM procrastinate_jobs")
    assert "10 days" not in await passages(product, "leave")
    assert (await log(product))["index"]["counts"] == {"embedded": 1, "reused": 1}

    scope = await load_scope(product.db, await product.principal())
    quoted = await open_source(product.db, scope, old.citations[0].chunk_id)
    assert ("10 days" in quoted.passage, quoted.is_current) == (True, False)
    assert "10 days" in product.services.blobs.path(quoted.blob).read_text()


async def test_a_rollback_is_complete_at_once(product):
    await product.add("kb", handbook(10))
    await product.add("kb", handbook(12))
    listed = await product.run("doc versions kb handbook.md")
    assert set(listed.data["versions"][0]) == {"version", "status", "live", "size", "added_at"}
    await product.run(listed.tables[0].rows[1].buttons[0].line)
    found = await passages(product, "休假")
    assert ("10 days" in found, "12 days" in found) == (True, False)
    assert [each["live"] for each in (await product.run("doc versions kb handbook.md")).data["versions"]] == [
        False,
        True,
    ]
    with pytest.raises(Conflict, match="no indexed version 7"):
        await product.run("doc rollback kb handbook.md --to 7")


@pytest.mark.parametrize(
    ("choice", "names"), [("replace", ["handbook.md"]), ("keep-both", ["handbook (2).md", "handbook.md"])]
)
async def test_the_chat_asks_about_another_file_under_a_known_name(product, choice, names):
    await product.add("kb", handbook(10))
    assert not isinstance(await product.run("doc add kb", files=handbook(10)), Form)
    question = await product.run("doc add kb", files=handbook(12))
    assert "12 days" not in await passages(product, "leave")
    for _ in range(2):
        await product.run(question.line, values={"existing": choice}, files=handbook(12))
    assert [each["document"] for each in (await product.run("doc list kb")).data["documents"]] == names
    assert "12 days" in await passages(product, "leave")


async def test_a_disabled_document_is_in_neither_index_until_enabled(product):
    await product.add("kb", handbook(10))
    await product.run("doc disable kb handbook.md")
    await product.add("kb", handbook(12))
    assert await passages(product, "leave") == ""
    assert (await product.run("doc list kb")).data["documents"][0]["status"] == "disabled"
    await product.run("doc enable kb handbook.md")
    assert "12 days" in await passages(product, "休假")


async def test_an_edited_or_disabled_chunk_does_not_come_back_through_its_parent(product):
    await product.run("kb create kb")
    await product.run("kb set kb chunk_size=16 chunk_overlap=0")
    text = "The gate code is 4711 on weekdays only.\n\n"
    text += "The canteen opens at seven every day.\n\nDogs must stay in the yard outside."
    await product.add("kb", {"a.txt": text})
    assert (await product.run("chunk list kb a.txt")).data["total"] == 3
    form = await product.run("chunk edit kb a.txt 2")
    assert form.fields[0].value == "The canteen opens at seven every day."
    await product.run(form.line, values={"text": "The restaurant opens at nine."})
    await product.run("chunk disable kb a.txt 1")
    assert (
        await passages(product, "dogs gate canteen")
        == "The restaurant opens at nine.\n\nDogs must stay in the yard outside."
    )
    assert "4711" not in (await product.ask("What is the gate code?")).text
    await product.until("SELECT count(*) = 2 FROM vectors")
    await product.run("chunk enable kb a.txt 1")
    assert "4711" in (await product.ask("What is the gate code?")).text
    with pytest.raises(InvalidInput, match="longer than the embedding model reads"):
        await product.run("chunk edit kb a.txt 2", values={"text": "word " * 900})
    with pytest.raises(NotFound, match="no chunk 4"):
        await product.run("chunk disable kb a.txt 4")


async def test_no_chunk_is_longer_than_the_embedder_reads_whatever_the_setting(product, embedder):
    await product.run("kb create kb")
    await product.run("kb set kb chunk_size=2000 parent_size=4000")
    await product.add("kb", {"a.txt": "每位员工都应当遵守本办法的规定。" * 200})
    sizes = [embedder.count_tokens(each["text"]) for each in (await product.run("chunk list kb a.txt")).data["chunks"]]
    assert 256 < max(sizes) <= embedder.max_tokens


async def test_settings_are_checked_and_the_form_shows_them(product):
    await product.run("kb create kb")
    for line, message in [
        ("chunk_size=5", "chunk size"),
        ("colour=red", "no option"),
        ("pdf_parser=mineru", "MINERU_URL"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            await product.run(f"kb set kb {line}")
    await product.run("kb set kb ocr=off chunk_overlap=0")
    form = await product.run("kb set kb")
    values = {field.name: field.value for field in form.fields}
    assert (values["ocr"], values["chunk_overlap"], values["summary"]) == ("off", "0", "off")
    assert (await product.run(form.line, values=values | {"ocr": "on"})).data["settings"]["ocr"] is True


async def test_a_pair_is_deleted_by_its_question_or_its_button_and_no_other_document_is(new_product):
    product = await new_product(embedder="none")
    await product.add("kb", handbook(10))
    long = "Who " + "really " * 40 + "pays?"
    for question in (long, 'Where is "B2"?', "When?"):
        await product.run("qa add kb", values={"question": question, "answer": "Ask Mira."})
    for other in ("handbook.md", "Why?"):
        with pytest.raises(NotFound, match="/qa list"):
            await product.run(f"qa delete kb {other} --yes")
    await product.run((await product.run(f"qa delete kb {long}")).line)
    row = next(each for each in (await product.run("qa list")).tables[0].rows if "B2" in each.cells[0])
    await product.run((await product.run(row.buttons[-1].line)).line)
    left = (await product.run("doc list kb")).data["documents"]
    assert {each["document"] for each in left} == {"Q: When?", "handbook.md"}
    await product.run("user create ann")
    await product.run("kb share kb --user ann")
    [row] = (await product.run("qa list", user="ann")).tables[0].rows
    assert [each.label.en for each in row.buttons] == ["Open"]


async def test_a_pair_answers_its_question_and_the_same_question_replaces_it(product):
    await product.add("kb", handbook(10))
    for answer in ("Extension 8100.", "Extension 8200."):
        await product.run("qa add kb", values={"question": "Whom do I call when the printer jams?", "answer": answer})
    assert (await product.run("qa list kb")).data["total"] == 1
    reply = await product.ask("打印机卡纸了找谁？")
    assert (reply.citations[0].document, reply.citations[0].quote) == (
        "Q: Whom do I call when the printer jams?",
        "Extension 8200.",
    )


async def test_enhancing_shows_its_calls_first_and_what_it_writes_is_searched_but_never_shown(
    product_with_model, chat_server
):
    product = product_with_model
    await product.add("kb", handbook(10))
    question = await product.run("kb set kb summary=on questions=on")
    assert isinstance(question, Confirm)
    assert "3 calls" in question.text.en
    assert chat_server.requests == []
    for reply in ("About parking and leave.", "1. Where does a zeppelin moor?", "How long is a sabbatical?"):
        chat_server.reply(reply)
    await product.run(question.line)
    await product.until("SELECT count(*) = 5 FROM vectors")
    best = (await product.run("search zeppelin")).data["results"][0]
    assert best["text"].startswith("Bay 0")
    assert "zeppelin" not in await passages(product, "zeppelin")
    assert (await product.run("doc show kb handbook.md")).data["summary"] == "About parking and leave."

    chat_server.reply("A new summary.")
    chat_server.fail(400)
    await product.add("kb", handbook(12))
    await product.until("SELECT count(*) = 0 FROM procrastinate_jobs")
    assert ((await log(product))["enhance"]["status"], (await log(product))["enhance"]["counts"]) == (
        "failed",
        {"calls": 1},
    )
    chat_server.reply("How long is a furlough?")
    await product.run((await product.run("doc enhance kb")).line)
    await product.until("SELECT count(*) = 0 FROM procrastinate_jobs")
    assert "12 days" in (await product.run("search furlough")).data["results"][0]["text"]


async def test_a_long_document_is_embedded_in_slices_to_the_end(product):
    await product.add("kb", {"many.md": MANY})
    assert (
        await product.db.value("SELECT count(*) FROM vectors")
        == await product.db.value("SELECT count(*) FROM chunks")
        == 70
    )


async def test_b25_a_deleted_document_is_gone_from_search_answers_and_old_citations(product):
    await product.add("kb", handbook(10))
    old = await product.ask("How many days of leave?")
    await product.run("doc delete kb handbook.md --yes")
    assert await passages(product, "leave") == ""
    assert (await product.ask("How many days of leave?", conversation_id=old.conversation_id)).status == "no_evidence"
    admin = await product.principal()
    assert (await stored_answers(product.db, admin, old.conversation_id))[old.message_id].answer.citations == ()
    with pytest.raises(NotFound):
        await open_source(product.db, await load_scope(product.db, admin), old.citations[0].chunk_id)


async def test_b24_a_reader_opens_what_they_can_search_and_changes_nothing(product):
    await product.add("kb", {"a.pdf": make_pdf(["Staff get 10 days of leave."])})
    for line in ("user create ann", "group create staff", "group add staff ann", "kb share kb --group staff"):
        await product.run(line)
    cited = (await product.ask("How much leave?", "ann")).citations[0]
    assert (
        await open_source(product.db, await load_scope(product.db, await product.principal("ann")), cited.chunk_id)
    ).page == 1
    changes = [
        "doc retry kb",
        "doc cancel kb",
        "doc disable kb a.pdf",
        "doc rollback kb a.pdf --to 1",
        "doc enhance kb",
    ]
    changes += ["doc set kb a.pdf a=b", "chunk disable kb a.pdf 1", "chunk edit kb a.pdf 1", "kb set kb ocr=off"]
    for line in [*changes, "qa add kb --question a --answer b", "qa delete kb a --yes"]:
        with pytest.raises(Forbidden):
            await product.run(line, user="ann")


@pytest.mark.parametrize(("sent", "cause"), [(signal.SIGSEGV, "crashed (SIGSEGV)"), (signal.SIGSTOP, "hung")])
async def test_a_parser_that_crashes_or_hangs_fails_that_document_alone(new_product, sent, cause):
    product = await new_product(parse_seconds=5, embedder="none")
    await product.run("kb create kb")
    await product.run("doc add kb", files={"first.md": MANY * 20, "second.md": "Owls hunt at night."}, door="api")
    while not (parsers := [p for p in psutil.Process().children() if "sparkx.ingest.child" in p.cmdline()]):
        await asyncio.sleep(0.01)
    os.kill(parsers[0].pid, sent)
    await product.until("SELECT count(*) = 0 FROM procrastinate_jobs")
    second, first = (await product.run("doc list kb")).data["documents"]
    assert cause in first["error"]
    assert second["status"] == "ready"
