from datetime import timedelta

import pytest

from sparkx.commands.plain import as_text
from sparkx.conversations import traces, usage
from sparkx.core.errors import Forbidden, InvalidInput, NotFound
from sparkx.core.metering import ModelCall
from sparkx.core.tracing import Trace


@pytest.fixture
async def product(new_product):
    product = await new_product(worker=False)
    await product.run("user create mia")
    return product


async def spend(product, user, question, *calls):
    principal, trace = await product.principal(user), Trace()
    await traces.save(product.db, principal, trace, question)
    await usage.record(product.db, calls, principal=principal, agent="default", trace_id=trace.id)


@pytest.fixture
async def spent(product):
    await spend(product, "admin", "Yesterday's?", ModelCall("big", 1000, 100, 0.25))
    await product.db.execute("UPDATE model_calls SET at = %s", [usage.start_of(usage.today()) - timedelta(seconds=1)])
    await spend(product, "mia", "Am I pregnant?", ModelCall("big", succeeded=False), ModelCall("free", 200, 20))
    await usage.record(product.db, [ModelCall("big", 30, 3, 0.5)])
    return product


def summed(result):
    return [(row["name"], row["calls"], row["input_tokens"], row["cost"]) for row in result.data["rows"]]


async def test_an_admin_sees_everyones_use_by_each_grouping(spent):
    daily, today = await spent.run("usage"), usage.today()
    assert summed(daily) == [(str(today), 3, 230, 0.5), (str(today - timedelta(days=1)), 1, 1000, 0.25)]
    assert [bar.parts for bar in daily.chart.bars] == [(0, 0)] * 5 + [(1000, 100), (230, 23)]
    assert daily.text.en == "1,353 tokens in 4 calls, at a cost of 0.7500."
    assert summed(await spent.run("usage --by model")) == [("big", 3, 1030, 0.75), ("free", 1, 200, None)]
    assert summed(await spent.run("usage --by agent")) == [("default", 3, 1200, 0.25), (None, 1, 30, 0.5)]
    assert summed(await spent.run("usage --by user --days 1")) == [("mia", 2, 200, None), (None, 1, 30, 0.5)]


async def test_a_member_sees_only_their_own_and_an_admin_no_question_of_theirs(spent):
    for by in ("day", "user", "agent", "model", "turn"):
        own = await spent.run(f"usage --by {by}", user="mia")
        assert own.data["total"]["input_tokens"] == sum(row["input_tokens"] for row in own.data["rows"]) == 200
    assert "Am I pregnant?" in as_text(own, "zh")
    everyones = await spent.run("usage --by turn")
    assert [(row["user"], row["question"]) for row in everyones.data["rows"]] == [
        ("mia", None),
        ("admin", "Yesterday's?"),
    ]
    assert "pregnant" not in str(everyones)


async def test_the_api_gives_the_numbers_as_a_table(spent):
    reply = (await (await spent.client()).post("/api/v1/commands", json={"line": "usage --by turn"})).json()
    assert "mia | — | 2 (1 unfinished) | 200 | 20 | —" in reply["text"]
    assert reply["data"]["total"]["calls"] == 4


async def test_an_admin_sets_and_clears_a_quota_on_the_line_and_in_the_form(product):
    await product.run("user set mia daily_tokens=1,000 daily_calls=0")
    assert "0 of 1,000 tokens and 0 of 0 calls" in (await product.run("usage", user="mia")).text.en
    with pytest.raises(usage.QuotaExceeded):
        await usage.check_quota(product.db, await product.principal("mia"))

    form = await product.run("user set mia")
    values = {field.name: field.value for field in form.fields}
    assert values == {"role": "member", "daily_tokens": "1000", "daily_calls": "0"}
    saved = await product.run(form.line, values=values | {"daily_calls": ""})
    assert saved.data == {"user": "mia", "role": "member", "daily_tokens": 1000, "daily_calls": None}
    assert (await product.run("user set mia daily_tokens=none")).data["daily_tokens"] is None


async def test_a_key_with_a_quota_cannot_make_itself_a_free_one(product):
    client = await product.client("mia")
    assert (await client.post("/api/v1/commands", json={"line": "key create before"})).status_code == 200
    await product.run("key set test-1 --user mia daily_calls=5")
    assert "5 calls" in as_text(await product.run("key", user="mia"), "en")
    refused = await client.post("/api/v1/commands", json={"line": "key create after"})
    assert (refused.status_code, "has a quota" in refused.text) == (403, True)


@pytest.mark.parametrize(
    ("line", "user", "error"),
    [
        ("user set mia daily_tokens=none", "mia", Forbidden),
        ("key set mine daily_tokens=none", "mia", Forbidden),
        ("key set absent --user mia daily_calls=1", "admin", NotFound),
        ("user set mia daily_tokens=-1", "admin", InvalidInput),
        ("user set mia daily_tokens=1,5", "admin", InvalidInput),
        ("usage --days 999999", "admin", InvalidInput),
    ],
)
async def test_what_may_not_be_set_is_refused(product, line, user, error):
    await product.run("key create mine", user="mia")
    with pytest.raises(error):
        await product.run(line, user=user)


async def test_a_turn_is_counted_and_the_next_is_refused_through_any_key(product_with_model, chat_server):
    product = product_with_model
    await product.add("hr", {"leave.md": "Staff get ten days of leave."})
    await product.run("user set admin daily_tokens=100")
    chat_server.reply("Ten days [1].")
    await product.ask("How much leave?")
    assert summed(await product.run("usage --by agent")) == [("default", 1, 120, None)]
    refused = await (await product.client()).post("/api/v1/ask", json={"question": "How much leave?"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (429, "quota_exceeded")
