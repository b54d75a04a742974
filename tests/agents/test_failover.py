"""Whatever one provider does, the person gets one whole answer."""

import asyncio
import json
from collections import Counter
from contextlib import closing

import pytest

from sparkx.agents.history import stored_answers
from sparkx.chat.views import Draft, answer_view
from sparkx.core.events import Answer, Reset
from tests.support.fault_server import FAULTS, HEALTHY_TEXT, FaultServer

QUESTION = "How many days of annual leave do staff get?"
# The model writes no marker, and the citation check adds it once the text has streamed.
WHOLE = HEALTHY_TEXT.replace(".", " [1].")


async def add_model(product, name, server, **options):
    await product.run(f"model add {name} --base-url {server.base_url} --model {server.model} --no-check")
    if options:
        await product.db.execute("UPDATE models SET options = %s WHERE name = %s", [json.dumps(options), name])


@pytest.fixture
async def office(new_product):
    product = await new_product()
    await product.add("hr", {"leave.md": "Staff get 10 days of annual leave."})
    return product


@pytest.fixture
def backup():
    with closing(FaultServer("healthy")) as server:
        yield server


async def shown_in_chat(product):
    """The text as the chat has drawn it by the time the answer ends, and the events."""
    draft, events = Draft(None), [event async for event in await product.turn(QUESTION)]
    for event in events[:-1]:
        draft.take(event)
    return draft.text, events


def frames_of(reply):
    frames = [frame.split("\n") for frame in reply.text.strip().split("\n\n")]
    return [(name.removeprefix("event: "), json.loads(data.removeprefix("data: "))) for name, data in frames]


@pytest.mark.slow
@pytest.mark.parametrize("door", ["chat", "api"])
async def test_1000_turns_at_20_at_a_time_give_1000_whole_single_answers(office, backup, door):
    client, answers, reached = await office.client(), Counter(), {}

    async def ask():
        if door == "api":
            reply = (await client.post("/api/v1/ask", json={"question": QUESTION})).json()
            return reply["answer"], reply["status"], len(reply["notices"])
        text, events = await shown_in_chat(office)
        assert text == HEALTHY_TEXT
        return events[-1].text, events[-1].status, len(events[-1].notices)

    async def keep_asking(turns):
        for _ in turns:
            answer = await ask()
            answers[answer] += 1

    for number, fault in enumerate(FAULTS):
        with closing(FaultServer(fault)) as faulty:
            await office.db.execute("DELETE FROM models")
            # The breaker closes again at once, so that the fault is met throughout and not only by the first turns.
            await add_model(office, fault, faulty, first_token_seconds=1, timeout_seconds=1, open_seconds=0.1)
            await add_model(office, "backup", backup)
            turns = iter(range(number, 1000, len(FAULTS)))
            await asyncio.gather(*(keep_asking(turns) for _ in range(20)))
            reached[fault] = faulty.requests

    assert answers == {(WHOLE, "answered", 0): 1000}
    assert [fault for fault, requests in reached.items() if not requests] == ["refused"]


async def test_a_failure_in_mid_answer_takes_the_text_back_and_both_calls_are_recorded(office, backup):
    with closing(FaultServer("cut")) as faulty:
        await add_model(office, "first", faulty)
        await add_model(office, "backup", backup)
        text, events = await shown_in_chat(office)
    draft = Draft(events[0].message_id)
    for event in events[: events.index(Reset()) + 1]:
        draft.take(event)
    assert answer_view(draft, "en").steps[f"{draft.message_id}-text"]["output"] == ""
    assert (text, events[-1].usage.model_calls) == (HEALTHY_TEXT, 2)
    calls = await office.db.rows(
        "SELECT model, succeeded, agent FROM model_calls WHERE trace_id = %s ORDER BY id", [events[0].trace_id]
    )
    assert [tuple(call.values()) for call in calls] == [("first", False, "default"), ("backup", True, "default")]


@pytest.mark.parametrize("resets", [False, True])
async def test_a_stream_that_cannot_take_text_back_ends_with_an_error(office, backup, resets):
    with closing(FaultServer("cut")) as faulty:
        await add_model(office, "first", faulty)
        await add_model(office, "backup", backup)
        request = {"question": QUESTION, "stream": True, "resets": resets}
        frames = frames_of(await (await office.client()).post("/api/v1/ask", json=request))
    if resets:
        assert ("reset", {}) in frames
        assert frames[-1][1]["answer"] == WHOLE
    else:
        assert (frames[-1][0], frames[-1][1]["error"]["code"], backup.requests) == ("error", "model_failure", 0)


async def test_when_every_model_breaks_off_the_person_gets_the_evidence_and_a_notice(office):
    with closing(FaultServer("cut")) as faulty:
        await add_model(office, "only", faulty)
        text, events = await shown_in_chat(office)
    assert text == events[-1].text == "Quoted from your documents:\n\n> Staff get 10 days of annual leave. [1]"
    assert [(notice.code, notice.is_error) for notice in events[-1].notices] == [("model_failure", True)]


async def test_reasoning_is_folded_apart_from_the_answer_and_kept_out_of_history(office, chat_server):
    line = f"model add m --base-url {chat_server.base_url} --model {chat_server.model} --no-check"
    await office.run(line, values={"key": chat_server.api_key})
    chat_server.reply(["<think>Let me ", "ponder.</think>", "Ten days [1]."])
    chat_server.reply('{"questions": []}')
    chat_server.reply("Yes.")
    first = await office.ask(QUESTION)
    await office.ask("Really?", conversation_id=first.conversation_id)
    assert (first.text, first.reasoning) == ("Ten days [1].", "Let me ponder.")
    assert "ponder" not in str(chat_server.requests[1:])

    stored: Answer = (await stored_answers(office.db, await office.principal(), first.conversation_id))[
        first.message_id
    ].answer
    draft = Draft(first.message_id)
    draft.take(stored)
    step = answer_view(draft, "zh").steps[f"{first.message_id}-reasoning"]
    assert (step["type"], step["name"], step["output"]) == ("tool", "思考过程", "Let me ponder.")


async def test_the_default_agents_small_model_writes_summaries(office, backup):
    with closing(FaultServer("healthy")) as small:
        await add_model(office, "main", backup)
        await add_model(office, "small", small)
        await office.run("agent set default small_model=small")
        question = await office.run("kb set hr summary=on")
        assert "1 call to small" in question.text.en
        await office.run(question.line)
        await office.until("SELECT summary IS NOT NULL FROM versions")
        assert (small.requests, backup.requests) == (1, 0)


async def test_the_agents_own_model_goes_first_and_a_spent_quota_stops_the_call(office, backup):
    with closing(FaultServer("healthy")) as chosen:
        await add_model(office, "first", backup)
        await add_model(office, "chosen", chosen)
        await office.run("agent set default model=chosen")
        await office.run("user set admin daily_calls=1")
        client = await office.client()
        statuses = [(await client.post("/api/v1/ask", json={"question": QUESTION})).status_code for _ in range(2)]
        assert (statuses, chosen.requests, backup.requests) == ([200, 429], 1, 0)


async def test_a_follow_up_goes_to_the_chat_model_when_the_vision_model_is_down(office, backup):
    with closing(FaultServer("401")) as eyes:
        await add_model(office, "main", backup)
        await office.run(f"model add eyes --kind vision --base-url {eyes.base_url} --model {eyes.model} --no-check")
        first = await office.ask("What is this?", pictures=[b"picture"])
        assert (first.notices[-1].code, backup.requests) == ("model_failure", 0)
        later = await office.ask(QUESTION, conversation_id=first.conversation_id)
    assert (later.text, [notice.code for notice in later.notices]) == (WHOLE, ["pictures_unseen"])


async def test_an_answer_that_ran_into_the_output_limit_says_so(office, chat_server):
    line = f"model add m --base-url {chat_server.base_url} --model {chat_server.model} --no-check"
    await office.run(line, values={"key": chat_server.api_key})
    choice = {"index": 0, "delta": {"content": "Staff get"}, "finish_reason": "length"}
    chat_server.send(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n")
    assert [notice.code for notice in (await office.ask(QUESTION)).notices] == ["cut_short"]
