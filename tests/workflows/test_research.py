"""Deep research: its plan, its limits, its report, and what it does when a part fails."""

import asyncio
import io
import json
import random
import threading
from pathlib import Path

import docx
import pytest

from sparkx.core.errors import Conflict, InvalidInput, NotFound, SparkXError
from sparkx.workflows.research.planning import questions_in
from tests.support.flows import answer, flow_of, node, nodes_of, publish, until
from tests.support.research import (
    COIL,
    DOCUMENTS,
    QUESTION,
    UNKNOWN,
    WARRANTY,
    number_of,
    part_of,
    parts_asked,
    researching,
    section,
)
from tests.support.search_servers import search_server

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples" / "research"


@pytest.fixture
async def product(product, chat_server):
    await product.add("cold", DOCUMENTS)
    chat_server.responder = researching
    return product


@pytest.fixture
async def web(product, site):
    site.put(
        "/recall", b"<title>Recall notice</title><p>The door hinge recall covers 5,100 freezers built in Ostrava.</p>"
    )
    with search_server("searxng") as searxng:
        searxng.results = [{"title": "Recall", "url": f"{site.url}/recall", "content": "A recall."}]
        await product.run(f"web set searxng --url {searxng.url}")
        searxng.queries.clear()
        yield searxng
        searxng.hangs = False


async def researched(product, question=QUESTION, **changes):
    [plan] = (await product.ask(question, agent="research")).steps
    return await product.decide(plan, arguments=changes or None)


async def test_a_report_follows_its_plan_cites_stored_quotes_and_says_what_is_disputed_or_missing(product, chat_server):
    planned = await product.ask(QUESTION, agent="research")
    [plan] = planned.steps
    assert (planned.status, plan.arguments["questions"], parts_asked(chat_server)) == (
        "needs_input",
        [WARRANTY, COIL],
        ["plan"],
    )
    assert "Expected: about 5 model calls" in planned.text
    assert "At most: 6 model calls" in planned.text

    report = await product.decide(plan, arguments={"questions": [WARRANTY, COIL, UNKNOWN]})
    assert (report.status, report.unsupported) == ("answered", ())
    assert "partial" not in report.text
    assert "24 months" in section(report.text, "Where sources disagree")
    assert "36 months" in section(report.text, "Where sources disagree")
    assert section(report.text, "What could not be found").strip() == f"- {UNKNOWN}"
    assert "90 days" in section(report.text, "Summary")
    assert "24 months" not in section(report.text, "Summary"), "it would hide the disagreement"
    assert "17 hours" not in report.text
    assert "1 sentence by the model" in report.text
    assert {each.document for each in report.citations} == set(DOCUMENTS)
    assert all(each.quote in DOCUMENTS[each.document] for each in report.citations)
    assert (await nodes_of(product, report))["research/researcher-2"]["tokens"] == 132


async def test_researchers_work_side_by_side(product, chat_server):
    def both_at_once(system, prompt):
        def wait_for_the_other(call):
            while parts_asked(chat_server).count("research") < 2:
                call.pause(0.02)
            call.stream([researching(system, prompt)], 0, True)

        return wait_for_the_other if part_of(system) == "research" else researching(system, prompt)

    chat_server.responder = both_at_once
    assert "partial" not in (await asyncio.wait_for(researched(product), 60)).text


async def test_a_dropped_plan_costs_nothing_more_and_a_bad_edit_leaves_it_waiting(product, chat_server):
    [plan] = (await product.ask(QUESTION, agent="research")).steps
    for changes, named in (
        ({"questions": []}, "1 to 8 questions"),
        ({"max_tokens": -1}, "max_tokens"),
        ({"budget": 3}, "only these fields"),
        ({"kbs": ["nowhere"]}, "nowhere"),
    ):
        with pytest.raises((InvalidInput, NotFound), match=named):
            await product.decide(plan, arguments=changes)
    assert "dropped" in (await product.decide(plan, "reject")).text
    assert parts_asked(chat_server) == ["plan"]


@pytest.mark.parametrize(("limit", "calls"), [({"max_model_calls": 1}, 1), ({"max_tokens": 300}, 0)])
async def test_a_spent_budget_gives_a_partial_report_and_no_call_beyond_it(product, chat_server, limit, calls):
    report = await researched(product, **limit)
    assert len(chat_server.requests) == 1 + calls
    assert "This report is partial" in report.text
    assert "Stopped at the limit of" in section(report.text, "Limits of this report")
    assert "90 days" in section(report.text, "Findings")


async def test_a_failed_researcher_and_one_out_of_time_leave_a_partial_report(product, chat_server):
    def troubled(system, prompt):
        if part_of(system) != "research":
            return researching(system, prompt)
        if prompt.endswith(COIL):
            return lambda call: call.pause(3600)
        return lambda call: call.send_error_body(400, "No.")

    chat_server.responder = troubled
    text = flow_of("r", {"max_seconds": 10}, r=node("research", "say"), say=answer("{{ r.text }}"))
    await publish(product, "brief", text)
    report = await product.decide((await product.ask(QUESTION, agent="brief")).steps[0])
    limits = section(report.text, "Limits of this report")
    assert f"{WARRANTY} — No model read its sources" in limits
    assert f"{COIL} — Stopped at the limit of 10 seconds" in limits
    assert "36 months" in section(report.text, "Where sources disagree")


async def test_the_review_fills_a_gap_and_a_researcher_computes_and_names_a_disagreement(product, chat_server):
    await product.add(
        "more", {"a.md": "Dealers may repair the door seal.", "b.md": "Only the factory may repair the door seal."}
    )
    seal, cost = "Who may repair the door seal of the condenser?", "What does a service visit cost?"

    def model(system, prompt):
        if part_of(system) == "review":
            return f"{seal}\nThat is all."
        if part_of(system) == "research" and prompt.endswith(seal):
            return f"DISAGREE: [{number_of('Dealers', prompt)}] and [{number_of('factory', prompt)}] differ."
        if part_of(system) == "research":
            return f"A service visit costs 140 euros [{number_of('140', prompt)}].\n```python\nprint(140 * 4)\n```"
        return researching(system, prompt)

    chat_server.responder = model
    report = await researched(product, questions=[cost])
    assert "```text\n560\n```" in section(report.text, "Findings")
    assert "Dealers may repair the door seal." in section(report.text, "Where sources disagree")
    assert "Only the factory may repair" in section(report.text, "Where sources disagree")
    assert parts_asked(chat_server).count("review") == 1


async def test_a_web_page_is_stored_and_cited_and_only_approved_questions_go_out(product, chat_server, web, site):
    recall = "How many freezers does the door hinge recall cover?"

    def model(system, prompt):
        if part_of(system) == "review":
            return COIL
        if part_of(system) == "research" and prompt.endswith(recall):
            return f"The recall covers 5,100 freezers [{number_of('5,100', prompt)}]."
        return researching(system, prompt)

    chat_server.responder = model
    report = await researched(product, questions=[recall])
    assert web.queries == [recall]
    assert "90 days" in report.text
    page = next(each for each in report.citations if each.document == "Recall notice")
    assert "5,100 freezers" in page.quote
    client = await product.client()
    assert f"{site.url}/recall" in (await client.get(f"/api/v1/runs/{report.run_id}/report")).text
    chat_server.responder = None
    chat_server.reply("Every 90 days [1].")
    assert (await product.ask(COIL, conversation_id=report.conversation_id)).status == "answered"

    chat_server.responder = researching
    await researched(product, web=False)
    assert web.queries == [recall]


@pytest.mark.parametrize(("fault", "said"), [({"status": 429}, "HTTP 429"), ({"results": []}, "found nothing")])
async def test_a_rate_limited_or_empty_web_search_gives_a_partial_report(product, web, fault, said):
    vars(web).update(fault)
    report = await researched(product)
    assert "This report is partial" in report.text
    assert said in section(report.text, "Limits of this report")
    assert "90 days" in section(report.text, "Findings")


async def test_stop_closes_the_model_and_the_search_and_asks_neither_again(product, chat_server, web):
    [plan] = (await product.ask(QUESTION, agent="research")).steps
    answering, model_is_asked, one_at_a_time = web.answer, threading.Event(), threading.Lock()

    def hanging_from_the_second(*request):
        with one_at_a_time:
            if web.queries:
                web.hangs = model_is_asked.wait(60)
            return answering(*request)

    web.answer = hanging_from_the_second
    chat_server.responder = lambda *_: model_is_asked.set() or (lambda call: call.pause(3600))
    going = asyncio.create_task(product.decide(plan))
    await until(lambda: web.hangs and len(web.queries) == 2)
    await product.run(f"run stop {await product.db.value('SELECT id FROM runs')}")
    assert (await going).status == "stopped"
    await asyncio.to_thread(chat_server.wait_for_disconnect)
    await until(lambda: web.left == 1)
    assert (parts_asked(chat_server), len(web.queries)) == (["plan", "research"], 2)


async def test_the_report_downloads_in_three_formats_with_its_words_as_text_until_a_source_is_lost(product, tmp_path):
    report = await researched(product, f"<script>alert(1)</script> ![x](http://e.example/p.png) {QUESTION}\x0b")
    client = await product.client()
    files = {
        each: await client.get(f"/api/v1/runs/{report.run_id}/report?format={each}") for each in ("md", "html", "docx")
    }
    assert files["md"].text.startswith(report.text)
    assert "> The condenser coil is cleaned every 90 days." in files["md"].text
    assert "<script>" not in files["html"].text
    assert "<img" not in files["html"].text
    assert "<h3>Where sources disagree</h3>" in files["html"].text
    paragraphs = [(each.style.name, each.text) for each in docx.Document(io.BytesIO(files["docx"].content)).paragraphs]
    assert ("Heading 2", "Sources") in paragraphs
    assert ("Quote", "The condenser coil is cleaned every 90 days.") in paragraphs
    (tmp_path / "r.html").write_text("mine")
    with pytest.raises(Conflict, match="--yes"):
        await product.run(f"run export {report.run_id} {tmp_path / 'r.html'}", door="shell")
    await product.run(f"run export {report.run_id} {tmp_path / 'r.html'} --yes", door="shell")
    assert (tmp_path / "r.html").read_text() == files["html"].text
    with pytest.raises(InvalidInput, match="or give --format"):
        await product.run(f"run export {report.run_id} {tmp_path / 'r.pdf'}", door="shell")

    await product.run("doc delete cold faq.md --yes")
    with pytest.raises(Conflict, match="withheld"):
        await product.run(f"run export {report.run_id}")


async def test_the_command_waits_for_approval_and_works_in_chinese_with_no_model(new_product):
    product = await new_product(embedder="none")
    await product.add("冷库", {"保修.md": "压缩机的保修期为24个月。", "问答.md": "请告诉客户，压缩机的保修期是三年。"})
    waiting = (await product.run("research 压缩机的保修期是多久？", door="api")).data
    assert waiting["status"] == "needs_input"
    assert (await product.run(f"run show {waiting['run_id']}", door="api")).data["status"] == "needs_input"
    edit = json.dumps({"questions": ["食堂几点开门？"]}, ensure_ascii=False)
    empty = (await product.run(f"run approve {waiting['steps'][0]['id']} --arguments '{edit}'", door="api")).data
    assert "食堂几点开门" in section(empty["answer"], "未能找到的内容")

    done = (await product.run("research 压缩机的保修期是多久？ --approve", door="api")).data
    assert done["status"] == "finished"
    assert "三年" in section(done["output"], "来源不一致之处")
    with pytest.raises(SparkXError, match="unpublish"):
        await product.run("flow delete research --yes")
    await product.run("flow unpublish research")
    with pytest.raises(NotFound, match="switched off"):
        await product.run("research 保修期")


def test_a_plan_is_read_from_whatever_surrounds_its_questions():
    chance = random.Random(7)
    for _ in range(200):
        mark = chance.choice(["", "- ", "* ", "1. ", "2) ", "3、", "**", "Question 1: ", "> "])
        noise = chance.sample(["Here are the questions:", "", "Hope that helps!", "The warranty is long."], 2)
        lines = [noise[0], mark + WARRANTY, mark + COIL, mark + COIL, noise[1]]
        assert questions_in(chance.choice(["\n", "\r\n"]).join(lines), QUESTION) == [WARRANTY, COIL]


@pytest.mark.slow
async def test_research_outlasts_a_kill_at_its_plan_and_another_in_mid_research(
    new_product, new_server, database_url, chat_server, tmp_path
):
    """This process has no worker once the documents are in."""
    product = await new_product(embedder="none", worker=False)
    async with product.services.worker.running():
        await product.add("cold", DOCUMENTS)
    own = {"SPARKX_DATABASE_URL": database_url, "SPARKX_EMBEDDER": "none", "SPARKX_HOME": str(tmp_path / "home")}
    server = new_server(**own, **chat_server.environment)
    chat_server.responder = lambda system, prompt: (
        (lambda call: call.pause(3600)) if prompt.endswith(COIL) else researching(system, prompt)
    )
    await asyncio.to_thread(server.start)
    waiting = (await product.run(f"research {QUESTION}", door="api")).data
    server.process.kill()
    server.process.wait()

    await asyncio.to_thread(server.start)
    client = await product.client()
    address = f"/api/v1/runs/{waiting['run_id']}/approvals/{waiting['steps'][0]['id']}"
    assert (await client.post(address, json={"decision": "approve"})).status_code == 202
    await product.until("SELECT status = 'done' FROM flow_steps WHERE key = 'research/researcher-1'")
    await until(lambda: len(chat_server.requests) == 3)
    server.process.kill()
    server.process.wait()

    chat_server.responder = researching
    await asyncio.to_thread(server.start)
    await product.until("SELECT status = 'finished' FROM runs")
    shown = (await product.run(f"run show {waiting['run_id']}")).data
    assert "partial" not in shown["output"]
    assert {each["document"] for each in shown["reply"]["citations"]} == set(DOCUMENTS)
    assert parts_asked(chat_server) == ["plan", "research", "research", "research", "review", "summary"]
    assert [each["messages"][-1]["content"].endswith(WARRANTY) for each in chat_server.requests].count(True) == 1
    assert shown["spent"]["model_calls"] == 6, "the call that was lost still counts"


@pytest.mark.slow
async def test_three_of_the_shipped_questions_are_researched_by_a_real_model(new_product, llama_server):
    product = await new_product(llm_base_url=llama_server.base_url, llm_model=llama_server.model)
    documents = {path.name: path.read_text() for path in (EXAMPLES / "documents").iterdir()}
    await product.add("cold", documents)
    await product.run(
        "eval import shipped --kb cold", files={"questions.csv": (EXAMPLES / "questions.csv").read_text()}
    )
    measured = (await product.run("eval run shipped research --limit 3 --yes")).data
    assert (measured["cases"], measured["errors"], measured["means"]["hit"] > 0) == (3, 0, True)
    assert measured["usage"]["model_calls"] >= 6
