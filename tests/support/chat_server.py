"""A scripted OpenAI-compatible server on loopback. Each chat request plays the next step of the script."""

import itertools
import json
import re
import select
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

_KNOWN_FIELDS = {"model", "messages", "stream", "stream_options", "temperature", "stop", "tools", "tool_choice"}
_KNOWN_FIELDS |= {"max_tokens", "max_completion_tokens", "response_format"}


class ChatServer:
    """A wrong key gets 401 and a wrong model 404, as from a provider, and neither uses up a step."""

    model = "scripted-model"

    def __init__(self):
        self.api_key = "sk-scripted-0123456789"  # None makes a server that wants no key.
        self.context_tokens = None  # What /models reports, the way vLLM does.
        self.usage = {"prompt_tokens": 120, "completion_tokens": 12, "total_tokens": 132}
        self.requests = []  # The body of each chat request.
        self.headers = []  # The headers of each request, with names in lower case.
        self.faults = []
        self.steps = deque()
        # For requests that come in no fixed order: given the system message and the last one, it returns the reply, or
        # a step.
        self.responder = None
        self.disconnected = threading.Event()
        self.stopping = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.base_url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()

    @property
    def environment(self):
        """The variables that make SparkX use this server."""
        return {
            "SPARKX_LLM_BASE_URL": self.base_url,
            "SPARKX_LLM_MODEL": self.model,
            "SPARKX_LLM_API_KEY": self.api_key or "",
        }

    def reply(self, text, delay=0, *, finish=True):
        """`text` is a string, or pieces that are strings or whole deltas. `delay` comes before each piece."""
        pieces = [text] if isinstance(text, str) else text
        self.steps.append(lambda call: call.stream(pieces, delay, finish))

    def call(self, *calls, said=""):
        """Each is a tool's name and its arguments, which may be raw text. The reply ends with "stop"."""
        deltas = [
            {"index": index, "id": f"call_{len(self.requests) + len(self.steps)}_{index}", "type": "function"}
            | {"function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}}
            for index, (name, given) in enumerate(calls)
        ]
        self.reply([*filter(None, [said]), *({"tool_calls": [delta]} for delta in deltas)])

    @property
    def results(self):
        """What the tools gave, as the latest request has it."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]

    @property
    def offered(self):
        return [tool["function"]["name"] for tool in self.requests[-1].get("tools", ())]

    def reply_endlessly(self, piece="more ", delay=0.02, *, first=()):
        """Streams the pieces in `first`, then repeats `piece` until the client closes the connection."""
        self.reply(itertools.chain(first, itertools.repeat(piece)), delay)

    def fail(self, status, message="The scripted server failed.", code=None, *, times=1):
        """The router tries its last model three times after a 429 or a 5xx, so a lasting one needs `times=3`."""
        self.steps.extend([lambda call: call.send_error_body(status, message, code)] * times)

    def send(self, body, content_type="text/event-stream"):
        """Answers 200 with exactly this body."""
        self.steps.append(lambda call: call.send_body(200, body, content_type))

    def hang(self):
        self.steps.append(lambda call: call.pause(3600))

    def wait_for_disconnect(self, timeout=10):
        """Blocks until a client has left in mid-reply. From async code, call it through `asyncio.to_thread`."""
        assert self.disconnected.wait(timeout), "the client kept the connection to the chat model open"
        self.disconnected.clear()
        return True

    def close(self):
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()

    def verify(self):
        assert not self.faults, f"the chat model got bad requests: {self.faults}"
        assert not self.steps, f"{len(self.steps)} scripted replies were never asked for"


def _fault_in(body):
    if unknown := set(body) - _KNOWN_FIELDS:
        return f"unknown fields {sorted(unknown)}"
    if body.get("stream") is not True:
        return "the request does not stream"
    messages = body.get("messages") or []
    roles = [message.get("role") for message in messages]
    turns = roles[1:] if roles[:1] == ["system"] else roles
    # Common chat templates allow one system message, at the start, and then turns that alternate.
    if turns[:1] != ["user"] or turns[-1] == "assistant" or not set(turns) <= {"user", "assistant", "tool"}:
        return f"bad roles {roles}"
    if any(first == second != "tool" for first, second in itertools.pairwise(turns)):
        return f"roles do not alternate: {roles}"
    if not all(message.get("content") or message.get("tool_calls") for message in messages):
        return "a message is empty"
    called = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    if sorted(set(called)) != sorted(message["tool_call_id"] for message in messages if message["role"] == "tool"):
        return f"each tool call needs an id of its own and one result: {called}"
    if not all(re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"], re.ASCII) for tool in body.get("tools", ())):
        return "a tool's name is not valid"
    return None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    @property
    def script(self):
        return self.server.script

    def log_message(self, *args):
        """Keeps the test output clean."""

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        if self._admit("/v1/models"):
            entry = {"id": self.script.model, "object": "model", "created": 0, "owned_by": "tests"}
            if self.script.context_tokens:
                entry["max_model_len"] = self.script.context_tokens
            self.send_body(200, json.dumps({"object": "list", "data": [entry]}))

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self._admit("/v1/chat/completions"):
            return
        self.script.requests.append(self.body)
        can_answer = self.script.steps or self.script.responder
        if self.body.get("model") != self.script.model:
            self.send_error_body(404, f"The model `{self.body.get('model')}` does not exist.", "model_not_found")
        elif fault := _fault_in(self.body) or (not can_answer and f"unexpected call: {self.body['messages']}"):
            self.script.faults.append(fault)
            self.send_error_body(400, fault)
        else:
            try:
                (self.script.steps.popleft() if self.script.steps else self._response())(self)
            except ConnectionError:
                self.close_connection = True
                self.script.disconnected.set()

    def _response(self):
        messages = self.body["messages"]
        reply = self.script.responder(messages[0]["content"], messages[-1]["content"])
        return reply if callable(reply) else lambda call: call.stream([reply], 0, True)

    def _admit(self, path):
        self.script.headers.append({name.lower(): value for name, value in self.headers.items()})
        given = self.headers.get("authorization")
        if self.path != path:
            self.send_error_body(404, "Not Found")
        elif self.script.api_key and given != f"Bearer {self.script.api_key}":
            self.send_error_body(401, f"Incorrect API key provided: {given}", "invalid_api_key")
        else:
            return True
        return False

    def send_error_body(self, status, message, code=None):
        self.send_body(status, json.dumps({"error": {"message": message, "type": "error", "code": code}}))

    def send_body(self, status, body, content_type="application/json"):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def stream(self, pieces, delay, finish):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self._delta({"role": "assistant", "content": ""})
        for piece in pieces:
            self.pause(delay)
            self._delta({"content": piece} if isinstance(piece, str) else piece)
        if not finish:
            self.close_connection = True
            return
        self._delta({}, "stop")
        if self.body.get("stream_options", {}).get("include_usage"):
            self._chunk(choices=[], usage=self.script.usage)
        self._event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def pause(self, seconds):
        """A client sends nothing while it waits, so a readable socket means that it has gone."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if self.script.stopping.is_set() or select.select([self.connection], [], [], min(left, 0.1))[0]:
                raise ConnectionResetError

    def _delta(self, delta, finish_reason=None):
        self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _chunk(self, **fields):
        envelope = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": self.script.model}
        self._event(json.dumps(envelope | fields))

    def _event(self, data):
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))


@pytest.fixture
def chat_server():
    server = ChatServer()
    yield server
    server.close()
    server.verify()
