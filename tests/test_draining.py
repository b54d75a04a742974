"""Too many questions at once, and SIGTERM."""

import asyncio
from contextlib import closing

import pytest

from tests.chat.client import ChatClient
from tests.support.flows import answer, flow_of, node, until
from tests.support.postgres import run_sql
from tests.support.service import Service


async def test_beyond_a_bounded_queue_a_question_is_told_busy_and_those_in_it_are_answered(new_product, chat_server):
    model = {"llm_base_url": chat_server.base_url, "llm_model": chat_server.model, "llm_api_key": chat_server.api_key}
    product = await new_product(embedder="none", max_answers=1, max_waiting=1, **model)
    await product.run("agent set default knowledge=none")
    chat_server.reply_endlessly()
    chat_server.reply("Second.")
    first, second = (asyncio.create_task(product.ask(f"Write poem {n}")) for n in (1, 2))
    await until(lambda: chat_server.requests and product.services.admission.waiting)
    refused = await (await product.client()).post("/api/v1/ask", json={"question": "Write poem 3", "stream": True})
    assert (refused.status_code, refused.json()["error"]["code"], refused.headers["Retry-After"]) == (503, "busy", "5")
    running, waiting = (first, second) if "poem 1" in str(chat_server.requests[0]) else (second, first)
    running.cancel()
    assert (await waiting).text == "Second."


@pytest.mark.slow
async def test_at_the_end_of_draining_an_answer_is_kept_with_its_reason_and_a_flow_is_handed_back(
    new_server, chat_server, tmp_path
):
    own = {"SPARKX_EMBEDDER": "none", "SPARKX_DRAIN_SECONDS": "1", "SPARKX_ALLOWED_HOSTS": "127.0.0.1"}
    server = await asyncio.to_thread(new_server(**own, **chat_server.environment).start)
    url, tabs = server.environment["SPARKX_DATABASE_URL"], [ChatClient(server.url) for _ in range(2)]
    with closing(Service()) as service:
        for tab in tabs:
            await tab.log_in("admin", server.admin_password)
        await tabs[0].connect()
        text = flow_of("a", a=node("http", "b", url=f"{service.url}/?held"), b=answer("Done."))
        await tabs[0].send("/flow import held", await tabs[0].upload("held.yaml", text))
        for line in ("/flow publish held", "/agent set default knowledge=none"):
            await tabs[0].send(line)
        chat_server.reply_endlessly(first=["So far, "])
        await tabs[0].send("Write a long poem", until="stream_start")
        await tabs[1].connect(chatProfile="held")
        await tabs[1].send("Go", until="task_start")
        await until(lambda: service.requests)

        server.process.terminate()
        assert await asyncio.to_thread(server.process.wait, 60) == 0
        [(details,)] = run_sql(url, "SELECT details FROM messages WHERE text LIKE 'So far%'")
        assert "The server shut down" in str(details)
        assert run_sql(url, "SELECT status FROM runs") == [("queued",)]
        service.release.set()
        worker = server.spawn("worker")
        await until(lambda: run_sql(url, "SELECT status FROM runs") == [("finished",)])
        worker.terminate()
        worker.wait()
    for tab in tabs:
        await tab.close()
