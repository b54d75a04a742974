"""A scripted MinerU on loopback: self-hosted "3" or "4", or the "cloud". A request off its protocol is a fault."""

import io
import json
import threading
import zipfile
from email import policy
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

FAILURE = "Failed to load document"
_FIELDS_OF_3 = {"backend", "parse_method", "lang_list", "return_md", "return_content_list", "return_images"}
_OPTIONS_OF_4 = {"tier", "ocr_mode", "page_range", "output_formats"}


class MinerUServer:
    """Each task takes the next of `results`: content in the server's own format, or None to fail."""

    def __init__(self, kind, results=(), token="mineru-scripted-token"):
        self.kind, self.results, self.token = kind, list(results), token
        self.polls_until_done = 1
        self.failed_polls = 0  # This many polls get 502 first.
        self.refusal = None  # The body with which the cloud turns a task down.
        self.uploads = []  # The name and the bytes of each file.
        self.faults = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = self.origin + ("/api/v4" if kind == "cloud" else "")
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, request):
        route = (request.command, urlsplit(request.path).path)
        if self.kind == "cloud" and route[1].startswith("/storage/"):
            assert "Authorization" not in request.headers, "the token went to the file store"
            return self._storage(route, request)
        is_public = self.kind == "3" or route[1] == "/v1/health"
        if not is_public and self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            if self.kind == "cloud":
                return 401, {"success": False, "msgCode": "A0202", "msg": "user authenticate failed"}
            return 401, {"error": {"type": "authentication_error", "code": "invalid_api_key", "message": "Invalid"}}
        serve = {"3": self._version_3, "4": self._version_4, "cloud": self._cloud}[self.kind]
        return serve(route, request) or (404, {"detail": "Not Found"})

    def _start(self, name, pdf):
        assert name.endswith(".pdf")
        assert pdf.startswith(b"%PDF-")
        self.uploads.append((name, pdf))
        self._result, self._polls = self.results.pop(0), 0

    def _polled(self, running, done, failed):
        if self.failed_polls:
            self.failed_polls -= 1
            return 502, b"Bad Gateway"
        self._polls += 1
        return 200, running if self._polls <= self.polls_until_done else failed if self._result is None else done

    def _version_3(self, route, request):
        match route:
            case "GET", "/health":
                return 200, {"status": "healthy", "version": "3.4.4", "protocol_version": 2}
            case "POST", "/tasks":
                fields = request.form()
                self._start(*fields.pop("files"))
                assert "?" not in request.path
                assert set(fields) <= _FIELDS_OF_3
                assert fields["return_content_list"][1] == b"true"
                return 202, {"task_id": "t1", "status": "pending"}
            case "GET", "/tasks/t1":
                failed = {"status": "failed", "error": FAILURE}
                return self._polled({"status": "processing"}, {"status": "completed"}, failed)
            case "GET", "/tasks/t1/result":
                assert self._polls > self.polls_until_done
                return 200, {"results": {self.uploads[-1][0][:-4]: {"content_list": json.dumps(self._result)}}}

    def _version_4(self, route, request):
        match route:
            case "GET", "/v1/health":
                return 200, {"status": "ok", "version": "4.0.12"}
            case "POST", "/v1/tasks":
                fields, options = request.form(), parse_qs(urlsplit(request.path).query)
                assert set(fields) == {"files"}
                assert set(options) <= _OPTIONS_OF_4
                assert "structured_content" in options["output_formats"]
                self._start(*fields["files"])
                return 202, {"task_id": "t1", "status": "queued"}
            case "GET", "/v1/tasks/t1":
                error = {"type": "engine_error", "code": "parse_failed", "message": FAILURE}
                failed = {"status": "failed", "files": [{"status": "failed", "error": error}]}
                return self._polled({"status": "running"}, {"status": "completed"}, failed)
            case "GET", "/v1/tasks/t1/result":
                assert self._polls > self.polls_until_done
                return 200, {"files": [{"status": "completed", "content": {"structured_content": self._result}}]}

    def _cloud(self, route, request):
        def batch(**file):
            return {"code": 0, "msg": "ok", "data": {"batch_id": "b1", "extract_result": [file]}}

        match route:
            case "POST", "/api/v4/file-urls/batch":
                [file] = json.loads(request.body)["files"]
                self._name = file["name"]
                urls = [f"{self.origin}/storage/upload?Signature=s"]
                return 200, self.refusal or {"code": 0, "msg": "ok", "data": {"batch_id": "b1", "file_urls": urls}}
            case "GET", "/api/v4/extract-results/batch/b1":
                return self._polled(
                    batch(state="running", extract_progress={"extracted_pages": 1, "total_pages": 2}),
                    batch(state="done", full_zip_url=f"{self.origin}/storage/result.zip"),
                    batch(state="failed", err_msg=FAILURE),
                )

    def _storage(self, route, request):
        if route == ("PUT", "/storage/upload"):
            assert "Content-Type" not in request.headers, "the signature does not cover a Content-Type"
            self._start(self._name, request.body)
            return 200, b""
        assert route == ("GET", "/storage/result.zip")
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
            members.writestr("full.md", "Markdown has no pages.")
            members.writestr("b1_content_list_v2.json", "[[]]")
            members.writestr("b1_content_list.json", json.dumps(self._result))
        return 200, archive.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, answer = self.server.script.answer(self)
        except (AssertionError, LookupError, ValueError) as fault:
            self.server.script.faults.append(f"{self.command} {self.path}: {fault!r}")
            status, answer = 400, {"detail": "Bad request"}
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = _serve

    def form(self):
        """The file name and the bytes of each field."""
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        parts = BytesParser(policy=policy.HTTP).parsebytes(head + self.body).iter_parts()
        return {
            part.get_param("name", header="content-disposition"): (part.get_filename(), part.get_payload(decode=True))
            for part in parts
        }

    def log_message(self, *arguments):
        """Requests are recorded, not printed."""
