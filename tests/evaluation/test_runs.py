import pytest

from sparkx.agents.settings import load_agent
from sparkx.commands.events import Confirm, Progress
from sparkx.core.errors import InvalidInput
from sparkx.core.text import say
from sparkx.evaluation.runs import before_and_after


async def test_a_search_run_scores_by_document_and_can_be_shown_again(hr):
    await hr.run('eval add basics --question "annual leave" --documents travel.md')
    result = await hr.run("eval run basics mode=keyword")
    assert result.data["means"] == {"hit": 0.75, "recall": 0.75, "mrr": 0.75, "ndcg": 0.75}
    assert 0 < result.data["p50"] <= result.data["p95"]
    [failure] = result.data["failures"]
    assert (failure["failure"], failure["found"]) == ("not found", ["leave.md"])
    searched = await hr.run(result.tables[-1].rows[0].buttons[0].line)
    assert [hit["document"] for hit in searched.data["results"]] == ["leave.md"]
    assert (await hr.run("eval report basics")).data == result.data


async def test_answers_are_judged_through_the_turn_and_leave_no_conversation(hr):
    data = (await hr.run("eval run basics --answers")).data
    assert data["means"]["answer_match"] == pytest.approx(2 / 3)
    assert [data["means"][name] for name in ("hit", "refused_unanswerable", "refused_answerable")] == [1, 1, 0]
    assert [failure["failure"] for failure in data["failures"]] == ["wrong answer"]
    assert not await hr.db.value("SELECT count(*) FROM messages")


async def test_a_paid_run_asks_first_counts_its_calls_and_outlives_a_failing_case(
    product_with_model, chat_server, fill
):
    product = await fill(product_with_model)
    asked = await product.run("eval run basics evidence=off --answers --limit 3")
    assert isinstance(asked, Confirm)
    assert "3 calls to scripted-model" in say(asked.text, "en")
    chat_server.reply("Staff get 17 days of annual leave each year [1].")
    chat_server.reply("A hotel may cost up to 555 euros a night [1].")
    chat_server.fail(400)
    data = (await product.run(asked.line)).data
    assert (data["errors"], data["means"]["answer_match"], data["means"]["citation_support"]) == (1, 0.5, 0.5)
    assert (data["usage"]["model_calls"], data["usage"]["output_tokens"]) == (3, 24)


async def test_a_stopped_run_keeps_what_it_has(hr):
    events = hr.registry.run(await hr.call(), "eval run basics")
    async for event in events:
        if isinstance(event, Progress) and event.done == 2:
            await events.aclose()
    [run] = (await hr.run("eval runs basics")).data["runs"]
    assert (await hr.run(f"eval report basics {run['run']}")).data["run"] == run["run"]
    assert (run["cases"], run["finished"]) == (2, False)


async def test_bad_settings_are_refused_before_a_run_is_stored(hr):
    for settings, message in [
        ("mdoe=vector", "Did you mean “mode”"),
        ("depth=0", "depth"),
        ("model=x", "no chat model"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            await hr.run(f"eval run basics {settings}")
    assert (await hr.run("eval runs basics")).data["runs"] == []


@pytest.fixture
async def codes(product):
    """Documents alike in meaning, which only their keyword tells apart, under an agent that ignores keywords."""
    names = [f"8888888888{n:02}8888888888" for n in range(40)]
    await product.run("kb create parts")
    topics = ["pump", "valve", "gear", "belt"]
    records = "\n".join(f"d{n},The {topics[n % 4]} has serial {name}." for n, name in enumerate(names))
    await product.run("doc add parts --records", files={"parts.csv": f"_id,text\n{records}"})
    table = "\n".join(f"水泵在哪里保养？{name},d{n}" for n, name in enumerate(names))
    await product.run("eval import codes --kb parts --agent default", files={"c.csv": f"question,documents\n{table}"})
    await product.run("agent set default vector_weight=1 top_k=1 --yes")
    return product


@pytest.mark.slow
async def test_a_comparison_tells_a_real_difference_from_none(codes):
    result = await codes.run("eval compare codes mode=keyword")
    numbers = [each["run"] for each in (await codes.run("eval runs codes")).data["runs"]]
    assert sorted(each["run"] for each in result.data["runs"]) == sorted(numbers)
    found = result.data["differences"]["ndcg"]
    assert (result.data["verdict"], found["after"], result.chart.grouped) == ("better", 1, True)
    assert 0 < found["low"] < found["change"] < found["high"]
    assert (await codes.run("eval compare codes mode=keyword default,mode=vector")).data["verdict"] == "worse"

    scope, settings = await (await codes.call()).scope(), await load_agent(codes.db, "default")
    same = await before_and_after(codes.services, scope, "default", settings, settings.changed({"rrf_k": 9}))
    assert (same.verdict, same.differences["ndcg"].before) == ("unclear", found["before"])
    await codes.run("eval set codes agent=none")
    assert await before_and_after(codes.services, scope, "default", settings, settings) is None


@pytest.mark.slow
async def test_tuning_embeds_each_question_once_and_its_button_applies_the_gain(codes, embedder, monkeypatch):
    embedded, embed = [], embedder.embed_queries
    monkeypatch.setattr(embedder, "embed_queries", lambda texts: embedded.extend(texts) or embed(texts))
    result = await codes.run("eval tune codes")
    assert len(set(embedded)) == len(embedded) >= 40
    assert (result.data["verdict"], result.data["differences"]["ndcg"]["cases"]) == ("better", 20)
    await codes.run(result.buttons[0].line)
    assert (await load_agent(codes.db, "default")).vector_weight == result.data["changes"]["vector_weight"] < 1
    assert (await codes.run("eval tune codes")).data["verdict"] == "unchanged"
