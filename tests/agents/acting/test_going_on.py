"""What a run leaves for the later turns of its conversation."""

import asyncio

import pytest

from sparkx.runs.store import NotWaiting

pytestmark = pytest.mark.slow

TICKET = ("desk_file_ticket", {"order_id": "A-1001", "summary": "Scratched"})


async def test_after_stop_the_model_knows_what_ran_and_a_doubtful_call_needs_approval(acting, chat_server, lab):
    slow = ("lab_write", {"text": "y", "seconds": 60})
    await acting.run("tool set lab.write safe=on")
    chat_server.call(("lab_write", {"text": "x"}))
    chat_server.call(slow)
    asking = asyncio.create_task(acting.ask("Write x and y to the lab"))
    await lab.until(lambda: len(lab.writes) == 2)
    asking.cancel()
    await asyncio.wait([asking])

    chat_server.call(slow)
    conversation = await acting.db.value("SELECT id FROM conversations")
    reply = await acting.ask("Please finish writing the remaining lab entries", conversation_id=conversation)
    told = str(chat_server.requests[-1]["messages"])
    assert '{"text": "x"}: done' in told
    assert "60}: may have taken effect" in told
    assert (reply.status, len(lab.writes)) == ("needs_input", 2)


async def test_stopping_an_idempotent_call_raises_no_doubt(acting, chat_server):
    await acting.run("tool set lab.slow_read idempotent=on")
    await acting.run("agent set default max_seconds=2")
    chat_server.call(("lab_slow_read", {"seconds": 20}))
    assert [each.code for each in (await acting.ask("Read the lab")).notices] == ["budget_seconds"]


async def test_a_call_proposed_again_replaces_its_card(acting, chat_server, desk):
    chat_server.call(TICKET)
    first = await acting.ask("File a ticket for order A-1001")
    chat_server.call(TICKET)
    second = await acting.ask("Please file a ticket for order A-1001 now", conversation_id=first.conversation_id)
    chat_server.reply("Filed.")
    await acting.decide(second.steps[0])
    with pytest.raises(NotWaiting):
        await acting.decide(first.steps[0])
    assert len(desk.tickets) == 1


async def test_a_question_asked_after_an_older_card_gets_its_answer(acting, chat_server):
    await acting.run("agent set default tools=desk,person")
    chat_server.call(TICKET)
    first = await acting.ask("File a ticket for order A-1001")
    await acting.ask("Thanks", conversation_id=first.conversation_id)
    chat_server.call(("person_ask", {"question": "Which colour?"}))
    await acting.decide(first.steps[0])
    chat_server.reply("Red it is.")
    reply = await acting.ask("red", conversation_id=first.conversation_id)
    assert (reply.run_id, reply.text) == (first.run_id, "Red it is.")


async def test_a_long_result_from_documents_leaves_no_copy(product_with_model, chat_server):
    product = product_with_model
    rows = "".join(f"{'keeper of the northern kiln ' * 2}{n},{4000 + n}\n" for n in range(190))
    await product.add("pay", {"pay.csv": f"name,crowns\n{rows}"})
    await product.run("agent set default tools=tables")
    chat_server.call(("tables_query", {"sql": "SELECT * FROM pay"}))
    chat_server.reply("Done.")
    [step] = (await product.ask("Zxqv?")).steps
    assert ("fewer rows" in step.result, step.files) == (True, ())


async def test_every_skill_is_described_and_a_deleted_one_leaves_its_agents(product_with_model, chat_server):
    product, names = product_with_model, [f"skill-{n}" for n in range(6)]
    for name in names:
        manifest = f"---\nname: {name}\ndescription: {'Use it often. ' * 65}End of {name}.\n---\n\nDo it.\n"
        await product.run("skill add", files={"SKILL.md": manifest})
    await product.run(f"agent set default skills={','.join(names)}")
    chat_server.call(("skills_load", {"name": "skill-5"}))
    chat_server.reply("Done.")
    assert "Do it." in (await product.ask("Zxqv?")).steps[0].result
    assert "End of skill-5." in str(chat_server.requests[0]["tools"])
    await product.run("skill delete skill-5 --yes")
    assert await product.db.value("SELECT settings -> 'skills' FROM agents WHERE NOT is_example") == names[:5]
