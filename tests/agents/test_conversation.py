import asyncio
import json
from uuid import uuid4

import pytest

from sparkx.conversations import store
from sparkx.core.events import Answer, Token

pytestmark = pytest.mark.slow

HR = {
    "leave.md": "# Annual leave\n\nStaff get 10 days of annual leave. It expires on 31 March.",
    "badge.md": "# Door badge\n\nReception hands out the door badge. It expires after two years.",
}
TRAVEL = {"hotels.md": "# Hotels\n\nThe finance team approves hotel bookings over 200 euros."}
LEAVE = "How many days of annual leave do staff get?"


async def filled(product):
    await product.add("hr", HR)
    await product.add("travel", TRAVEL)
    return product


@pytest.fixture
async def writer(product_with_model):
    return await filled(product_with_model)


def asked_of(chat_server):
    return chat_server.requests[-1]["messages"][-1]["content"]


async def add_intents(product, **examples):
    tree = [{"name": name, "kind": "kb", "kbs": [name], "examples": texts} for name, texts in examples.items()]
    assert (await product.run("intent import default", files={"tree.yaml": json.dumps(tree)})).tone != "error"


async def test_calls_none_for_small_talk_and_samples_one_for_a_question_two_for_a_follow_up(writer, chat_server):
    await writer.run('sample add default --question "Where is the canteen?" --answer "On the roof."')
    hello = await writer.ask("你好！")
    assert (hello.route, hello.text, hello.usage.model_calls) == ("smalltalk", "您好，请问想了解什么？", 0)
    go_on = {"conversation_id": hello.conversation_id}

    chat_server.reply("Staff get 10 days [1].")
    assert (await writer.ask(f"Hello, {LEAVE}", **go_on)).usage.model_calls == 1

    chat_server.reply('{"questions": ["When does annual leave expire?"]}')
    chat_server.reply("It expires on 31 March [1].")
    follow_up = await writer.ask("When does it expire?", **go_on)
    assert (follow_up.usage.model_calls, follow_up.citations[0].document) == (2, "leave.md")
    assert chat_server.requests[-2]["temperature"] == 0

    sample = await writer.ask("Where is the canteen?", **go_on)
    assert (sample.route, sample.usage.model_calls) == ("sample", 0)


async def test_a_follow_up_meets_a_sample_only_once_it_is_resolved(writer, chat_server):
    await writer.run('sample add default --question "When does it expire?" --answer "Wrong."')
    await writer.run('sample add default --question "When does annual leave expire?" --answer "In March."')
    chat_server.reply("Staff get 10 days [1].")
    first = await writer.ask(LEAVE)
    chat_server.reply('{"questions": ["When does annual leave expire?"]}')
    reply = await writer.ask("When does it expire?", conversation_id=first.conversation_id)
    assert (reply.route, reply.text, reply.usage.model_calls) == ("sample", "In March.", 1)


@pytest.mark.parametrize(
    "rewrite",
    [
        "no JSON here",
        '{"questions": ["Who hands out the door badge?", "when does it expire"]}',
        '{"questions": "x"}',
        '{"questions": ["年假何时过期？"]}',
        '{"questions": ["Do moon rockets expire fast?"]}',
    ],
)
async def test_a_bad_rewrite_is_dropped_with_no_further_call(writer, chat_server, rewrite):
    chat_server.reply("Reception hands it out [1].")
    first = await writer.ask("Who hands out the door badge?")
    chat_server.reply(rewrite)
    chat_server.reply("It expires after two years [1].")
    reply = await writer.ask("When does it expire?", conversation_id=first.conversation_id)
    assert reply.usage.model_calls == 2
    assert "[1] badge.md" in asked_of(chat_server)


async def test_without_a_model_the_topic_is_carried_over_until_it_changes(product):
    await filled(product)
    for first, expected in [(LEAVE, "leave.md"), ("Who hands out the door badge?", "badge.md")]:
        go_on = {"conversation_id": (await product.ask(first)).conversation_id}
        assert (await product.ask("When does it expire?", **go_on)).citations[0].document == expected
        assert (await product.ask("Who approves hotel bookings?", **go_on)).citations[0].document == "hotels.md"
        assert (await product.ask("Wifi password?", **go_on)).status == "no_evidence"


async def test_a_compound_question_is_split_in_one_call_and_each_part_is_searched(writer, chat_server):
    await writer.run("agent set default top_k=1 temperature=0.3")
    chat_server.reply(json.dumps({"questions": [LEAVE, "Who approves hotel bookings?"]}))
    chat_server.reply("Staff get 10 days. The finance team approves hotel bookings.")
    reply = await writer.ask(f"{LEAVE} And who approves hotel bookings?")
    assert {each.document for each in reply.citations} == {"leave.md", "hotels.md"}
    assert (reply.usage.model_calls, chat_server.requests[-1]["temperature"]) == (2, 0.3)


async def test_without_a_model_each_part_is_quoted_or_named_as_missing(product):
    reply = await (await filled(product)).ask(f"{LEAVE} Who approves hotel bookings? Who painted the Sistine Chapel?")
    assert {"leave.md", "hotels.md"} <= {each.document for each in reply.citations}
    assert any("Sistine" in notice.text.en for notice in reply.notices)


async def test_a_wrong_intent_recovers_from_the_reserved_quarter(product):
    await filled(product)
    misleading = ["Who approves hotel bookings?", "Who signs off hotel bookings?", "Hotel booking approval"]
    await add_intents(product, hr=misleading, travel=["Tell me about trains", "Train tickets", "Rail passes"])
    reply = await product.ask("Who approves hotel bookings?")
    assert reply.citations[0].document == "hotels.md"
    assert "reserve" in [stage.name for stage in reply.stages]


async def test_an_agent_without_documents_just_talks(writer, chat_server):
    await writer.run("agent create poet")
    await writer.run("agent set poet knowledge=none")
    chat_server.reply("Roses are red.")
    reply = await writer.ask(LEAVE, agent="poet")
    assert (reply.text, reply.status, reply.unsupported) == ("Roses are red.", "answered", ())
    assert "10 days" not in str(chat_server.requests)


async def test_two_messages_at_once_are_answered_in_order_across_processes(writer, new_product, chat_server):
    other = await new_product(
        worker=False, llm_base_url=chat_server.base_url, llm_model=chat_server.model, llm_api_key=chat_server.api_key
    )
    chat_server.reply(["Staff get ", "10 days [1]."], delay=0.3)
    chat_server.reply("The finance team approves them [1].")
    go_on = {"conversation_id": uuid4()}
    slow = await writer.turn(LEAVE, **go_on)
    await anext(slow)
    second = asyncio.create_task(other.ask("Who approves hotel bookings?", **go_on))
    assert isinstance([event async for event in slow][-1], Answer)
    await second
    stored = await store.messages(writer.db, await writer.principal(), go_on["conversation_id"])
    assert [each.text[:9] for each in stored] == ["How many ", "Staff get", "Who appro", "The finan"]
    assert "Staff get 10 days" in chat_server.requests[-1]["messages"][2]["content"]


async def test_a_stopped_or_dead_turn_does_not_hold_up_the_next(writer, chat_server):
    go_on = {"conversation_id": uuid4()}
    chat_server.reply_endlessly()
    stopped = await writer.turn(LEAVE, **go_on)
    await anext(event async for event in stopped if isinstance(event, Token))
    await stopped.aclose()
    assert not await writer.db.value("SELECT count(*) FROM turn_tickets")
    await writer.db.execute(
        "INSERT INTO turn_tickets (conversation_id, user_id, expires_at) VALUES (%s, 1, now() + interval '0.3 s')",
        [go_on["conversation_id"]],
    )
    assert (await writer.ask("thanks", **go_on)).route == "smalltalk"


async def test_a_question_that_only_resembles_a_fixed_reply_reaches_the_documents(product):
    await product.add("finance", {"汇率.md": "# 外币入账\n\n实时汇率按交易当日的中间价入账。"})
    tree = [
        {
            "name": "rate",
            "kind": "system",
            "reply": "请看行情页。",
            "examples": ["查一下实时汇率", "实时汇率是多少", "今天的实时汇率"],
        },
        {"name": "joke", "kind": "system", "reply": "不会。", "examples": ["讲个笑话", "逗我开心", "说个段子"]},
    ]
    await product.run("intent import default", files={"tree.yaml": json.dumps(tree, ensure_ascii=False)})
    replies = [await product.ask(text) for text in ("实时汇率怎么入账", "帮我查实时汇率", "查一下实时汇率")]
    assert [reply.route for reply in replies] == ["knowledge", "system", "system"]
    assert replies[0].citations[0].document == "汇率.md"
