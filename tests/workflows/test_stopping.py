"""Stop, kill -9 and a frozen worker."""

import asyncio
import signal

import pytest

from tests.support.flows import answer, flow_of, node, nodes_of, publish, until


async def test_stop_closes_every_connection_begins_nothing_and_names_what_may_have_happened(
    product, chat_server, service
):
    text = flow_of(
        "paid",
        paid=node("llm", ["write", "get", "post"], prompt="first"),
        write=node("llm", "after", prompt="second", retries=3),
        get=node("http", "after", url=f"{service.url}/get?held", retries=3),
        post=node("http", "after", url=f"{service.url}/post?held", method="POST", on_error="after"),
        after=node("http", "say", url=f"{service.url}/after"),
        say=answer("{{ paid.text }} {{ write.text }}"),
    )
    await publish(product, "busy", text)
    chat_server.reply("One")
    chat_server.reply_endlessly()
    asking = asyncio.create_task(product.ask("go", agent="busy"))
    await until(lambda: len(service.requests) == 2 and len(chat_server.requests) == 2)
    await product.run(f"run stop {await product.db.value('SELECT id FROM runs')}")
    reply = await asking
    await asyncio.to_thread(chat_server.wait_for_disconnect)
    await until(lambda: len(service.left) == 2)
    assert (reply.status, len(service.requests), len(chat_server.requests)) == ("stopped", 2, 2)
    assert {each.tool: each.is_uncertain for each in reply.steps} == {"HTTP GET": False, "HTTP POST": True}
    assert "HTTP POST began and gave no result" in reply.notices[0].text.en
    statuses = {key: each["status"] for key, each in (await nodes_of(product, reply)).items()}
    assert statuses == {"start": "done", "paid": "done", "write": "stopped", "get": "stopped", "post": "stopped"}

    service.release.set()
    chat_server.reply("Two")
    steps = (await product.run(f"run resume {reply.run_id} --wait", door="api")).data["steps"]
    [doubtful] = [each["id"] for each in steps if each["status"] == "needs_checking"]
    assert (await product.run(f"run done {doubtful}", door="api")).data["answer"] == "One Two"
    assert service.counts == {"/get": 2, "/post": 1, "/after": 1}


async def test_whoever_stops_following_an_answer_stops_its_run(product, service):
    await publish(product, "held", flow_of("a", a=node("http", "b", url=f"{service.url}/?held"), b=answer("x")))
    asking = asyncio.create_task(product.ask("go", agent="held"))
    await until(lambda: service.requests)
    asking.cancel()
    await product.until("SELECT status = 'stopped' FROM runs")
    await until(lambda: service.left)


@pytest.mark.slow
async def test_a_run_outlasts_two_kills_and_a_freeze_and_pays_for_no_finished_node_twice(
    new_product, new_server, database_url, chat_server, service, tmp_path
):
    """This process has no worker, and only watches."""
    product = await new_product(embedder="none", worker=False)
    text = flow_of(
        "first",
        first=node("llm", "ask", prompt="first"),
        ask=node("ask", ["second", "slow"], question="{{ first.text }}?"),
        second=node("llm", "book", prompt="{{ ask.text }}"),
        slow=node("http", "book", url=f"{service.url}/slow?held"),
        book=node("http", "say", url=f"{service.url}/book", method="POST"),
        say=answer("{{ first.text }} {{ second.text }}"),
    )
    await publish(product, "long", text)
    own = {"SPARKX_DATABASE_URL": database_url, "SPARKX_EMBEDDER": "none", "SPARKX_ALLOWED_HOSTS": "127.0.0.1"}
    server = new_server(**own, **chat_server.environment, SPARKX_HOME=str(tmp_path / "home"))
    for reply in ("One", "Two"):
        chat_server.reply(reply)
    await asyncio.to_thread(server.start)
    run_id = (await product.run("flow run long --input go", door="api")).data["run_id"]
    await product.until("SELECT status = 'needs_input' FROM runs")
    server.process.kill()
    server.process.wait()
    assert await product.db.value("SELECT count(*) FROM checkpoints WHERE thread_id = %s", [run_id])

    await asyncio.to_thread(server.start)
    await product.run(f"run resume {run_id} --input yes", door="api")
    await product.until("SELECT status = 'done' FROM flow_steps WHERE key = 'second'")
    await until(lambda: service.counts["/slow"] == 1)
    server.process.kill()

    workers = [server.spawn("worker")]
    try:
        await until(lambda: service.counts["/slow"] == 2)
        workers[0].send_signal(signal.SIGSTOP)
        workers.append(server.spawn("worker"))
        await until(lambda: service.counts["/slow"] == 3)
        workers[0].send_signal(signal.SIGCONT)
        service.release.set()
        await product.until("SELECT status = 'finished' FROM runs")
        await product.until("SELECT count(*) = 0 FROM procrastinate_jobs WHERE args ? 'run_id'")
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    assert (await product.run(f"run show {run_id}")).data["output"] == "One Two"
    assert (len(chat_server.requests), service.counts["/book"]) == (2, 1)
