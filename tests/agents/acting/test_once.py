"""Side effects happen once: across kill -9, a freeze and Stop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from sparkx.agents.recovery import Recovery
from sparkx.runs.lease import LeaseLost
from tests.support.server import until

pytestmark = pytest.mark.slow


def test_kill_9_before_during_and_after_a_write_never_runs_it_twice(new_server, chat_server, lab):
    server = new_server(SPARKX_EMBEDDER="none", **chat_server.environment).start()
    api, url = server.client(), server.environment["SPARKX_DATABASE_URL"]

    def command(line):
        return api.post("/api/v1/commands", json={"line": line}).raise_for_status().json()["data"]

    def waiting_to_write(text, seconds=0):
        chat_server.call(("lab_write", {"text": text, "seconds": seconds}))
        reply = api.post("/api/v1/ask", json={"question": f"Write {text}"}).json()
        return reply["run_id"], f"/api/v1/approvals/{reply['steps'][0]['id']}"

    command(f"mcp add lab --url {lab.url}")
    command("agent set default tools=lab")
    unanswered, approved = waiting_to_write("unanswered"), waiting_to_write("approved")
    during, after = waiting_to_write("during", 60), waiting_to_write("after")
    approve = {"decision": "approve"}
    with ThreadPoolExecutor() as pool, psycopg.connect(url, autocommit=True) as db:
        pool.submit(api.post, during[1], json=approve)
        until(lambda: lab.writes == ["during"])
        chat_server.hang()
        pool.submit(api.post, after[1], json=approve)
        until(lambda: not chat_server.steps)
        # The approval is committed, and the process is held just as it records that the call begins.
        db.execute("""
            CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NEW; END $$;
            CREATE TRIGGER hold BEFORE UPDATE ON tool_calls FOR EACH ROW WHEN (NEW.status = 'running')
            EXECUTE FUNCTION hold(); SELECT pg_advisory_lock(7)""")
        pool.submit(api.post, approved[1], json=approve)
        until(lambda: db.execute("SELECT 1 FROM pg_locks WHERE objid = 7 AND NOT granted").fetchone())
        server.process.kill()
        server.process.wait()
        db.execute("SELECT pg_advisory_unlock(7); DROP TRIGGER hold ON tool_calls")
    assert lab.writes == ["during", "after"]

    for _ in range(4):
        chat_server.reply("Written.")
    server.start()
    states = {approved: "finished", after: "finished", during: "needs_input", unanswered: "needs_input"}
    until(lambda: all(command(f"run show {run}")["status"] == status for (run, _), status in states.items()))
    assert [each["status"] for each in api.get("/api/v1/approvals").json()["approvals"]] == [
        "waiting",
        "needs_checking",
    ]
    assert command(f"run show {after[0]}")["spent"]["model_calls"] == 3
    assert api.post(during[1], json=approve).status_code == 409
    assert api.post(during[1], json={"decision": "done"}).json()["answer"] == "Written."
    assert api.post(unanswered[1], json=approve).json()["answer"] == "Written."
    assert sorted(lab.writes) == ["after", "approved", "during", "unanswered"]
    server.stop()


@pytest.mark.parametrize("idempotent", [True, False])
async def test_a_process_that_lost_its_lease_is_shut_out_and_a_repeat_has_the_same_key(
    acting, chat_server, lab, idempotent
):
    await acting.run(f"tool set lab.write safe=on idempotent={'on' if idempotent else 'off'}")
    chat_server.call(("lab_write", {"text": "x", "seconds": 3}))
    chat_server.reply("Written.")
    asking = asyncio.create_task(acting.ask("Write x"))
    await lab.until(lambda: lab.writes)
    async with acting.db.transaction() as tx:
        await tx.execute("UPDATE runs SET lease_until = now() - interval '1 second'")
        await Recovery(type("Frozen", (), {"db": tx}), {}).queue_abandoned()
    with pytest.raises(LeaseLost):
        await asking
    if not idempotent:
        await acting.until("SELECT 1 FROM runs WHERE status = 'needs_input'")
        assert lab.writes == ["x"]
        await acting.run(f"run retry {await acting.db.value('SELECT id FROM tool_calls')}", door="shell")
    await acting.until("SELECT 1 FROM runs WHERE status = 'finished'")
    assert [event["key"] for event in lab.events("write")] == [
        str(await acting.db.value("SELECT id FROM tool_calls"))
    ] * 2


@pytest.mark.parametrize("by_command", [False, True])
async def test_stop_during_a_tool_leaves_a_conversation_that_goes_on(acting, chat_server, lab, by_command):
    await acting.run("tool set lab.write safe=on")
    chat_server.call(("lab_write", {"text": "x", "seconds": 60}))
    asking = asyncio.create_task(acting.ask("Write x"))
    await lab.until(lambda: lab.writes)
    [run] = (await acting.run("run")).data["runs"]
    await acting.run(f"run stop {run['run_id']}") if by_command else asking.cancel()
    await asyncio.wait([asking])
    await lab.until(lambda: lab.events("cancelled"))
    shown = (await acting.run(f"run show {run['run_id']}")).data
    assert (shown["status"], shown["steps"][0]["status"], shown["steps"][0]["is_uncertain"]) == (
        "stopped",
        "stopped",
        True,
    )
    chat_server.reply('{"questions": ["Where is the order that I placed on the website last week?"]}')
    chat_server.reply("Which order do you mean?")
    conversation = await acting.db.value("SELECT id FROM conversations")
    reply = await acting.ask("Where is the order that I placed on the website last week?", conversation_id=conversation)
    assert (reply.status, lab.writes) == ("answered", ["x"])
