import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.served.conftest import PAY, QUESTION, events_in, text_of
from tests.support.server import fault, until

pytestmark = pytest.mark.slow


def held_back(model, first, rest):
    """The model writes `first`, and `rest` once the returned event is set."""
    release = threading.Event()

    def pieces():
        yield first
        release.wait(90)
        yield from rest

    model.reply(pieces(), delay=0.1)
    return release


def with_tools(install, ann):
    install.run(f"agent create {ann.name}")
    install.run(f"agent set {ann.name} tools=knowledge,files,person")
    install.run(f"agent share {ann.name} --user {ann.name}")
    return ann.name


def test_a_follower_picks_up_where_its_connection_dropped(install, ann, model):
    release = held_back(model, "The kiln ", ["master ", "earns ", "4217 ", "crowns ", "a month [1]."])
    accepted = ann.post("runs", json=QUESTION)
    run = f"runs/{accepted.json()['run_id']}"
    assert (accepted.status_code, accepted.headers["location"]) == (202, f"/api/v1/{run}")
    before = ann.follow(run, leave_at="token")
    assert [ann.data("GET", run)[name] for name in ("status", "output")] == ["running", None]
    release.set()
    events = before + ann.follow(run, before[-1][0])
    assert [number for number, *_ in events] == list(range(1, len(events) + 1))
    last, name, done = events[-1]
    assert (name, done["status"], done["spent"]["model_calls"]) == ("done", "finished", 1)
    assert (
        text_of(events) == done["output"] == done["reply"]["answer"] == "The kiln master earns 4217 crowns a month [1]."
    )
    assert [each["quote"] for each in done["reply"]["citations"]] == [PAY]
    assert done == ann.data("GET", run)
    assert all(ann.follow(run, seen) == events[seen:] for seen in range(last))
    assert ann.get(f"{run}/events", headers={"Last-Event-ID": str(last)}).status_code == 204
    for wrong in (str(last + 1), "-1", "x"):
        assert fault(ann.get(f"{run}/events", headers={"Last-Event-ID": wrong})) == (422, "invalid_input")
    assert [f"runs/{each['run_id']}" for each in ann.data("GET", "runs")["runs"]] == [run]
    for method, path in (("GET", run), ("GET", f"{run}/events"), ("POST", f"{run}/stop")):
        assert fault(install.admin.request(method, path)) == (404, "not_found")


def test_what_can_be_refused_is_never_queued(ann):
    assert fault(ann.post("runs", json={"question": " "})) == (422, "invalid_input")
    for wrong in ({"agent": "nobody"}, {"kbs": ["none"]}, {"conversation_id": "0" * 32}):
        assert fault(ann.post("runs", json=QUESTION | wrong)) == (404, "not_found")
    assert ann.data("GET", "runs")["runs"] == ann.data("GET", "conversations")["conversations"] == []


def test_stopping_a_run_that_works_and_one_that_is_queued_behind_it(ann, model):
    model.reply_endlessly()
    working = ann.submit()
    queued = ann.submit(conversation_id=ann.follow(working, leave_at="token")[0][2]["conversation_id"])
    assert ann.data("POST", f"{queued}/stop")["status"] == "stopped"
    assert [(name, data["output"]) for _, name, data in ann.follow(queued)] == [("done", None)]
    ann.data("POST", f"{working}/stop")
    model.wait_for_disconnect()
    events = ann.follow(working)
    done = events[-1][2]
    assert (done["status"], done["reply"]["status"], done["error"]) == ("stopped", "stopped", None)
    assert text_of(events).strip() == done["output"].strip() != ""
    assert fault(ann.post(f"{working}/stop")) == (409, "conflict")


def test_a_run_ends_at_its_time_limit_and_with_its_key(install, ann, model):
    install.run(f"agent create {ann.name}")
    install.run(f"agent share {ann.name} --user {ann.name}")
    install.run(f"agent set {ann.name} max_seconds=1")
    model.reply_endlessly()
    late = ann.settled(ann.submit(agent=ann.name))
    assert (late["status"], late["reply"]["notices"][-1]["code"]) == ("stopped", "budget_seconds")
    model.steps.clear()
    model.reply_endlessly()
    doomed = install.caller(install.key(ann.name, "doomed"))
    run = doomed.submit()
    doomed.follow(run, leave_at="token")
    with doomed.stream("GET", f"{run}/events") as reply:
        install.run(f"key revoke doomed --user {ann.name} --yes")
        assert events_in(reply)[-1][2]["error"]["code"] == "unauthenticated"
    assert ann.settled(run)["status"] == "stopped"


def test_a_run_waits_for_a_reply_and_for_approvals_under_one_id(install, ann, model):
    model.call(("person_ask", {"question": "Which file?", "choices": ["a.txt"]}))
    run = ann.submit(agent=with_tools(install, ann))
    events = ann.follow(run)
    asking = events[-1][2]
    assert (asking["status"], asking["output"]) == ("needs_input", "Which file?")
    model.call(*(("files_write", {"path": path, "content": "x"}) for path in ("a.txt", "b.txt")))
    assert ann.submit(question="a.txt", conversation_id=asking["conversation_id"]) == run
    events += ann.follow(run, events[-1][0])
    _, first, second = (f"{run}/approvals/{step['id']}" for step in events[-1][2]["steps"])
    assert ann.data("POST", first, {"decision": "approve"})["status"] == "needs_input"
    assert fault(ann.post(first, json={"decision": "approve"})) == (409, "not_waiting")
    model.reply("Saved.")
    ann.data("POST", second, {"decision": "reject"})
    events += ann.follow(run, events[-1][0])
    assert [number for number, *_ in events] == sorted({number for number, *_ in events})
    assert [each[:2] for each in events if each[1] != "done"] == [each[:2] for each in ann.follow(run)[:-1]]
    done = events[-1][2]
    assert (done["status"], text_of(events)) == ("finished", "Saved.")
    assert [step["status"] for step in done["steps"]] == ["done", "done", "rejected"]
    assert (ann.get("files/a.txt").text, ann.get("files/b.txt").status_code) == ("x", 404)


@pytest.mark.parametrize("loss", ["kb unshare {0} --user {0}", "doc delete {0} pay.md --yes"])
def test_nothing_stored_tells_of_a_document_that_was_lost(install, ann, model, loss):
    agent = with_tools(install, ann)
    model.reply([{"reasoning_content": "It says 4217."}, f"{PAY} [1]"])
    cited = ann.settled(ann.submit())
    # The check finds no source for this wording, so nothing is cited.
    model.reply("I do not know, as the documents do not say whether 4217 is right.")
    retried = {"json": QUESTION, "headers": {"Idempotency-Key": "k"}}
    assert ann.post("ask", **retried).json()["citations"] == []
    model.call(("knowledge_read", {"document": "pay.md"}))
    model.call(("files_write", {"path": "a.txt", "content": PAY}))
    copied = ann.settled(ann.submit(question="Zxqv?", agent=agent))
    install.run(f"agent set {agent} tools= evidence=strict")
    named = ann.settled(ann.submit(question="Which glaze does the kiln in Oslo use on Sundays?", agent=agent))
    runs = [f"runs/{each['run_id']}" for each in (cited, copied, named)]

    def telling():
        replies = [ann.get(run + part).text for run in runs for part in ("", "/events")]
        return [("4217 " in text or "pay.md" in text) for text in (*replies, ann.post("ask", **retried).text)]

    assert telling() == [True] * 7
    waiting = ann.follow(runs[1])[-1][0]
    install.run(loss.format(ann.name))
    assert telling() == [False] * 7
    assert [each["code"] for each in ann.data("GET", runs[0])["reply"]["notices"]] == ["lost_sources"]
    ann.data("POST", f"{runs[1]}/stop")
    assert [data["status"] for *_, data in ann.follow(runs[1], waiting)] == ["stopped"]
    if "delete" in loss:
        assert install.sql("SELECT data FROM run_events WHERE run_id = %s AND may_quote", cited["run_id"]) == []


def test_runs_and_their_retries_outlast_a_shutdown_and_kill_9(install, ann, model):
    server, retried = install.server, {"json": QUESTION, "headers": {"Idempotency-Key": "k"}}
    model.reply_endlessly("first ")
    submitted = ann.post("runs", **retried).json()
    run = f"runs/{submitted['run_id']}"
    events = ann.follow(run, leave_at="token")
    install.run(f"user reset-password {ann.name} --yes")
    server.stop()
    model.reply_endlessly("second ")
    server.start()
    events += ann.follow(run, events[-1][0], leave_at="reset")
    events += ann.follow(run, events[-1][0], leave_at="token")
    assert set(text_of(events).split()) == {"second"}
    model.hang()
    with ThreadPoolExecutor() as pool:
        pool.submit(ann.post, "ask", json=QUESTION, headers={"Idempotency-Key": "cut"})
        until(lambda: not model.steps)
        server.process.kill()
        server.process.wait()
    # In place of waiting for the dead process's leases to lapse.
    install.sql("UPDATE runs SET lease_until = now(); UPDATE idempotency_keys SET held_until = now()")
    install.sql("DELETE FROM turn_tickets")
    for _ in range(2):
        model.reply(f"{PAY} [1]")
    server.start()
    assert ann.post("runs", **retried).json() == submitted
    assert ann.data("POST", "ask", QUESTION, headers={"Idempotency-Key": "cut"})["status"] == "answered"
    events += ann.follow(run, events[-1][0])
    assert events == ann.follow(run)
    assert (events[-1][2]["status"], text_of(events)) == ("finished", f"{PAY} [1]")
    said = ann.data("GET", f"conversations/{submitted['conversation_id']}")["messages"]
    assert [each["kind"] for each in said] == ["question", "answer"]
