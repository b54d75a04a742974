"""Oversized, deeply nested and too frequent requests, at every route that a key opens."""

import http.client
import json
import re
import uuid
from contextlib import closing

import httpx
import openai
import pytest

from tests.support.server import fault

pytestmark = pytest.mark.slow

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def routes(_shared_office):
    """Read from the specification, so a new route is tried too."""
    paths = httpx.get(f"{_shared_office.url}/api/v1/openapi.json").json()["paths"]
    found = [
        (method.upper(), re.sub(r"{\w+}", str(uuid.UUID(int=0)), path))
        for path, operations in paths.items()
        for method, operation in operations.items()
        if "security" in operation
    ]
    assert {"/api/v1/ask", "/api/v1/dify/retrieval", "/v1/chat/completions"} < {path for _, path in found}
    return [*found, ("POST", "/mcp")]


def client_of(office, key=None):
    return httpx.Client(base_url=office.url, headers={"Authorization": f"Bearer {key or office.ann}"}, timeout=60)


def test_a_declared_size_is_refused_before_any_of_the_body_is_sent(office, routes):
    for method, path in routes:
        for kind, size in (("application/json", 2**20 + 1), ("multipart/form-data; boundary=x", 2**30)):
            with closing(http.client.HTTPConnection("127.0.0.1", office.server.port, timeout=30)) as connection:
                connection.request(method, path, headers={"Content-Type": kind, "Content-Length": str(size)})
                reply = connection.getresponse()
                assert (reply.status, json.load(reply)["error"]["code"]) == (413, "too_large"), path


@pytest.mark.parametrize("name", ["documents", "file"])
def test_only_an_upload_route_takes_more_than_a_megabyte(office, name):
    sent = {"files": {"file": ("big.md", b"x" * 2**21)}, "timeout": 60}
    assert fault(httpx.post(f"{office.url}/api/v1/approvals/{name}", **sent)) == (413, "too_large")
    assert fault(httpx.post(f"{office.url}/api/v1/kbs/hr/documents", **sent)) == (401, "unauthenticated")


def test_a_body_of_undeclared_size_is_cut_off(office, routes):
    with client_of(office) as client:
        for method, path in routes:
            reply = client.request(method, path, content=iter([b" " * 2**19] * 3), headers=JSON)
            assert fault(reply) == (413, "too_large"), path


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ('{"a":' * 33 + "1" + "}" * 33, "nested over 32"),
        ("[" * 100_000, "nested over 32"),
        ('{"top_k": 1e999}', "not a finite number"),
        (b'{"query": "\xff"}', "not valid JSON"),
    ],
    ids=["deep", "bottomless", "infinite", "not UTF-8"],
)
def test_json_that_no_route_could_take_is_refused(office, routes, body, named):
    with client_of(office) as client:
        for method, path in routes:
            reply = client.request(method, path, content=body, headers=JSON)
            assert (fault(reply), named in reply.text) == ((422, "invalid_input"), True), path


def test_json_at_the_limits_is_taken(office):
    body = '{"query": "annual leave", "unknown": ' + "[" * 31 + "]" * 31 + "}"
    with client_of(office) as client:
        assert client.post("/api/v1/dify/retrieval", content=body.ljust(2**20), headers=JSON).json()["records"]


def test_json_sent_as_a_form_is_told_which_header_it_lacks(office):
    with client_of(office) as client:
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = client.post("/api/v1/search", content='{"query": "leave"}', headers=form)
    assert (fault(reply), "Content-Type: application/json" in reply.text) == ((422, "invalid_input"), True)


def test_all_routes_share_the_keys_rate_and_other_keys_go_on(office, routes):
    key = office.key("--per-minute 2")
    with client_of(office, key) as client:
        assert [client.get("/v1/models").status_code for _ in range(2)] == [200, 200]
        for method, path in routes:
            reply = client.request(method, path, json={})
            assert fault(reply) == (429, "too_frequent"), path
            assert 0 < int(reply.headers["Retry-After"]) <= 60
    with pytest.raises(openai.RateLimitError, match="2 requests a minute"):
        openai.OpenAI(base_url=f"{office.url}/v1", api_key=key, max_retries=0).models.list()
    with client_of(office) as client:
        assert client.get("/v1/models").is_success
