import json

import pytest

from sparkx.access.scope import load_scope
from sparkx.agents.history import Exchange
from sparkx.agents.intents import replying, routing
from sparkx.agents.settings import AgentSettings
from sparkx.agents.turn_state import Turn
from sparkx.core.text import language_of_text
from tests.support.intents import plant

pytestmark = pytest.mark.slow

AMBIGUOUS = "How do I reset my password?"
LEAVE = "How many days of annual leave do we get?"


async def turn_for(product, text, user="admin", after=None, history=()):
    scope = await load_scope(product.db, await product.principal(user))
    agent_id = await product.db.value("SELECT id FROM agents WHERE name = 'default'")
    awaited = json.loads(json.dumps(after.awaiting)) if after else {}
    fixed = (product.db, product.services.models, scope, "default", AgentSettings(), text, language_of_text(text))
    turn = Turn(*fixed, history, (), False, True, agent_id=agent_id, awaited=awaited)
    turn.tools = product.services.tools
    return turn


async def routed(product, text, scores=None, **options):
    turn = await turn_for(product, text, **options)
    if resumed := await routing.resumed(turn):
        turn.asked, decision = resumed
    else:
        decision = await routing.decide(turn, await routing.guess(turn, text), scores)
    if decision.events:
        assert [event async for event in decision.events]
    return turn, decision


def said(turn):
    return "".join(turn.pieces)


async def test_an_agent_without_intents_has_no_guess(product):
    assert await routing.guess(await turn_for(product, LEAVE), LEAVE) is None


@pytest.mark.parametrize("settings", [{}, {"embedder": "none"}], ids=["meaning", "wording"])
async def test_two_intents_of_three_examples_are_sure_only_of_their_own(new_product, settings):
    product = await new_product(worker=False, **settings)
    examples = {
        "leave": ["How many vacation days do I have?", "How do I apply for leave?", "Can I take a day off?"],
        "expenses": ["How do I claim expenses?", "Where do I send my receipts?", "When is my claim paid?"],
    }
    rows = "\n".join(json.dumps({"text": text, "label": label}) for label in examples for text in examples[label])
    await product.run("intent import default", files={"rows.jsonl": rows})
    own = {"How many vacation days do I have left?": "leave", "How can I claim travel expenses?": "expenses"}
    for text, name in own.items():
        guess = await routing.guess(await turn_for(product, text), text)
        assert (guess.confident, guess.shortlist[0].name) == (True, name)
    for text in ("What is the capital of Peru?", "How do I bake bread?", "How do I reset the router?", "今天天气", "?"):
        assert not (await routing.guess(await turn_for(product, text), text)).confident, text


async def test_knowledge_and_fixed_replies(product):
    await plant(product)
    _, decision = await routed(product, LEAVE)
    leave = await product.db.value("SELECT id FROM documents WHERE name = 'leave.md'")
    assert (decision.preferred.only_documents, decision.top_k) == ({leave}, 3)
    assert decision.template == "Start with the number of days."
    turn, _ = await routed(product, "你们几点开门？")
    assert (said(turn), turn.route) == ("We are open from 9 to 5.", "system")
    assert "none is available" in said((await routed(product, "Tell me a joke please"))[0])
    assert (await routed(product, "Which enzyme breaks down fat?"))[1] == routing.Decision()


async def test_close_readings_are_asked_about_and_the_question_then_answered(product):
    await plant(product)
    asking, _ = await routed(product, AMBIGUOUS)
    labels = [reply.message for reply in asking.replies]
    assert (asking.status, set(labels[:2])) == ("needs_input", {"Laptop", "People › Payroll portal"})
    for typed in ("Laptop", "the laptop one", str(labels.index("Laptop") + 1)):
        turn, decision = await routed(product, typed, after=asking)
        assert (turn.asked, decision.intent) == (AMBIGUOUS, "Laptop")
    turn, decision = await routed(product, labels[-1], after=asking)
    assert (turn.asked, decision) == (AMBIGUOUS, routing.Decision())
    assert await routing.resumed(await turn_for(product, "Who pays for a broken laptop?", after=asking)) is None


async def test_nobody_is_asked_when_one_is_named_or_both_lead_to_one_place(product):
    await plant(product)
    turn = await turn_for(product, AMBIGUOUS)
    guess = await routing.guess(turn, AMBIGUOUS)
    named = routing.Guess("Reset my laptop's password", False, guess.shortlist, guess.close)
    assert (await routing.decide(turn, named, None)).intent == "Laptop"
    await product.run("intent set default Laptop kb=hr")
    _, decision = await routed(product, AMBIGUOUS)
    assert (decision.events, len(decision.preferred.levels)) == (None, 1)


async def test_a_models_scores_settle_it_or_leave_it_open(product):
    await plant(product)
    portal = "People/Payroll portal"
    assert (await routed(product, AMBIGUOUS, {"Laptop": 0.9, portal: 0.2}))[1].intent == "Laptop"
    assert (await routed(product, AMBIGUOUS, {"Laptop": 0.7, portal: 0.65}))[0].status == "needs_input"
    assert (await routed(product, AMBIGUOUS, {"Laptop": 0.2, "Joke": 1}))[1] == routing.Decision()


async def test_what_a_person_cannot_read_is_neither_shown_nor_routed_to(product):
    await plant(product)
    await product.run("user create ann --role member")
    await product.run("kb share tech --user ann --role reader")
    guess = await routing.guess(await turn_for(product, AMBIGUOUS, "ann"), AMBIGUOUS)
    assert not any(option.name.startswith("People") for option in guess.shortlist)
    assert not (await routed(product, AMBIGUOUS, user="ann"))[0].replies
    assert (await routed(product, LEAVE, user="ann"))[1] == routing.Decision()
    for line in ("intent", f"intent test default {LEAVE}"):
        assert "People" not in repr(await product.run(line, user="ann"))


async def test_missing_arguments_are_asked_for_with_a_way_out(product, monkeypatch):
    await plant(product)
    calls, call = [], replying.call_directly
    monkeypatch.setattr(replying, "call_directly", lambda *given: calls.append(given[3]) or call(*given))
    first, _ = await routed(product, "Where is my order?")
    assert (first.status, first.route, "order number" in said(first)) == ("needs_input", "tool", True)
    assert "could not use" in said((await routed(product, "the blue one", after=first))[0])
    cancelled, _ = await routed(product, "算了", after=first)
    assert (cancelled.status, cancelled.awaiting) == ("answered", {})
    assert await routing.resumed(await turn_for(product, "Do I get 100 days of leave?", after=first)) is None
    second, _ = await routed(product, "It is B-778", after=first)
    assert [reply.label for reply in second.replies] == ["DHL", "Royal Mail", "Cancel"]
    last, _ = await routed(product, "royal", after=second)
    assert ("nothing was run" in said(last), "“shop” is not available" in last.notices[0].text.en) == (True, True)
    earlier = [Exchange("I sent order C991 by DHL", "Noted.")]
    await routed(product, "Where is my order?", history=earlier)
    assert calls == [{"order_id": "B-778", "carrier": "Royal Mail"}, {"order_id": "C991", "carrier": "DHL"}]


async def test_a_model_writes_a_prompted_reply_and_cannot_invent_an_argument(product_with_model, chat_server):
    product = await plant(product_with_model)
    chat_server.reply("A pun walks into a bar.")
    turn, _ = await routed(product, "Tell me a joke please")
    assert (said(turn), turn.route) == ("A pun walks into a bar.", "system")
    assert "Tell one short, kind joke." in chat_server.requests[0]["messages"][0]["content"]
    chat_server.reply('{"order_id": "Z999", "carrier": "DHL"}')
    turn, _ = await routed(product, "Where is my order?")
    assert (len(turn.calls), turn.status, "order number" in said(turn)) == (1, "needs_input", True)


async def test_another_process_sees_a_change_and_embeds_only_what_is_new(new_product, embedder, monkeypatch):
    first, second = await plant(await new_product()), await new_product(worker=False)
    question = "Where can I park my bicycle?"
    assert not (await routing.guess(await turn_for(second, question), question)).confident
    embedded, embed = [], embedder.embed_queries
    monkeypatch.setattr(embedder, "embed_queries", lambda texts: embedded.extend(texts) or embed(texts))
    await first.run('intent add default Bikes --reply "In the yard." --example "Where do I park my bicycle?"')
    assert said((await routed(second, question))[0]) == "In the yard."
    assert embedded == ["Bikes", "Where do I park my bicycle?"]


async def test_whole_turns_call_a_model_only_when_unsure(product_with_model, chat_server):
    product = await plant(product_with_model)
    fixed = await product.ask("When are you open?")
    assert (fixed.text, fixed.route, fixed.usage.model_calls) == ("We are open from 9 to 5.", "system", 0)
    chat_server.reply(json.dumps({"questions": [AMBIGUOUS], "intents": {"Laptop": 0.6, "People/Payroll portal": 0.6}}))
    asking = await product.ask(AMBIGUOUS)
    assert (asking.status, len(asking.replies), asking.usage.model_calls) == ("needs_input", 3, 1)
    chat_server.reply("Call extension 4242 [1].")
    answer = await product.ask("laptop", conversation_id=asking.conversation_id)
    assert (answer.citations[0].document, answer.usage.model_calls) == ("laptop.md", 1)
    assert AMBIGUOUS in chat_server.requests[-1]["messages"][-1]["content"]
