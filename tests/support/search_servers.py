"""SearXNG and Tavily on loopback, as their makers document them."""

import json
import select
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

TAVILY_KEY = "tvly-test-key-0123456789"


class SearchServer:
    """`queries` holds what was searched for. A `status` other than 200 is given instead of results."""

    def __init__(self, kind, port):
        self.kind, self.url = kind, f"http://127.0.0.1:{port}"
        self.queries, self.unresponsive, self.status = [], [], 200
        # While it `hangs`, it gives no answer, and `left` counts the clients that have gone.
        self.hangs, self.left = False, 0
        self.results = [
            {"title": f"Result {n}", "url": f"https://example.org/{n}", "content": f"Snippet {n}", "score": 1 / n}
            for n in range(1, 31)
        ]

    def answer(self, path, headers, body):
        if path != "/search":
            return 404, "Not Found"
        return (
            self._tavily(headers, json.loads(body)) if self.kind == "tavily" else self._searxng(dict(parse_qsl(body)))
        )

    def _searxng(self, form):
        if self.status != 200 or form.get("format") != "json":
            return self.status, "<!doctype html><title>SearXNG</title>"
        words = form["q"].split()
        if any(word.startswith("!!") for word in words):
            return 302, ""
        self.queries.append(" ".join(word for word in words if word[0] not in "!:<"))
        return 200, {"query": self.queries[-1], "results": self.results, "unresponsive_engines": self.unresponsive}

    def _tavily(self, headers, request):
        status = self.status if headers["Authorization"] == f"Bearer {TAVILY_KEY}" else 401
        count = request.get("max_results", 5)
        if status != 200 or count > 20:
            return (400 if status == 200 else status), {"detail": {"error": "Refused."}}
        self.queries.append(request["query"])
        return 200, {"query": request["query"], "results": self.results[:count], "response_time": 0.1}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"])).decode()
        status, reply = self.server.search.answer(self.path, self.headers, sent)
        while self.server.search.hangs:
            if select.select([self.connection], [], [], 0.05)[0]:
                self.server.search.left += 1
                return
        body = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(reply, str) else "application/json")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def search_server(kind):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.search = SearchServer(kind, server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.search
        finally:
            server.shutdown()
