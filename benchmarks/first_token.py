"""python -m benchmarks.first_token [ROUNDS]: a clear first question against a direct call to a server of 500 ms.

The question goes to a running `sparkx serve` over HTTP, with default settings. The agent has samples and intents.
No question is asked twice, so each pays for its embedding.
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx

from benchmarks.corpus import sentence, write_documents
from tests.support.chat_server import ChatServer
from tests.support.server import Server

SERVER_SECONDS = 0.5
WARM_UP_ROUNDS = 3
INTENTS = {
    "policies": [
        f"What is the {topic} policy for request R{n}17?" for n, topic in enumerate(("travel", "budget", "audit"))
    ],
    "jokes": ["Tell me a joke", "Make me laugh", "Say something funny"],
}


def first_token(client, path, body, marker):
    began, first = time.perf_counter(), None
    with client.stream("POST", path, json=body) as reply:
        for line in reply.raise_for_status().iter_lines():
            if first is None and marker in line:
                first = time.perf_counter()
    assert first is not None
    return 1000 * (first - began)


def set_up(server, folder):
    server.run("kb", "create", "docs")
    server.run("doc", "add", "docs", write_documents(folder / "documents", 20, 4), "--wait")
    rng = random.Random(1)
    files = {
        "sample": [{"question": sentence(rng, n % 2), "answer": "Ask the front desk."} for n in range(200)],
        "intent": [{"text": text, "label": label} for label, texts in INTENTS.items() for text in texts],
    }
    for noun, rows in files.items():
        (path := folder / f"{noun}.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
        server.run(noun, "import", "default", path)


def main(rounds):
    model = ChatServer()
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch), **model.environment).start()
        try:
            set_up(server, Path(scratch))
            ours = server.client()
            theirs = httpx.Client(base_url=model.base_url, headers={"Authorization": f"Bearer {model.api_key}"})
            asked, direct = [], []
            for number in range(WARM_UP_ROUNDS + rounds):
                question = {"question": f"What is the travel policy for request R{number}23?", "stream": True}
                model.reply("Benchmark.", SERVER_SECONDS)
                asked.append(first_token(ours, "/api/v1/ask", question, "Benchmark"))
                model.reply("Benchmark.", SERVER_SECONDS)
                direct.append(first_token(theirs, "/chat/completions", model.requests[-1], "Benchmark"))
            model.verify()
        finally:
            server.stop()
            model.close()
    through, bare = (median(times[WARM_UP_ROUNDS:]) for times in (asked, direct))
    print(f"First token: {through:.0f} ms against {bare:.0f} ms for a direct call: {through / bare:.3f} times")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 30)
