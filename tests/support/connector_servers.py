"""Dify, Notion and Feishu on loopback, as their makers document them. They refuse what the real ones refuse."""

import json
import re
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


def id_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, ascii(name)))


class Service:
    """`faults` are (status, body, headers), each given once in place of an answer. While `gate` is clear, it hangs."""

    key = "connector-key-0123456789"

    def __init__(self):
        self.url, self.requests, self.faults = "", [], []
        self.gate = threading.Event()
        self.gate.set()

    def sent_to(self, ending):
        return [fields for path, fields in self.requests if path.endswith(ending)]


class Dify(Service):
    """`segments` are (document, content), and any answer. Those that share a word with the query come back."""

    dataset = id_of("Handbook")

    def __init__(self):
        super().__init__()
        self.segments, self.names, self.top_k = [], ["Handbook"], 4

    def answer(self, method, path, fields, headers):
        if not path.startswith("/v1/"):
            return 404, "<h1>Not Found</h1>"
        if headers["Authorization"] != f"Bearer {self.key}":
            return 401, {"code": "unauthorized", "message": "Access token is invalid", "status": 401}
        if (method, path) == ("GET", "/v1/datasets"):
            end = int(fields["page"]) * (limit := min(int(fields["limit"]), 100))
            data = [{"id": id_of(name), "name": name} for name in self.names[end - limit : end]]
            return 200, {"data": data, "has_more": end < len(self.names), "limit": limit, "total": len(self.names)}
        if (method, path) != ("POST", f"/v1/datasets/{self.dataset}/retrieve"):
            return 404, {"code": "not_found", "message": "Dataset not found.", "status": 404}
        if not 0 < len(fields["query"]) <= 250 or "reranking_enable" not in fields.get(
            "retrieval_model", {"reranking_enable"}
        ):
            return 400, {"code": "invalid_param", "message": "Query cannot exceed 250 characters", "status": 400}
        asked = self._words(fields["query"])
        shared = {each: len(asked & self._words(each[1])) for each in self.segments}
        found = sorted(filter(shared.get, self.segments), key=shared.get, reverse=True)[: self.top_k]
        return 200, {"query": {"content": fields["query"]}, "records": [self._record(*each) for each in found]}

    def _words(self, text):
        return set(re.findall(r"[a-z0-9]+|[^\x00-\x7f]", text.lower()))

    def _record(self, name, content, answer=None):
        document = {"id": id_of(name), "name": name, "data_source_type": "upload_file"}
        segment = {"id": id_of(content), "document_id": id_of(name), "content": content, "answer": answer}
        return {"segment": segment | {"document": document}, "child_chunks": [], "score": 0.99}


class Notion(Service):
    """`pages` maps titles to Notion's Markdown, the latest first. None is a page that the search still lists."""

    def __init__(self):
        super().__init__()
        self.pages = {}

    def answer(self, method, path, fields, headers):
        if headers["Authorization"] != f"Bearer {self.key}":
            return self._error(401, "unauthorized", "API token is invalid.")
        if not headers["Notion-Version"]:
            return self._error(400, "missing_version", "Notion-Version header failed validation.")
        if (method, path) == ("POST", "/v1/search"):
            if fields.get("page_size", 100) > 100:
                return self._error(400, "validation_error", "body.page_size should be ≤ 100.")
            titles = [title for title in self.pages if fields.get("query", "").lower() in title.lower()]
            start = [*map(id_of, titles)].index(fields["start_cursor"]) if "start_cursor" in fields else 0
            end = start + fields.get("page_size", 100)
            cursor = id_of(titles[end]) if titles[end:] else None
            results = [self._page(title) for title in titles[start:end]]
            return 200, {"object": "list", "results": results, "has_more": bool(cursor), "next_cursor": cursor}
        for title, text in self.pages.items():
            if (method, path) == ("GET", f"/v1/pages/{id_of(title)}/markdown") and text is not None:
                return 200, {"object": "page_markdown", "markdown": text, "truncated": False, "unknown_block_ids": []}
        return self._error(404, "object_not_found", "Could not find page.")

    def _page(self, title):
        pieces = [{"type": "text", "plain_text": piece} for piece in (title[:3], title[3:])]
        properties = {"Done": {"type": "checkbox", "checkbox": True}, "名称": {"type": "title", "title": pieces}}
        url = f"https://www.notion.so/{id_of(title).replace('-', '')}"
        return {"object": "page", "id": id_of(title), "url": url, "in_trash": False, "properties": properties}

    def _error(self, status, code, message):
        return status, {"object": "error", "status": status, "code": code, "message": message}


class Feishu(Service):
    """`documents` maps titles to text. `spaces` puts some of them into wikis, and the `locked` cannot be read."""

    app_id = "cli_a1b2c3"

    def __init__(self):
        super().__init__()
        self.documents, self.spaces, self.locked = {}, {}, set()
        self.tokens, self.granted, self.lifetime, self.may_read = set(), 0, 7200, True

    def answer(self, method, path, fields, headers):
        path = path.removeprefix("/open-apis")
        if (method, path) == ("POST", "/auth/v3/tenant_access_token/internal"):
            if fields != {"app_id": self.app_id, "app_secret": self.key}:
                return 200, {"code": 10014, "msg": "app secret invalid"}
            self.granted += 1
            self.tokens.add(token := f"t-granted-{self.granted}")
            return 200, {"code": 0, "msg": "ok", "tenant_access_token": token, "expire": self.lifetime}
        if headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return 400, {"code": 99991663, "msg": "Invalid access token for authorization."}
        if (method, path) == ("POST", "/search/v2/doc_wiki/search"):
            return self._search(fields)
        if not self.may_read:
            return 400, {"code": 99991672, "msg": "Access denied. One of the following scopes is required."}
        for title, text in self.documents.items():
            if path == "/wiki/v2/spaces/get_node" and fields["token"] == f"wik{id_of(title)}":
                return self._ok(node={"obj_token": f"dox{id_of(title)}", "obj_type": "docx", "title": title})
            if path == f"/docx/v1/documents/dox{id_of(title)}/raw_content":
                if len(text) > 100_000:
                    return 400, {"code": 1770033, "msg": "raw content size exceed limited"}
                forbidden = 403, {"code": 1770032, "msg": "forbidden"}
                return forbidden if title in self.locked else self._ok(content=f"{title}\n{text}\n")
        return 400, {"code": 1770001, "msg": "invalid param"}

    def _search(self, fields):
        if len(fields["query"]) > 30 or fields["page_size"] > 20 or not fields.keys() & {"doc_filter", "wiki_filter"}:
            return 400, {"code": 99992402, "msg": "field validation failed"}
        choices = [choice.lower().split() for choice in fields["query"].split(" OR ")]
        found = [
            title
            for title, text in self.documents.items()
            if any(all(word in f"{title} {text}".lower() for word in words) for words in choices)
            and (side := fields.get("wiki_filter" if title in self.spaces else "doc_filter")) is not None
            and self.spaces.get(title) in side.get("space_ids", [self.spaces.get(title)])
        ]
        end = (start := int(fields.get("page_token", 0))) + fields["page_size"]
        units = [self._unit(title) for title in found[start:end]]
        return self._ok(res_units=units, total=len(found), has_more=end < len(found), page_token=str(end))

    def _unit(self, title):
        kind, folder, prefix = ("WIKI", "wiki", "wik") if title in self.spaces else ("DOC", "docx", "dox")
        token = prefix + id_of(title)
        about = {"token": token, "doc_types": "DOCX", "url": f"https://example.feishu.cn/{folder}/{token}"}
        return {"entity_type": kind, "title_highlighted": f"<h>{title[:2]}</h>{title[2:]}", "result_meta": about}

    def _ok(self, **data):
        return 200, {"code": 0, "msg": "success", "data": data}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        service, address = self.server.service, urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fields = json.loads(sent) if sent else dict(parse_qsl(address.query))
        service.requests.append((address.path, fields))
        service.gate.wait()
        given = (
            service.faults.pop(0)
            if service.faults
            else service.answer(self.command, address.path, fields, self.headers)
        )
        status, reply, headers = (*given, {})[:3]
        body = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(service):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.service, service.url = service, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield service
        finally:
            service.gate.set()
            server.shutdown()


async def connect(product, name, service, **values):
    """Submits the form of /kb connect."""
    kind = type(service).__name__.lower()
    needed = {"dify": {"dataset": "Handbook"}, "feishu": {"app_id": Feishu.app_id}}.get(kind, {})
    entered = {"url": service.url, "key": service.key} | needed | values
    return await product.run(f"kb connect {name} --kind {kind}", values=entered)
