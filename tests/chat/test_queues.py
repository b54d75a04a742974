"""Messages that arrive while a reply is being written."""

import asyncio
from uuid import uuid4

import pytest

from sparkx.chat.queues import MOST_WAITING

pytestmark = pytest.mark.slow


async def post(client, text):
    await client.socket.emit("client_message", {"message": {"id": str(uuid4()), "output": text}})


def page(client):
    """The person's messages, with a dash for each reply or note."""
    top = [step for step in client.steps.values() if "parentId" not in step]
    return [step["output"] if step["type"] == "user_message" else "-" for step in top]


async def begin_an_endless_answer(client, model):
    model.reply_endlessly(first=["Green [1]. "])
    await client.send("Which glaze?", await client.upload("glaze.txt", b"The glaze is green."), until="stream_start")


async def test_messages_sent_at_once_are_answered_and_stored_in_order(admin, open_client):
    lines = ["/help", "/kb list", "/key list", "/status"]
    for line in lines:
        await post(admin, line)
    await admin.wait(lambda: sum(card.get("kind") == "result" for card in admin.props("Card")) == len(lines))
    await admin.wait(lambda: admin.events[-1][0] == "task_end")
    reloaded = await open_client(threadId=admin.thread_id)
    assert page(admin) == page(reloaded) == [part for line in lines for part in (line, "-")]


async def test_a_second_tabs_message_waits_in_sight_and_stop_lets_it_begin(admin, open_client, model):
    await begin_an_endless_answer(admin, model)
    second = await open_client(threadId=admin.thread_id)
    await post(second, "/user create kim --password typed-in-line")
    await admin.wait(lambda: "Waiting" in str(admin.card))
    third = await open_client(threadId=admin.thread_id)
    assert page(admin)[-2:] == page(third)[-2:] == ["/user create kim --password ***", "-"]

    await admin.emit("stop")
    await asyncio.to_thread(model.wait_for_disconnect)
    assert admin.props("Sources")[0]["notices"][-1]["text"] == "You stopped this answer."
    assert (admin.card["kind"], "Waiting" in str(admin.props("Card"))) == ("result", False)
    assert "typed-in-line" not in str(admin.events)


async def test_a_full_queue_refuses_one_message_and_answers_the_rest(admin, model):
    await begin_an_endless_answer(admin, model)
    for _ in range(MOST_WAITING + 1):
        await post(admin, "/key list")
    await admin.wait(lambda: "waiting already" in str(admin.card))
    await admin.emit("stop")
    assert sum(card.get("title") == "API keys" for card in admin.props("Card")) == MOST_WAITING
