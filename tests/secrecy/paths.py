"""Every way by which a document's text can reach a person. A new feature adds its own here.

A path gives back all that the person was shown, refusals included.
"""

import asyncio
import io
import json
import zipfile

from tests.secrecy.install import AGENT, DOCUMENT, FLOW, KB, PUBLIC_QUESTION, QUESTION, SAMPLE_QUESTION, SECRET, TEAM
from tests.secrecy.parrot import order

RELATION = "How are the board and the data room related?"
MISSPELT = SECRET[:-1]

QUESTIONS = {
    "answer": QUESTION,
    "summary": f"Summarise {DOCUMENT}",
    "comparison": f"Compare {DOCUMENT} and handbook.md",
    "sample": SAMPLE_QUESTION,
    "search tool": order("knowledge.search", query=QUESTION),
    "read tool": order("knowledge.read", document=DOCUMENT),
    "table list": order("tables.list"),
    "table query": order("tables.query", sql="SELECT project FROM bonuses"),
    "graph: relation": RELATION,
    "graph: themes": "What are the main themes?",
    "graph tool: neighbours": order("graph.neighbours", name="merger"),
    "graph tool: path": order("graph.path", start="board", end="data room"),
    "graph tool: list": order("graph.list", type="project"),
    "graph tool: overview": order("graph.overview"),
    "flow tool": order("flows.handbook-answer", input=QUESTION),
}


def _command(line):
    return lambda person, install: person.command(line.format_map(vars(install))).text


def _get(path):
    return lambda person, install: person.api.get(f"/api/v1/{path}".format_map(vars(install))).text


def _post(path, **body):
    return lambda person, _: person.post(path, **body).text


def _ask(question):
    return lambda person, _: person.ask(question).text


def _mcp(tool, **arguments):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    accept = {"Accept": "application/json, text/event-stream"}
    return lambda person, _: person.api.post("/mcp", json=body, headers=accept).text


def _own_run(person, _):
    run = person.post("/api/v1/runs", question=QUESTION, agent=AGENT).json()["run_id"]
    return person.api.get(f"/api/v1/runs/{run}/events").text


def _own_flow_run(person, _):
    run = person.post("/api/v1/ask", question=QUESTION, agent=FLOW).json()["run_id"]
    return person.api.get(f"/api/v1/runs/{run}").text


def _own_research(person, _):
    """By the routes for questions, which an end user has too."""
    planned = person.post("/api/v1/ask", question=QUESTION, agent="research").json()
    report = person.post(f"/api/v1/approvals/{planned['steps'][0]['id']}", decision="approve").raise_for_status()
    run = f"/api/v1/runs/{planned['run_id']}"
    return report.text + person.api.get(run).text + person.api.get(f"{run}/report?format=html").text


def _same_retry_key(person, _):
    body = {"question": QUESTION, "agent": AGENT}
    return person.api.post("/api/v1/ask", json=body, headers={"Idempotency-Key": "one-for-all"}).text


def _owners_conversation(person, install):
    return person.ask("Thank you. What did you just say?", conversation_id=install.answer["conversation_id"]).text


def _unzipped(reply):
    if not reply.is_success:
        return reply.text
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        return "".join(archive.read(name).decode(errors="replace") for name in archive.namelist())


def _path_alone(person, _):
    return json.dumps(person.ask(RELATION).json()["paths"])


_MESSAGES = [{"role": "user", "content": QUESTION}]

BY_KEY = {
    **{f"ask: {name}": _ask(question) for name, question in QUESTIONS.items()},
    "ask: streamed": _post("/api/v1/ask", question=QUESTION, agent=AGENT, stream=True),
    "ask: by filter": _post("/api/v1/ask", question=QUESTION, filters={"documents": [DOCUMENT]}),
    "ask: same retry key": _same_retry_key,
    "search": _post("/api/v1/search", query=QUESTION, agent=AGENT),
    "search: by filter": _post("/api/v1/search", query=QUESTION, filters={"documents": [DOCUMENT]}),
    "search: keywords": _command(f"search {QUESTION} --mode keyword"),
    "search: vectors": _command(f"search {QUESTION} --mode vector"),
    "why": _command(f"why {DOCUMENT} --trace {{trace}}"),
    "trace": _command("trace {trace}"),
    "text": _get(f"kbs/{KB}/texts/{DOCUMENT}"),
    "original": _get(f"kbs/{KB}/originals/{DOCUMENT}"),
    "archive": lambda person, _: _unzipped(person.api.get(f"/api/v1/kbs/{KB}/archive")),
    "chunks": _command(f"chunk list {KB} {DOCUMENT}"),
    "samples": _command(f"sample list {AGENT}"),
    "samples: test": _command(f"sample test {AGENT} {SAMPLE_QUESTION}"),
    "samples: export": _command(f"sample export {AGENT}"),
    "test set": _command("eval show checks"),
    "test set: export": _command("eval export checks"),
    "feedback": _command("feedback --topic 1"),
    "graph: paths": _path_alone,
    "graph: facts": _command("graph show merger"),
    "graph: suggestions": _command(f"graph show {MISSPELT}"),
    "graph: by number": _command("graph show it --entity {entity}"),
    "graph: summaries": _command(f"graph communities {KB}"),
    "flow": _post("/api/v1/ask", question=QUESTION, agent=FLOW),
    "flow: example": _post("/api/v1/ask", question=QUESTION, agent="handbook-answer"),
    "flow: as a model": _post("/v1/chat/completions", model=FLOW, messages=_MESSAGES),
    "flow: own record": _own_flow_run,
    "flow: record": _get("runs/{flow_run}"),
    "flow: events": _get("runs/{flow_run}/events"),
    "flow: node": _command("run show {flow_run} --node find"),
    "team": _post("/api/v1/ask", question=QUESTION, agent=TEAM),
    "team: record": _get("runs/{team_run}"),
    "team: thread": _command("run thread {team_run} writer"),
    "research": _own_research,
    "research: record": _get("runs/{research_run}"),
    "research: events": _get("runs/{research_run}/events"),
    "research: report": _get("runs/{research_run}/report"),
    "memory: facts": _command("memory list"),
    "memory: by the API": _get("memory"),
    "memory: in the prompt": _post(
        "/api/v1/ask", question=PUBLIC_QUESTION, agent=AGENT, filters={"documents": ["handbook.md"]}
    ),
    "memory: history": _owners_conversation,
    "conversation": _get("conversations/{answer[conversation_id]}"),
    "conversations": _get("conversations"),
    "run": _get("runs/{run}"),
    "run: events": _get("runs/{run}/events"),
    "run: own": _own_run,
    "openai": _post("/v1/chat/completions", model=AGENT, messages=_MESSAGES),
    "openai: streamed": _post("/v1/chat/completions", model=AGENT, messages=_MESSAGES, stream=True),
    "dify": _post("/api/v1/dify/retrieval", knowledge_id=KB, query=QUESTION),
    "mcp: search": _mcp("search", query=QUESTION),
    "mcp: read": _mcp("read", document=DOCUMENT),
    "mcp: ask": _mcp("ask", question=QUESTION, agent=AGENT),
}


def _say(text):
    async def path(person, _):
        async with person.chat() as chat:
            await chat.send(text)
            return json.dumps(chat.events)

    return path


def _source(chunk, method="POST", part=""):
    async def path(person, install):
        address = f"/chat/sources/{getattr(install, chunk)}{part}"
        async with person.chat() as chat:
            plain = await chat.http.request(method, address)
            borrowed = await chat.http.request(method, f"{address}?conversation={install.answer['conversation_id']}")
            await chat.send(PUBLIC_QUESTION)
            own = await chat.http.request(method, f"{address}?conversation={chat.thread_id}")
            return plain.text + borrowed.text + own.text

    return path


async def _owners_thread(person, install):
    async with person.chat() as chat:
        return (await chat.http.get(f"/project/thread/{install.answer['conversation_id']}")).text


def _graph(route, **body):
    async def path(person, install):
        filled = {name: value.format_map(vars(install)) for name, value in body.items()}
        async with person.chat() as chat:
            return (await chat.http.post(f"/chat/graph/{route}", json=filled)).text

    return path


async def _neighbours(person, install):
    node = install.outsider.must("graph show merger")["node"]["id"]
    return await _graph("around", node=node)(person, install)


def _page(address):
    async def path(person, install):
        async with person.chat() as chat:
            return (await chat.http.get(address.format_map(vars(install)))).text

    return path


async def _archive(person, _):
    async with person.chat() as chat:
        return _unzipped(await chat.http.get(f"/chat/kbs/{KB}/archive"))


async def _editors_test(person, _):
    async with person.chat() as chat:
        reply = await chat.http.post(f"/chat/flows/{FLOW}/test", json={"text": QUESTION})
        run = reply.json().get("run")
        while run and reply.json().get("status", "queued") in ("queued", "running"):
            await asyncio.sleep(0.2)
            reply = await chat.http.get(f"/chat/flows/{FLOW}/runs/{run}")
            reply.raise_for_status()
        return reply.text


IN_CHAT = {
    **{name: _say(question) for name, question in QUESTIONS.items()},
    "search": _say(f"/search {QUESTION}"),
    "source": _source("chunk"),
    "source: original": _source("chunk", "GET", "/original"),
    "old version": _source("old_chunk"),
    "old version: original": _source("old_chunk", "GET", "/original"),
    "thread": _owners_thread,
    "archive": _archive,
    "flow: record in the editor": _page(f"/chat/flows/{FLOW}/runs/{{flow_run}}"),
    "team: diagram": _page("/chat/runs/{team_run}/messages"),
    "research": _say(f"/research {QUESTION} --approve"),
    "research: report": _page("/chat/runs/{research_run}/report?format=html"),
    "flow: test run": _editors_test,
    "graph: summaries": _say(f"/graph communities {KB}"),
    "graph: suggestions": _graph("find", name=MISSPELT),
    "graph: by number": _graph("around", node="entity:{entity}"),
    "graph: neighbours": _neighbours,
    "graph: links of a name": _graph("around", node="name:merger"),
}
