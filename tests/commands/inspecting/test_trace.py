import pytest

from sparkx.chat.cards import outcome_card
from sparkx.commands.events import Interval, Result
from sparkx.commands.plain import as_text
from sparkx.conversations import traces
from sparkx.core.errors import NotFound
from sparkx.core.tracing import Trace
from tests.commands.inspecting.conftest import HANDBOOK, LEAVE

pytestmark = pytest.mark.slow


def test_text_bars_start_and_end_where_their_stages_did():
    drawn = as_text(Result("", waterfall=[Interval("all", 0, 240), Interval("late", 120, 60, depth=1)]), "en")
    assert drawn.splitlines() == [f"all | {'█' * 24} | 240 ms | ", f"  late | {'·' * 12}{'█' * 6}{'·' * 6} | 60 ms | "]


async def test_a_turn_opens_to_its_question_hits_calls_and_answer(product_with_model, chat_server):
    product = product_with_model
    await product.add("hr", HANDBOOK)
    chat_server.reply("Staff get 17 days of annual leave [1].")
    answer = await product.ask(LEAVE)
    result = await product.run("trace")
    bars = {bar.label.en: bar for bar in result.waterfall}
    search, vector, writing = bars["Search"], bars["Vector search"], bars["Write the answer"]
    assert (search.depth, vector.depth, writing.depth) == (0, 1, 0)
    assert writing.start >= search.start + search.milliseconds
    assert vector.tables[-1].rows[0].cells[1] == "leave.md"
    opened = as_text(Result("", tables=writing.tables), "en")
    assert all(part in opened for part in (LEAVE, answer.text, f"{answer.usage.input_tokens:,}"))
    assert result.data["trace_id"] == str(answer.trace_id)


async def test_a_stage_that_is_not_known_still_draws(product):
    trace = Trace()
    with trace.span("graph-walk") as span:
        span.details |= {"hops": 2, "entities": ["年假"], "hits": [[999, 0.5]]}
    await traces.save(product.db, await product.principal(), trace, "anything")
    (bar,) = outcome_card(await product.run("trace"), "zh")["waterfall"]
    assert bar["label"] == "graph-walk"
    assert [row["cells"] for row in bar["tables"][0]["rows"]] == [["hops", "2"], ["entities", '["年假"]']]


async def test_people_see_their_own_and_an_admins_look_is_audited(office):
    for line in ("user create mia", "user create tom", "kb share hr --user mia --role reader"):
        await office.run(line)
    trace_id = str((await office.ask(LEAVE, user="mia")).trace_id)
    assert [each["trace_id"] for each in (await office.run("trace list", user="mia")).data["traces"]] == [trace_id]
    assert (await office.run("trace list")).data["traces"] == []
    for line in (f"trace {trace_id}", "trace", "trace nonsense"):
        with pytest.raises(NotFound):
            await office.run(line, user="tom")
    await office.run(f"trace {trace_id}", user="mia")
    assert "Asked by mia" in (await office.run(f"trace {trace_id}")).text.en
    audited = await office.db.rows("SELECT actor, arguments->>'user' AS owner FROM audit_log WHERE action = 'trace'")
    assert audited == [{"actor": "admin", "owner": "mia"}]


async def test_a_document_that_is_no_longer_shared_loses_its_name(office):
    for line in ("user create mia", "kb share hr --user mia --role reader"):
        await office.run(line)
    await office.search(LEAVE, user="mia")
    assert "sick.md" in str(await office.run("trace", user="mia"))
    await office.run("doc restrict hr sick.md --user admin")
    assert "sick.md" not in str(await office.run("trace", user="mia"))


async def test_an_admin_is_not_shown_an_answer_from_a_private_file(product):
    await product.run("user create mia")
    conversation_id = (await product.ask("hello", user="mia")).conversation_id
    within = {"user": "mia", "conversation_id": conversation_id}
    await product.run("doc attach", files={"mine.md": HANDBOOK["leave.md"]}, **within)
    answer = await product.ask(LEAVE, **within)
    assert "17 days" in str(await product.run(f"trace {answer.trace_id}", user="mia"))
    seen = str(await product.run(f"trace {answer.trace_id}"))
    assert "17 days" not in seen
    assert "mine.md" not in seen


async def test_an_admin_is_not_shown_an_uncited_summary_of_a_private_file(product_with_model, chat_server):
    product = product_with_model
    await product.run("user create mia")
    conversation_id = (await product.ask("hello", user="mia")).conversation_id
    within = {"user": "mia", "conversation_id": conversation_id}
    await product.run("doc attach", files={"mine.md": HANDBOOK["leave.md"]}, **within)
    chat_server.reply("Its author means to resign within 99 weeks.")
    answer = await product.ask("Summarise this", **within)
    assert not answer.citations
    own, seen = [str(await product.run(f"trace {answer.trace_id}", user=user)) for user in ("mia", "admin")]
    assert all(words in own and words not in seen for words in ("resign", "mine.md"))


async def test_the_trace_of_a_refusal_opens_on_the_nearest_passages(office):
    await office.ask(LEAVE)
    assert not any(bar.is_open for bar in (await office.run("trace")).waterfall)
    refusal = await office.ask("Who painted the ceiling of the Sistine Chapel?")
    (opened,) = [bar for bar in (await office.run(refusal.notices[0].command)).waterfall if bar.is_open]
    assert opened.label.en == "Choose passages"
    assert opened.tables[-1].rows[0].chunk_id
