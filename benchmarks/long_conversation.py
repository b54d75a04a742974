"""python -m benchmarks.long_conversation: how the prompt grows over 200 turns, with default settings and a worker.

Every turn has a new subject, and turns 20 and 200 ask the same question, so their evidence is the same. The size is
the estimated tokens of all the messages that the scripted chat server receives for the answer.
"""

import asyncio
import json
import random
import re
import tempfile
from pathlib import Path
from uuid import uuid4

from benchmarks.corpus import sentence, write_documents
from benchmarks.installs import run_command
from sparkx.access import users
from sparkx.agents.turn import Question, answer
from sparkx.commands.line import command_line
from sparkx.core.settings import Settings
from sparkx.core.tokens import estimate_tokens
from sparkx.services import open_services
from sparkx.storage.startup import ready_database
from tests.support.chat_server import ChatServer

TURNS, EARLY = 200, 20
REPEATED = "Which manager must review the travel budget of a project?"


def reply_to(call):
    """Background calls come at any time, so each request is answered by what it asks for."""
    wanted = re.search(r"Give exactly (\d+) topics", call.body["messages"][-1]["content"])
    topics = re.findall(r"(?m)^- \d+\. (.{1,60})", call.body["messages"][-1]["content"])
    call.stream([json.dumps({"topics": topics}) if wanted else "A manager must review the request [1]."], 0, True)


async def converse(services, model):
    admin, conversation, rng, sizes = (await users.get(services.db, "admin")).principal, uuid4(), random.Random(0), {}
    for number in range(1, TURNS + 1):
        text = REPEATED if number in (EARLY, TURNS) else f"Explain: {sentence(rng, False)}".strip()
        async for _ in answer(services, admin, Question(text, conversation)):
            pass
        sent = next(each["messages"] for each in reversed(model.requests) if "response_format" not in each)
        assert sent[-1]["content"].endswith(text)
        sizes[number] = sum(estimate_tokens(message["content"]) for message in sent)
    return sizes


async def main(folder):
    model = ChatServer()
    model.steps.extend([reply_to] * 3 * TURNS)
    settings = Settings(
        home=folder / "home", llm_base_url=model.base_url, llm_model=model.model, llm_api_key=model.api_key
    )
    with ready_database(settings) as conninfo:
        async with open_services(settings, conninfo) as services, services.worker.running():
            await run_command(services, "kb create docs")
            documents = write_documents(folder / "documents", 6, 2)
            await run_command(services, command_line("doc add", "docs", str(documents)) + " --wait")
            sizes = await converse(services, model)
    model.close()
    print(f"Turn {EARLY}: {sizes[EARLY]} tokens. Turn {TURNS}: {sizes[TURNS]}, {sizes[TURNS] / sizes[EARLY]:.3f} times")
    print(f"Background calls: {sum('response_format' in each for each in model.requests)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
