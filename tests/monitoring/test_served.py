"""Metrics, traces, logs and /status of a real server, asked with planted words."""

import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID

import httpx
import psycopg
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from playwright.async_api import expect
from prometheus_client.parser import text_string_to_metric_families

from sparkx.core.errors import Forbidden
from tests.support.browser import ChatPage, picture
from tests.support.server import free_port

PLANTED = "zebrafinch"


class _Collector(BaseHTTPRequestHandler):
    def log_message(self, *args):
        """Keeps the test output clean."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.posts.append((self.path, self.headers["x-team"], body))
        self.server.is_willing.wait()
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()


@pytest.fixture
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Collector) as server:
        server.posts, server.is_willing = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.is_willing.set()
        server.shutdown()


def spans_of(collector, trace_id):
    requests = [ExportTraceServiceRequest.FromString(body) for _, _, body in collector.posts]
    scopes = [scope for request in requests for each in request.resource_spans for scope in each.scope_spans]
    return {span.name: span for scope in scopes for span in scope.spans if span.trace_id == UUID(trace_id).bytes}


def attributes(span):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}


def samples(text):
    families = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def eventually(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def command(client, line):
    return client.post("/api/v1/commands", json={"line": line}).raise_for_status().json()["data"]


@pytest.mark.slow
async def test_turns_are_measured_traced_and_logged_without_their_words(new_server, chat_server, collector, browser):
    server = new_server(
        **chat_server.environment,
        SPARKX_LOG_FORMAT="json",
        SPARKX_LOG_LEVEL="DEBUG",
        SPARKX_OTLP_URL=f"http://127.0.0.1:{collector.server_port}",
        OTEL_EXPORTER_OTLP_HEADERS="x-team=blue",
        OTEL_BSP_SCHEDULE_DELAY="50",
    ).start()
    client, model = server.client(), chat_server.model
    # The server drops a connection after a fault.
    client.headers["Connection"] = "close"

    def ask(**fields):
        return client.post("/api/v1/ask", json={"question": f"How much leave does a {PLANTED} get?"} | fields)

    command(client, "kb create hr")
    file = (f"{PLANTED}.txt", f"A {PLANTED} gets ten days of leave.")
    client.post("/api/v1/kbs/hr/documents?wait=true", files={"file": file}).raise_for_status()
    chat_server.reply(f"A {PLANTED} gets ten days of leave [1].")
    first = ask().json()
    eventually(lambda: collector.posts)
    # The collector has not answered yet, and a turn does not wait for it.
    command(client, "agent create clerk --kb hr")
    command(client, "agent set clerk tools=files")
    chat_server.call(("files_read", {"path": f"{PLANTED}.md"}))
    chat_server.reply("There is no such file.")
    second = ask(agent="clerk").json()
    collector.is_willing.set()

    with psycopg.connect(server.environment["SPARKX_DATABASE_URL"], autocommit=True) as db:
        db.execute("ALTER TABLE traces ADD CONSTRAINT planted CHECK (false) NOT VALID")
        chat_server.reply("Ten days [1].")
        assert ask().status_code == 500
        db.execute("ALTER TABLE traces DROP CONSTRAINT planted")

    spans = eventually(lambda: (found := spans_of(collector, first["trace_id"])).get("cite") and found)
    root, call = spans["invoke_agent default"], spans[f"chat {model}"]
    assert (root.parent_span_id, spans["retrieval"].parent_span_id) == (b"", root.span_id)
    assert call.parent_span_id == spans["generate"].span_id
    assert root.start_time_unix_nano < call.start_time_unix_nano < call.end_time_unix_nano < root.end_time_unix_nano
    assert attributes(call)["gen_ai.usage.output_tokens"] == first["usage"]["output_tokens"]
    assert "embeddings" in [attributes(span).get("gen_ai.operation.name") for span in spans.values()]
    tool = eventually(lambda: spans_of(collector, second["trace_id"]).get("execute_tool files.read"))
    assert attributes(tool)["error.type"]
    assert {post[:2] for post in collector.posts} == {("/v1/traces", "blue")}

    assert client.get("/metrics").status_code == 403
    scraper = {"Authorization": f"Bearer {server.run('key', 'create', 'scraper', '--scopes', 'metrics')['key']}"}
    scraped = client.get("/metrics", headers=scraper).text
    figures = samples(scraped)
    assert figures["sparkx_turns_total", "knowledge", "answered"] == 1
    assert figures["sparkx_turns_total", "knowledge", "error"] == 1
    assert figures["sparkx_first_token_seconds_count", "knowledge"] == 2
    assert figures["sparkx_model_calls_total", model, "ok"] == len(chat_server.requests)
    assert figures["sparkx_model_breaker", model, "closed"] == figures["sparkx_worker_up",] == 1

    assert figures["sparkx_questions", "answering"] == figures["sparkx_questions_refused_total",] == 0

    status = command(client, "status")
    assert status["latency"]["turns"] == 2
    assert 0 < status["latency"]["first_token_p50_ms"] < status["latency"]["p50_ms"]
    assert status["cost"]["today"]["calls"] == len(chat_server.requests)
    for scheme in ("light", "dark"):
        size = {"width": 1200, "height": 1150}
        chat = await ChatPage.log_in(
            browser, server.url, "admin", server.admin_password, color_scheme=scheme, viewport=size
        )
        await chat.page.evaluate("scheme => localStorage.setItem('vite-ui-theme', scheme)", scheme)
        await chat.page.reload()
        await chat.send("/status")
        await expect(chat.page.get_by_text("Latency, last 2 turns")).to_be_visible()
        await picture(chat.page, f"status-{scheme}")
    chat_server.reply("ready")
    await chat.page.get_by_role("button", name="Doctor").click()
    await expect(chat.page.get_by_text("Nothing is broken.")).to_be_visible(timeout=60_000)
    await picture(chat.page, "doctor")

    server.stop()
    entries = [json.loads(line) for line in server.log.splitlines()[2:]]
    turns = {each["status"]: each for each in reversed(entries) if each["message"] == "A turn ended"}
    assert turns["answered"]["trace_id"] == first["trace_id"]
    [fault] = [each for each in entries if "SQLSTATE 23514 planted" in each.get("exception", "")]
    assert fault["trace_id"] == turns["error"]["trace_id"]
    everything = server.log + scraped + repr(collector.posts)
    for secret in (PLANTED, chat_server.api_key, client.headers["authorization"].split()[1]):
        assert secret not in everything


@pytest.mark.slow
def test_a_worker_serves_metrics_on_a_port_of_its_own(new_server):
    port = free_port()
    server = new_server(SPARKX_EMBEDDER="none", SPARKX_METRICS_PORT=str(port))
    key = server.run("key", "create", "scraper", "--scopes", "metrics")["key"]
    server.process = server.spawn("worker")
    eventually(lambda: "is running" in server.log)
    url = f"http://127.0.0.1:{port}/metrics"
    assert httpx.get(url).status_code == 401
    figures = samples(httpx.get(url, headers={"Authorization": f"Bearer {key}"}).text)
    assert figures["process_resident_memory_bytes",] > 10**7
    server.stop()
    assert server.process.returncode == 0


async def test_members_see_neither_the_load_nor_the_metrics(new_product):
    product = await new_product(embedder="none", worker=False)
    await product.run("user create mia")
    shown = await product.run("status", user="mia")
    assert (len(shown.tables), {"queues", "latency", "cost"} & set(shown.data)) == (1, set())
    assert (await (await product.client("mia", scopes=["metrics"])).get("/metrics")).status_code == 403
    with pytest.raises(Forbidden):
        await product.run("doctor", user="mia")


def test_a_server_does_not_import_the_sdk_unasked():
    code = "import sys, sparkx.cli, sparkx.server; sys.exit('opentelemetry.sdk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
