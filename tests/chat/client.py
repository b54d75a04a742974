"""The chat without a browser: its cookie routes through httpx, and its socket as the page uses it."""

import asyncio
from uuid import uuid4

import httpx
import socketio


class ChatClient:
    """`steps` and `elements` are what a page would show, and `events` is all that the server sent."""

    def __init__(self, url):
        self.url = url
        self.http = httpx.AsyncClient(base_url=url, timeout=60, trust_env=False)
        self.socket = socketio.AsyncClient(reconnection=False, handle_sigint=False)
        self.socket.on("*", self._receive)
        self.events, self.steps, self.elements = [], {}, {}
        self.thread_id = None
        self._changed = asyncio.Event()

    async def log_in(self, name, password):
        (await self.http.post("/login", data={"username": name, "password": password})).raise_for_status()

    async def connect(self, headers=None, **auth):
        cookie = "; ".join(f"{name}={value}" for name, value in self.http.cookies.items())
        await self.socket.connect(
            self.url,
            headers={"Cookie": cookie, **(headers or {})},
            auth={"clientType": "webapp", "sessionId": str(uuid4()), "threadId": ""} | auth,
            socketio_path="/ws/socket.io",
            transports=["websocket"],
            wait_timeout=30,
        )
        await self.emit("connection_successful", until="set_commands")

    async def emit(self, event, payload=None, until="task_end"):
        seen = len(self.events)
        await self.socket.emit(event, payload)
        await self.wait(lambda: any(name == until for name, _ in self.events[seen:]))

    async def wait(self, condition):
        async with asyncio.timeout(90):
            while not condition():
                self._changed.clear()
                await self._changed.wait()

    async def send(self, text, *file_ids, until="task_end", **fields):
        message = {"id": str(uuid4()), "type": "user_message", "output": text} | fields
        files = [{"id": file_id} for file_id in file_ids]
        await self.emit("client_message", {"message": message, "fileReferences": files}, until)

    async def upload(self, name, content, mime="application/octet-stream"):
        reply = await self.http.post("/project/file", files={"file": (name, content, mime)})
        return reply.raise_for_status().json()["id"]

    def props(self, name):
        return [element["props"] for element in self.elements.values() if element["name"] == name]

    @property
    def card(self):
        return self.props("Card")[-1]

    @property
    def answer(self):
        return [step for step in self.steps.values() if step["id"].endswith("-text")][-1]

    @property
    def citations(self):
        return [citation for sources in self.props("Sources") for citation in sources["citations"]]

    async def close(self):
        await self.socket.disconnect()
        if self.socket.eio.http:
            await self.socket.eio.http.close()
        await self.http.aclose()

    def _receive(self, event, data=None):
        self.events.append((event, data))
        if event in ("new_message", "update_message", "stream_start"):
            self.steps[data["id"]] = dict(data)
        elif event == "stream_token":
            self.steps[data["id"]]["output"] += data["token"]
        elif event == "element":
            self.elements[data["id"]] = data
        elif event == "delete_message":
            self.steps.pop(data["id"], None)
        elif event == "remove_element":
            self.elements.pop(data["id"], None)
        elif event == "first_interaction":
            self.thread_id = data["thread_id"]
        elif event == "resume_thread":
            self.steps = {step["id"]: step for step in data["steps"]}
            self.elements = {element["id"]: element for element in data["elements"]}
        self._changed.set()


class GuestClient(ChatClient):
    """A widget's guest. `link` is the widget's full-page link, and paths given to `http` are under it."""

    def __init__(self, link):
        super().__init__(link.partition("/widget/")[0])
        self.http.base_url = link
        self.admitted = None

    async def enter(self, **arrival):
        """`token` is one that the host site signed, `visitor` is from an earlier `admitted`, `origin` the host's."""
        self.admitted = (await self.http.post("/session", json=arrival)).raise_for_status().json()
        self.http.headers["Authorization"] = f"Bearer {self.admitted['session']}"
        return self

    async def connect(self, headers=None, **auth):
        conversation = self.admitted["conversation"] or str(uuid4())
        await super().connect(headers, **{"guestSession": self.admitted["session"], "threadId": conversation} | auth)
        return self
