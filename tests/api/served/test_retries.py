from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.api.served.conftest import PAY, QUESTION, events_in, text_of
from tests.support.server import fault

pytestmark = pytest.mark.slow

KEY = {"Idempotency-Key": "order-17"}
BODIES = {"ask": QUESTION, "runs": QUESTION, "answer": QUESTION | {"passages": [{"text": PAY}]}}


def is_replayed(reply):
    return reply.headers.get("Idempotent-Replayed") == "true"


@pytest.mark.parametrize("route", BODIES)
def test_retries_at_once_and_later_cost_one_model_call(ann, model, route):
    def send(_=None, **changes):
        return ann.post(route, json=BODIES[route] | changes, headers=KEY)

    assert fault(send(agent="nobody")) == (404, "not_found")
    model.reply([PAY, " [1]"], delay=0.2)
    with ThreadPoolExecutor(5) as pool:
        replies = [*pool.map(send, range(5)), send()]
    assert all(reply.is_success and reply.json() == replies[0].json() for reply in replies)
    assert sorted(map(is_replayed, replies)) == [False] + [True] * 5
    assert fault(send(question="And the potter?")) == (422, "idempotency_key_reused")
    other = "runs" if route == "ask" else "ask"
    assert fault(ann.post(other, json=QUESTION, headers=KEY)) == (422, "idempotency_key_reused")
    if route == "runs":
        ann.settled(f"runs/{replies[0].json()['run_id']}")
    assert len(model.requests) == 1
    assert len(ann.data("GET", "conversations")["conversations"]) == (route != "answer")


def test_a_dropped_stream_is_finished_for_its_retry(ann, model):
    model.reply([f"{word} " for word in PAY.split()] + ["[1]"], delay=0.1)
    streamed = {"json": QUESTION | {"stream": True}, "headers": KEY}
    with ann.stream("POST", "ask", **streamed) as reply:
        start = events_in(reply, "token")[0]
    events = events_in(ann.post("ask", **streamed))
    assert (events[0], text_of(events)) == (start, f"{PAY} [1]")
    assert events[-1][2] == ann.data("POST", "ask", QUESTION, headers=KEY)


def test_an_answer_that_broke_off_is_tried_again(ann, model):
    model.reply(["The kiln ", "master "], delay=0.1, finish=False)
    assert events_in(ann.post("ask", json=QUESTION | {"stream": True}, headers=KEY))[-1][1] == "error"
    model.reply(f"{PAY} [1]")
    assert ann.data("POST", "ask", QUESTION, headers=KEY)["answer"] == f"{PAY} [1]"


def test_without_a_key_hanging_up_stops_the_model(ann, model):
    model.reply_endlessly()
    with ThreadPoolExecutor() as pool, httpx.Client(base_url=ann.base_url, headers=ann.headers) as impatient:
        asking = pool.submit(impatient.post, "ask", json=QUESTION, timeout=httpx.Timeout(60, read=3))
        assert isinstance(asking.exception(), httpx.ReadTimeout)
    model.wait_for_disconnect()


def test_an_upload_is_not_repeated(install, ann):
    def upload(text):
        return install.admin.post(f"kbs/{ann.name}/documents?wait=true", files={"file": ("a.md", text)}, headers=KEY)

    first = upload("Glaze twice.")
    install.admin.data("DELETE", f"kbs/{ann.name}/documents/a.md")
    again = upload("Glaze twice.")
    assert (again.json(), is_replayed(again)) == (first.json(), True)
    assert ann.data("GET", f"kbs/{ann.name}/documents")["total"] == 1
    assert fault(upload("Glaze once.")) == (422, "idempotency_key_reused")
