"""Another system for a flow to call, on loopback. It notes each request, and each client that leaves early."""

import json
import select
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit


class Service:
    """It answers with the request as JSON. `?wait=S` delays that, `?fail=N` gives the first N a `?status=` (503), and
    `?held` waits until `release` is set."""

    def __init__(self):
        self.requests, self.left = [], []
        self.release = threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.service = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()

    @property
    def counts(self):
        return Counter(urlsplit(each.path).path for each in self.requests)

    def close(self):
        self.release.set()
        self._http.shutdown()
        self._http.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        service, query = self.server.service, parse_qs(urlsplit(self.path).query, keep_blank_values=True)
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        seen = {"method": self.command, "path": self.path, "body": body}
        seen["headers"] = {name.lower(): value for name, value in self.headers.items()}
        service.requests.append(SimpleNamespace(**seen))
        until = time.monotonic() + float(query.get("wait", [0])[0])
        while (left := until - time.monotonic()) > 0 or ("held" in query and not service.release.is_set()):
            if select.select([self.connection], [], [], min(0.05, left) if left > 0 else 0.05)[0]:
                service.left.append(self.path)
                return
        is_failing = service.counts[urlsplit(self.path).path] <= int(query.get("fail", [0])[0])
        with suppress(ConnectionError):
            self.send_response(int(query.get("status", [503])[0]) if is_failing else 200)
            self.send_header("content-length", str(len(reply := json.dumps(seen).encode())))
            self.end_headers()
            self.wfile.write(reply)

    do_GET = do_POST = answer

    def log_message(self, *arguments):
        """Keeps the test output clean."""
