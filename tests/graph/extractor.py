"""A scripted model that extracts: it lists the names it knows in each passage, however many calls come at once."""

import json
import re
import threading

import pytest

TYPES = {"Ada": "person", "Bo": "person", "张伟": "person", "Atlas": "system", "Borealis": "system", "结算部": "team"}


def reply_of(entities, relations=()):
    """Each entity is a name, a type and any aliases."""
    listed = [{"name": name, "type": kind, "description": "", "aliases": rest} for name, kind, *rest in entities]
    stated = [dict(zip(("source", "label", "target"), each, strict=True)) for each in relations]
    return json.dumps({"entities": listed, "relations": stated}, ensure_ascii=False)


def sections(*texts):
    """A document with a chunk for each text."""
    filler = "The rest of this part is only here to fill it. " * 14
    return "\n\n".join(f"# Part {n}\n\n{text} {filler}" for n, text in enumerate(texts))


class Extractor:
    """Takes the place of the server's steps. `special` maps a word in a passage to a reply, or to a step."""

    def __init__(self):
        self.passages, self.special, self.may_answer = [], {}, threading.Event()
        self.may_answer.set()

    def popleft(self):
        return self._answer

    def _answer(self, call):
        if "knowledge graph from one passage" not in call.body["messages"][0]["content"]:
            return call.stream(["A summary."], 0, True)
        self.passages.append(passage := call.body["messages"][-1]["content"])
        assert self.may_answer.wait(60)
        names = [name for name in TYPES if re.search(name + r"(?![a-z])", passage)]
        usual = reply_of([(name, TYPES[name]) for name in names], [(names[0], "runs", name) for name in names[1:]])
        reply = next((each for word, each in self.special.items() if word in passage), usual)
        return reply(call) if callable(reply) else call.stream([reply], 0, True)


@pytest.fixture
def extractor(chat_server):
    steps, chat_server.steps = chat_server.steps, Extractor()
    yield chat_server.steps
    chat_server.steps.may_answer.set()
    chat_server.steps = steps
