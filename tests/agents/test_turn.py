import asyncio
import re
from contextlib import aclosing

import pytest

from sparkx.agents.history import stored_answers
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.events import Started, Token
from tests.support.documents import make_pdf
from tests.support.server import free_port

HANDBOOK = {
    "leave.pdf": make_pdf(["Welcome to the company.", "Offices close at six. Staff get 10 days of annual leave."]),
    "pets.md": "# Pets\n\nDogs are welcome on Fridays. Cats stay at home.",
}
QUESTION = "How many days of annual leave do staff get?"


async def stored(product, conversation_id):
    found = await stored_answers(product.db, await product.principal(), conversation_id)
    return [each.answer for each in found.values()]


@pytest.fixture
async def writer(product_with_model):
    await product_with_model.add("hr", HANDBOOK)
    return product_with_model


async def test_without_a_model_the_answer_quotes_and_says_so(product):
    await product.add("hr", HANDBOOK)
    reply = await product.ask(QUESTION)
    assert reply.text == "Quoted from your documents:\n\n> Staff get 10 days of annual leave. [1]"
    assert [(each.n, each.kb, each.document, each.page) for each in reply.citations] == [(1, "hr", "leave.pdf", 2)]
    assert [(notice.code, notice.command) for notice in reply.notices] == [("quoted", "model add")]
    assert (await product.ask("员工每年有几天年假？")).text.startswith("以下摘自您的文档：\n\n> Staff get 10 days")


async def test_an_unrelated_question_finds_nothing(product):
    await product.add("hr", HANDBOOK)
    reply = await product.ask("Which volcano erupted in Iceland?")
    assert (reply.status, reply.citations) == ("no_evidence", ())


async def test_a_documents_own_markup_stays_text_in_a_quotation(product):
    await product.add("hr", {"a.txt": "Leave is 2*5 days[3] ![x](http://127.0.0.1:1/x) per snake_case."})
    assert r"2\*5 days\[3\] !\[x\](http://127.0.0.1:1/x) per snake_case. [1]" in (await product.ask("leave days")).text


async def test_b20_prompt_and_display_share_one_numbering_and_unknown_markers_are_dropped(writer, chat_server):
    chat_server.reply(["Staff get 10 days [", "1][5]. Dogs come on Fridays [7", ", 2]."])
    events = [event async for event in await writer.turn(QUESTION)]
    reply = events[-1]
    assert reply.text == "".join(e.text for e in events if isinstance(e, Token))
    assert reply.text == "Staff get 10 days [1]. Dogs come on Fridays [2]."
    numbered = re.findall(r"^\[(\d)\] (\S+)", chat_server.requests[0]["messages"][-1]["content"], re.MULTILINE)
    assert numbered == [(str(each.n), each.document) for each in reply.citations]
    assert [each.quote for each in reply.citations] == [
        "Staff get 10 days of annual leave.",
        "Dogs are welcome on Fridays.",
    ]
    assert (reply.citations[0].page, reply.usage.model_calls) == (2, 1)
    assert reply.usage.input_tokens > 0


async def test_b21_each_answer_comes_back_with_its_own_citations(product):
    await product.add("hr", HANDBOOK)
    first = await product.ask(QUESTION)
    second = await product.ask("When are dogs welcome?", conversation_id=first.conversation_id)
    assert (first.citations[0].document, second.citations[0].document) == ("leave.pdf", "pets.md")
    assert await stored(product, first.conversation_id) == [first, second]
    spans = await product.db.value("SELECT spans FROM traces WHERE id = %s", [second.trace_id])
    assert {"keyword", "vector", "fuse", "expand"} <= {span["name"] for span in spans}


async def test_a_reply_without_markers_gets_the_source_that_holds_it_and_a_refusal_gets_none(writer, chat_server):
    chat_server.reply("Dogs are welcome on Fridays.")
    chat_server.reply("The sources do not mention parrots.")
    assert [each.document for each in (await writer.ask(QUESTION)).citations] == ["pets.md"]
    assert (await writer.ask("Are parrots welcome as pets?")).citations == ()


async def test_a_copied_figure_is_enough_to_find_the_source_of_an_unmarked_reply(writer, chat_server):
    await writer.add("hr", {"report.md": "| Item | Amount |\n|-|-|\n| Revenue | 170,360,448.00 |"})
    chat_server.reply("第一季度公司的营业收入是170,360,448.00。")
    assert [each.quote for each in (await writer.ask("Revenue?")).citations] == ["| Revenue | 170,360,448.00 |"]


async def test_the_last_four_turns_are_the_history(writer, chat_server):
    conversation_id = None
    for number in range(6):
        chat_server.reply(f"Answer {number} [1].")
        conversation_id = (await writer.ask(f"{number}. {QUESTION}", conversation_id=conversation_id)).conversation_id
    earlier = [message["content"] for message in chat_server.requests[-1]["messages"][1:-1]]
    assert earlier == [text for number in range(1, 5) for text in (f"{number}. {QUESTION}", f"Answer {number}.")]


async def test_an_answer_from_a_deleted_document_is_not_shown_to_the_model_again(writer, chat_server):
    chat_server.reply("Staff get 10 days [1].")
    chat_server.reply("Dogs are welcome on Fridays [1].")
    first = await writer.ask(QUESTION)
    await writer.run("doc delete hr leave.pdf --yes")
    await writer.ask("Say that again. Are dogs welcome?", conversation_id=first.conversation_id)
    assert "10 days" not in str(chat_server.requests[-1])


@pytest.mark.parametrize("how", ["cancel", "close"])
async def test_stopping_closes_the_models_stream_and_keeps_the_partial_answer(writer, chat_server, how):
    chat_server.reply_endlessly(first=["Staff get 10 days [1]. "])
    seen, flowing = [], asyncio.Event()

    async def read():
        async with aclosing(await writer.turn(QUESTION)) as events:
            async for event in events:
                seen.append(event)
                if isinstance(event, Token) and "more" in event.text:
                    flowing.set()
                    if how == "close":
                        return

    reader = asyncio.create_task(read())
    await flowing.wait()
    if how == "cancel":
        reader.cancel()
    await asyncio.wait([reader])
    await asyncio.to_thread(chat_server.wait_for_disconnect)
    assert isinstance(seen[0], Started)
    (partial,) = await stored(writer, seen[0].conversation_id)
    assert (partial.status, partial.citations[0].document) == ("stopped", "leave.pdf")
    assert partial.text.startswith("Staff get 10 days [1]. more")


async def test_an_unreachable_model_gives_one_line_and_the_quoted_evidence(new_product):
    product = await new_product(llm_base_url=f"http://127.0.0.1:{free_port()}/v1", llm_model="gone")
    await product.add("hr", HANDBOOK)
    reply = await product.ask(QUESTION)
    (notice,) = reply.notices
    assert "> Staff get 10 days" in reply.text
    assert notice.is_error
    assert "gone" in notice.text.en
    assert "\n" not in notice.text.en


async def test_where_text_cannot_be_taken_back_a_reply_cut_short_is_kept_and_marked(writer, chat_server):
    chat_server.reply("Staff get 10", finish=False)
    reply = await writer.ask(QUESTION, resettable=False)
    assert (reply.text, reply.status, reply.notices[0].is_error) == ("Staff get 10", "stopped", True)


async def test_bad_questions_store_nothing(product):
    with pytest.raises(InvalidInput):
        await product.ask(" \0 ")
    with pytest.raises(NotFound, match="no agent named"):
        await product.ask("Hello?", agent="nobody")
    assert await product.db.value("SELECT count(*) FROM conversations") == 0


@pytest.mark.slow
async def test_real_llama_cpp_answers_from_the_document(new_product, llama_server):
    product = await new_product(llm_base_url=llama_server.base_url, llm_model=llama_server.model)
    await product.add("hr", HANDBOOK)
    reply = await product.ask(QUESTION)
    assert re.search(r"\b(10|ten)\b", reply.text), reply.text
    assert (reply.usage.model_calls, reply.notices) == (1, ())
