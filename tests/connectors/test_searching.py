"""What holds for every connector, shown with Dify."""

from uuid import uuid4

import pytest

from sparkx.access.scope import load_scope
from sparkx.chat.guest_views import guest_answer_view
from sparkx.chat.views import Draft
from sparkx.connectors import kept, store
from sparkx.conversations import answers
from sparkx.core.errors import Conflict, InvalidInput, NotFound
from sparkx.knowledge import sources
from tests.support.connector_servers import Dify, connect, id_of, serving

pytestmark = pytest.mark.slow

LEAVE = "How many days of annual leave do staff get?"
PARKING = "Staff may park in the north garage on working days. A parking permit costs 40 euros a month."


async def add_local(product):
    async with product.services.worker.running():
        await product.add("office", {"parking.md": PARKING})


async def opened(product, chunk_id, user="admin"):
    return await sources.open_source(product.db, await load_scope(product.db, await product.principal(user)), chunk_id)


def left_out(answer):
    return [notice.text.en for notice in answer.notices if notice.code == "connector_left_out"]


async def test_as_the_only_base_it_answers_cites_and_refuses(connected, dify):
    answer = await connected.ask(LEAVE)
    assert "18 days" in answer.text
    (citation,) = answer.citations
    assert (citation.kb, citation.document) == ("wiki", "leave.pdf")
    source = await opened(connected, citation.chunk_id)
    assert source.origin == f"{dify.url}/datasets/{dify.dataset}/documents/{id_of('leave.pdf')}"
    assert (source.is_current, source.has_original) == (True, False)
    scope = await load_scope(connected.db, await connected.principal())
    stored = await answers.get(connected.db, scope, answer.conversation_id, answer.message_id)
    assert stored.answer.citations == answer.citations
    assert "450" in (await connected.ask("住宿费最多能报销多少？")).text

    unrelated = "Who won the football cup in the year of the flood?"
    assert await connected.search(unrelated)
    assert (await connected.ask(unrelated)).status == "no_evidence"


async def test_a_models_sentences_are_checked_against_its_passages(product_with_model, chat_server, dify):
    await connect(product_with_model, "wiki", dify)
    chat_server.reply("Staff get 18 days of annual leave [1]. Staff also get 45 days of sabbatical [1].")
    answer = await product_with_model.ask(LEAVE)
    assert [each.document for each in answer.citations] == ["leave.pdf"]
    assert len(answer.unsupported) == 1


async def test_hits_are_ranked_by_what_they_say_whichever_side_has_them(connected, dify):
    await add_local(connected)
    for mode in ("hybrid", "keyword", "vector"):
        assert (await connected.search(LEAVE, mode=mode))[0] == "leave.pdf"
        found = await connected.search("What does the parking permit for staff cost?", mode=mode)
        assert found[0] == "parking.md"
        assert "leave.pdf" in found
    assert await connected.search('staff days "annual leave"') == ["leave.pdf"]


async def test_a_kept_passage_is_found_only_when_the_service_returns_it(connected, dify):
    first = await connected.ask(LEAVE)
    counted = "SELECT count(*) FROM chunks"
    before = await connected.db.value(counted)
    await connected.ask(LEAVE)
    assert await connected.db.value(counted) == before

    dify.segments[0] = ("leave.pdf", "Full-time staff get 22 days of annual leave each year.")
    answer = await connected.ask(LEAVE)
    assert "22 days" in answer.text
    assert "18 days" not in answer.text
    assert "18 days" in (await opened(connected, first.citations[0].chunk_id)).passage

    dify.segments.clear()
    assert await connected.search(LEAVE) == []
    assert (await connected.run("doc list")).data["total"] == 0
    assert "searched live" in (await connected.ask("What documents are here?")).text
    assert (await connected.ask("Summarise leave.pdf")).status != "answered"


async def test_the_sweep_leaves_what_is_cited_or_recent(connected):
    answer = await connected.ask(LEAVE)
    names = "SELECT remote_name FROM versions ORDER BY 1"
    await kept.sweep(connected.db)
    assert len(await connected.db.column(names)) > 1
    await connected.db.execute("UPDATE versions SET kept_until = now() - interval '1 minute'")
    await kept.sweep(connected.db)
    assert await connected.db.column(names) == ["leave.pdf"]
    await connected.run("kb delete wiki --yes")
    with pytest.raises(NotFound):
        await opened(connected, answer.citations[0].chunk_id)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((500, {"message": "Qdrant is down"}), "Qdrant is down"),
        ((200, "<html>Sign in</html>"), "not the API of Dify"),
        ((200, {"records": [{"segment": None}]}), "not the API of Dify"),
        (
            (200, {"records": [{"segment": {"content": "x", "document_id": "d", "document": {"name": 7}}}]}),
            "not the API",
        ),
        ((302, "", {"Location": "/v1/elsewhere"}), "HTTP 302"),
    ],
)
async def test_a_failure_is_named_and_its_cause_is_on_the_card(connected, dify, fault, cause):
    dify.faults.append(fault)
    answer = await connected.ask(LEAVE)
    assert left_out(answer) == ["The knowledge base “wiki” could not be searched, so it was left out."]
    assert len(dify.requests) == 1
    assert cause in (await connected.run("kb show wiki")).data["connector"]["problem"]
    assert not left_out(await connected.ask(LEAVE))
    assert (await connected.run("kb connectors")).data["connectors"][0]["problem"] is None


async def test_a_slow_one_costs_only_its_own_hits(connected, dify, notion):
    await add_local(connected)
    notion.pages = {"Parking garage": "The garage closes at ten in the evening."}
    await connect(connected, "notes", notion)
    await connected.run("kb reconnect wiki --timeout 1")
    dify.requests.clear()
    dify.gate.clear()
    found = await connected.run("search parking garage")
    assert {hit["kb"] for hit in found.data["results"]} == {"office", "notes"}
    assert "“wiki” took too long, so it was left out" in found.text.en
    assert found.data["failed_channels"] == {"connector": "timeout"}
    traced = await connected.run("trace")
    (span,) = [each for each in traced.data["spans"] if each["name"] == "connector"]
    assert [hit["document"] for hit in span["details"]["hits"]] == ["Parking garage"]

    # Late twice, it holds up no more answers until it has rested or passed a test.
    for _ in range(2):
        answer = await connected.ask("What does a parking permit cost?")
        assert ("40 euros" in answer.text, len(left_out(answer))) == (True, 1)
    assert len(dify.requests) == 2
    dify.gate.set()
    await connected.run("kb test wiki leave")
    assert not left_out(await connected.ask(LEAVE))


async def test_every_door_says_that_it_was_left_out(connected, dify):
    await add_local(connected)
    question, client = "What does a parking permit cost?", await connected.client()
    dify.faults += [(503, {})] * 4
    searched = (await client.post("/api/v1/search", json={"query": question})).json()
    asked = (await client.post("/api/v1/ask", json={"question": question})).json()
    assert "40 euros" in searched["results"][0]["text"]
    for reply in (searched, asked):
        assert "connector_left_out" in [notice["code"] for notice in reply["notices"]]
    request = {"model": "default", "messages": [{"role": "user", "content": question}]}
    text = (await client.post("/v1/chat/completions", json=request)).json()["choices"][0]["message"]["content"]
    assert "40 euros" in text
    assert text.endswith("“wiki” could not be searched, so it was left out.")

    draft = Draft(uuid4())
    draft.take(await connected.ask(question))
    shown = repr(guest_answer_view(draft, "en"))
    assert ("may be incomplete" in shown, "wiki" in shown) == (True, False)


async def test_a_short_rate_limit_is_waited_out_and_a_long_one_is_respected(connected, dify):
    dify.faults.append((429, {}, {"Retry-After": "0"}))
    assert not left_out(await connected.ask(LEAVE))
    dify.requests.clear()
    dify.faults.append((429, {}, {"Retry-After": "60"}))
    assert left_out(await connected.ask(LEAVE))
    assert left_out(await connected.ask(LEAVE))
    assert len(dify.requests) == 1
    await connected.db.execute("UPDATE connectors SET paused_until = now()")
    assert not left_out(await connected.ask(LEAVE))

    over = "Sorry, you have reached the knowledge base request rate limit of your subscription."
    dify.faults.append((403, {"code": "forbidden", "message": over, "status": 403}))
    assert left_out(await connected.ask(LEAVE))
    assert left_out(await connected.ask(LEAVE))
    assert len(dify.requests) == 3


async def test_no_question_goes_to_one_outside_the_scope(connected, dify, monkeypatch):
    await add_local(connected)
    await connected.run("user create mia --role member")
    await connected.run("kb share office --user mia")
    await connected.run("agent create parking --kb office")
    with monkeypatch.context() as patched:
        # Not even the connectors' table is read.
        patched.delattr(store, "in_scope")
        assert await connected.search(LEAVE, user="mia") == ["parking.md"]
        assert await connected.search(LEAVE, kb="office") == ["parking.md"]
        await connected.ask(LEAVE, agent="parking")
    assert await connected.search(LEAVE, document="parking.md") == ["parking.md"]
    assert dify.requests == []

    cited = (await connected.ask(LEAVE)).citations[0].chunk_id
    with pytest.raises(NotFound):
        await opened(connected, cited, "mia")
    await connected.run("kb share wiki --user mia")
    assert "18 days" in (await connected.ask(LEAVE, "mia")).text


async def test_it_is_published_and_chosen_like_any_base(connected):
    await add_local(connected)
    await connected.run("user create mia --role member")
    await connected.run("agent create hr --kb wiki")
    await connected.run("agent set hr documents=office/parking.md")
    assert "18 days" in (await connected.ask(LEAVE, agent="hr")).text
    await connected.run("agent share hr --user mia")
    assert (await connected.ask(LEAVE, "mia", agent="hr")).status == "no_evidence"
    await connected.run("kb publish wiki --agent hr")
    assert "18 days" in (await connected.ask(LEAVE, "mia", agent="hr")).text


async def test_it_is_searched_by_words_when_there_is_no_embedder(new_product, dify):
    product = await new_product(worker=False, embedder="none")
    await connect(product, "wiki", dify)
    assert "18 days" in (await product.ask(LEAVE)).text


async def test_odd_text_stays_text(connected, dify):
    dify.segments = [("a\x00\nb" + "c" * 900, "Staff get\x00 18 days \ud800of annual leave."), ("empty", "days")]
    dify.segments.append(("faq.csv", "Do staff get leave for moving house?", "Yes, one day."))
    results = (await connected.run(f"search {LEAVE} " + "please " * 60)).data["results"]
    assert results[0]["text"] == "Staff get 18 days of annual leave."
    assert results[0]["document"].startswith("a bccc")
    assert any(hit["text"].endswith("moving house?\n\nYes, one day.") for hit in results)


async def test_nothing_can_be_added_to_it_or_frozen_from_it(connected):
    lines = [
        "doc add wiki",
        "qa add wiki --question a --answer b",
        "kb add-words wiki a",
        "kb reindex wiki",
        "kb set wiki",
    ]
    for line in lines:
        with pytest.raises(Conflict, match="“wiki” is read-only"):
            await connected.run(line, files={"a.md": "text"})
    client = await connected.client()
    refused = await client.post("/api/v1/kbs/wiki/documents", files={"file": ("a.md", b"text")})
    assert (refused.status_code, "read-only" in refused.text) == (409, True)
    answer = await connected.ask(LEAVE)
    with pytest.raises(InvalidInput, match="cites a connected service"):
        await connected.run(f"sample add default --from-answer {answer.message_id}")


async def test_a_service_on_this_machine_is_reached_without_the_proxy(connected, dify, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with serving(Dify()) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert await connected.search(LEAVE)
    assert (len(dify.requests), len(proxy.requests)) == (1, 0)
