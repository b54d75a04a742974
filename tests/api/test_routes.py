import errno
import json
from uuid import uuid4

import pytest

from sparkx.core.events import Started
from tests.support.documents import make_pdf
from tests.support.server import fault

HANDBOOK = make_pdf(["Welcome.", "Staff get 10 days of annual leave."])


@pytest.fixture
async def client(new_product):
    client = await (await new_product(max_file_mb=1)).client()
    await client.post("/api/v1/commands", json={"line": "kb create 人事"})
    return client


async def upload(client, name="手册.pdf", content=HANDBOOK, kb="人事"):
    return await client.post(f"/api/v1/kbs/{kb}/documents?wait=true", files={"file": (name, content)})


async def test_upload_search_and_ask(client):
    assert (await upload(client)).json() == {"document": "手册.pdf", "status": "ready", "warnings": []}
    found = (await client.post("/api/v1/search", json={"query": "annual leave", "kbs": ["人事"], "top_k": 3})).json()
    best = found["results"][0]
    assert (best["kb"], best["document"], best["score"]) == ("人事", "手册.pdf", 1)
    reply = (await client.post("/api/v1/ask", json={"question": "How much annual leave?"})).json()
    assert (reply["status"], reply["route"], reply["usage"]["model_calls"]) == ("answered", "knowledge", 0)
    quote = "Staff get 10 days of annual leave."
    assert reply["citations"] == [{"n": 1, "kb": "人事", "document": "手册.pdf", "page": 2, "quote": quote}]
    again = await client.post("/api/v1/ask", json={"question": "Leave?", "conversation_id": reply["conversation_id"]})
    assert again.json()["conversation_id"] == reply["conversation_id"]


async def test_a_streamed_answer_ends_with_the_whole_reply(client):
    await upload(client)
    reply = await client.post("/api/v1/ask", json={"question": "How much annual leave?", "stream": True})
    frames = [frame.split("\n") for frame in reply.text.strip().split("\n\n")]
    events = [(name.removeprefix("event: "), json.loads(data.removeprefix("data: "))) for name, data in frames]
    assert reply.headers["content-type"].startswith("text/event-stream")
    assert (events[0][0], events[-1][0]) == ("start", "done")
    assert "".join(data["text"] for name, data in events if name == "token") == events[-1][1]["answer"]
    assert [data for name, data in events if name == "citation"] == events[-1][1]["citations"] != []


@pytest.mark.parametrize("headers", [{"Authorization": "Bearer wrong"}, {"Authorization": ""}])
@pytest.mark.parametrize("route", ["commands", "search", "ask", "kbs/x/documents"])
async def test_every_route_needs_a_key(client, route, headers):
    assert fault(await client.post(f"/api/v1/{route}", json={}, headers=headers)) == (401, "unauthenticated")


@pytest.mark.parametrize(
    ("route", "body", "expected"),
    [
        ("commands", {"line": "kb delete 人事"}, (409, "confirmation_needed")),
        ("commands", {"line": "kb create 人事"}, (409, "conflict")),
        ("commands", {"line": "nonsense"}, (422, "unknown_command")),
        ("commands", {"line": "doc add 人事 /etc/hostname"}, (403, "forbidden")),
        ("search", {"query": ""}, (422, "invalid_input")),
        ("search", {"query": "x", "top_k": 0}, (422, "invalid_input")),
        ("search", {"query": "x", "kbs": ["no\0\ud800pe"]}, (404, "not_found")),
        ("search", {"query": "x" * 2_000_000}, (413, "too_large")),
        ("ask", {"question": "x", "agent": "nobody", "stream": True}, (404, "not_found")),
        ("ask", {"question": "x", "conversation_id": "00000000-0000-4000-8000-000000000000"}, (404, "not_found")),
        ("kbs/人事/documents", {}, (422, "invalid_input")),
        ("nope", {}, (404, "not_found")),
    ],
)
async def test_bad_requests_get_a_fitting_error(client, route, body, expected):
    reply = await client.post(
        f"/api/v1/{route}", content=json.dumps(body), headers={"Content-Type": "application/json"}
    )
    assert fault(reply) == expected


async def test_a_body_of_undeclared_length_is_cut_off_at_the_limit(client):
    async def endless():
        for _ in range(100):
            yield b" " * 100_000

    reply = await client.post("/api/v1/search", content=endless(), headers={"Content-Type": "application/json"})
    assert fault(reply) == (413, "too_large")


async def test_a_bad_upload_names_the_file_in_the_callers_language(client):
    client.headers["Accept-Language"] = "zh-CN"
    reply = await upload(client, "../坏.pdf", b"")
    assert fault(reply) == (422, "unreadable_file")
    assert reply.json()["error"]["message"].startswith("坏.pdf：文件是空的")
    assert fault(await upload(client, "big.txt", b"a" * 3_000_000)) == (413, "too_large")
    assert fault(await upload(client, kb="nope")) == (404, "not_found")


async def test_health_and_the_specification_need_no_key(client):
    del client.headers["Authorization"]
    assert [(await client.get(path)).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert "/api/v1/ask" in (await client.get("/api/v1/openapi.json")).json()["paths"]


async def test_a_body_of_the_wrong_shape_is_named_in_the_callers_language(client):
    reply = await client.post("/api/v1/search", json=[], headers={"Accept-Language": "zh"})
    assert reply.json()["error"]["message"].startswith("请修正请求体：")


@pytest.mark.parametrize(
    ("failure", "told"), [(OSError(errno.ENOSPC, "/srv/private"), "disk is full"), (KeyError("private"), "went wrong")]
)
async def test_a_stream_or_an_mcp_tool_that_fails_says_why_but_not_in_the_failures_words(
    client, monkeypatch, failure, told
):
    async def failing(*_):
        yield Started(uuid4(), uuid4(), uuid4())
        raise failure

    for module in ("answers", "openai_chat.routes", "mcp_server.tools"):
        monkeypatch.setattr(f"sparkx.api.{module}.answer", failing)
    tool = {"name": "ask", "arguments": {"question": "Leave?"}}
    requests = {
        "/api/v1/ask": {"question": "Leave?", "stream": True},
        "/v1/chat/completions": {"model": "default", "messages": [{"role": "user", "content": "?"}], "stream": True},
        "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool},
    }
    for route, body in requests.items():
        reply = await client.post(route, json=body, headers={"Accept": "application/json, text/event-stream"})
        assert (reply.status_code, told in reply.text, "private" in reply.text) == (200, True, False), route
