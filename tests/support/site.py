"""Web servers on loopback, whose pages a test sets and whose requests it can look at."""

import io
import os
import subprocess
import threading
import zipfile
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Site:
    """`requests` holds the path and the headers of each."""

    def __init__(self, address, tls=None):
        self.pages, self.requests, self._repositories = {}, [], None
        self._server = ThreadingHTTPServer((address, 0), _Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://{address}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def put(self, path, body=b"", kind="text/html", status=200, **headers):
        """`body` is text, bytes, or a function that yields the bytes of a body of no stated length."""
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = status, {"Content-Type": kind} | named, body.encode() if isinstance(body, str) else body
        return self.url + path

    def redirect(self, path, target):
        return self.put(path, status=302, Location=target)

    def serve_git(self, folder):
        """The repositories in the folder, through git's own HTTP backend."""
        self._repositories = folder

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def paths(self):
        return [path for path, _ in self.requests]

    def answer(self, request):
        self.requests.append((request.path, request.headers))
        if request.path in self.pages or not self._repositories:
            return self.pages.get(request.path, (404, {}, b""))
        path, _, query = request.path.partition("?")
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self._repositories),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.command,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        sent = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        output = subprocess.run(["git", "http-backend"], env=environment, input=sent, capture_output=True, timeout=30)
        head, _, body = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, body


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = self.server.site.answer(self)
        self.send_response(status)
        for name, value in (({} if callable(body) else {"Content-Length": len(body)}) | headers).items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            for piece in body() if callable(body) else [body]:
                self.wfile.write(piece)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def sitemap(*addresses, index=False):
    root, entry = ("sitemapindex", "sitemap") if index else ("urlset", "url")
    entries = "".join(f"<{entry}><loc>\n {each.replace('&', '&amp;')} </loc></{entry}>" for each in addresses)
    return f'<?xml version="1.0"?>\n<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'


def zipped(files):
    """`files` maps names, or `ZipInfo`s, to text or bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def new_site():
    with ExitStack() as stack:

        def create(address="127.0.0.1", tls=None):
            try:
                site = Site(address, tls)
            except OSError:
                pytest.skip(f"{address} is not a loopback address here")
            stack.callback(site.close)
            return site

        yield create


@pytest.fixture
def site(new_site):
    return new_site()
