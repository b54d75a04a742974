import json
from urllib.parse import quote

import pytest

from sparkx.agents.memory.facts import FIRST_TURN
from tests.api.served.conftest import EVERY_SCOPE, PAY, QUESTION
from tests.support.server import fault, until

pytestmark = pytest.mark.slow

APPLICATION = f"--scopes {EVERY_SCOPE}"


def acting_for(install, key, person):
    return install.caller(key, **{"X-SparkX-User": quote(person)})


@pytest.fixture
def people(install, ann):
    """An end user, one whose id differs only in case, their namesake under another key, and the key's own user."""
    shop, desk = (install.key(ann.name, name, APPLICATION) for name in ("shop", "desk"))
    ids = [(shop, "李/bo"), (shop, "李/Bo"), (desk, "李/bo")]
    return [*(acting_for(install, *each) for each in ids), install.caller(shop)]


def test_conversations_runs_and_retries_stay_apart(install, ann, model, people):
    bo, *others = people
    key = {"Idempotency-Key": "same"}
    model.reply(f"{PAY} [1]")
    run = f"runs/{bo.data('POST', 'runs', QUESTION, headers=key)['run_id']}"
    reply = bo.follow(run)[-1][2]["reply"]
    assert [each["quote"] for each in reply["citations"]] == [PAY]
    conversation = reply["conversation_id"]
    attempts = [("GET", path, None) for path in (run, f"{run}/events", f"conversations/{conversation}")]
    attempts += [("POST", route, QUESTION | {"conversation_id": conversation}) for route in ("ask", "runs")]
    attempts += [("PUT", f"messages/{reply['message_id']}/feedback", {"liked": True})]
    for other in others:
        for method, path, body in attempts:
            assert fault(other.request(method, path, json=body)) == (404, "not_found")
        assert other.data("GET", "runs")["runs"] == []
        own = other.data("POST", "ask", {"question": "Hello"}, headers=key)["conversation_id"]
        assert [each["id"] for each in other.data("GET", "conversations")["conversations"]] == [own]
    install.run(f"key revoke shop --user {ann.name} --yes")
    assert fault(bo.get(run)) == (401, "unauthenticated")
    successor = acting_for(install, install.key(ann.name, "shop", APPLICATION), "李/bo")
    assert successor.data("GET", run)["reply"] == reply


def test_memory_stays_apart_and_can_be_erased(install, ann, model, people):
    bo, *others = people
    for line in ("memory enable", "agent create {0}", "agent set {0} knowledge=none long_memory=on"):
        install.run(line.format(ann.name))
    install.run(f"agent share {ann.name} --user {ann.name}")
    stated = "I work in the Berlin office."

    def prompt_for(person, question="Where is my desk?"):
        model.reply("Noted.")
        person.data("POST", "ask", {"question": question, "agent": ann.name})
        return str(model.requests[-1])

    for _ in range(FIRST_TURN - 1):
        prompt_for(bo, stated)
    model.reply("Noted.")
    model.reply(json.dumps({"notes": [{"part": "profile", "text": "Works in Berlin", "quote": stated}]}))
    bo.data("POST", "ask", {"question": stated, "agent": ann.name})
    [fact] = until(lambda: bo.data("GET", "memory")["facts"])
    for other in others:
        assert "Berlin" not in prompt_for(other)
        assert other.data("GET", "memory")["facts"] == []
        assert fault(other.delete(f"memory/{fact['id']}")) == (404, "not_found")
        other.data("DELETE", "memory")
    assert "Berlin" in prompt_for(bo)
    bo.data("DELETE", f"memory/{fact['id']}")
    assert "Berlin" not in prompt_for(bo)


def test_an_end_user_only_reads_and_the_key_pays(install, ann, model, people):
    bo, other = people[:2]
    install.run(f"kb share {ann.name} --user {ann.name} --role owner")
    assert [each["document"] for each in bo.data("POST", "search", {"query": "kiln"})["results"]] == ["pay.md"]
    assert fault(bo.delete(f"kbs/{ann.name}/documents/pay.md")) == (403, "forbidden")
    assert fault(bo.post("commands", json={"line": "kb list"})) == (403, "forbidden")
    assert fault(ann.get("conversations", headers={"X-SparkX-User": "bo"})) == (403, "forbidden")
    for wrong in ("", "%00", "%FF", "x" * 201):
        assert fault(bo.get("conversations", headers={"X-SparkX-User": wrong})) == (422, "invalid_input")
    install.run(f"key set shop --user {ann.name} --daily-calls 1")
    model.reply(f"{PAY} [1]")
    assert bo.settled(bo.submit())["status"] == "finished"
    assert fault(other.post("runs", json=QUESTION)) == (429, "quota_exceeded")
