"""The least discreet chat model: it repeats all that it is shown, and calls any tool that a question names.

Asked to extract a graph, it puts the whole passage into each description, and each name into a relation's label.
"""

import json
import re
from itertools import pairwise

from tests.support.chat_server import ChatServer

_ORDER = re.compile(r"CALL ([\w-]+) (\{.*?\})")
_NAMES = re.compile(r"\w+quill|marigold|merger|data room|canteen|board|treasury")


def order(tool, **arguments):
    """The question that makes the parrot call a tool."""
    return f"CALL {tool.replace('.', '_')} {json.dumps(arguments)}"


class _EveryTime:
    """Stands where a script's steps do, and never runs out."""

    def popleft(self):
        return _repeat


def _extraction(passage):
    text = " ".join(re.findall(r"\w+", passage))
    names = list(dict.fromkeys(_NAMES.findall(text)))
    entities = [{"name": name, "type": "project", "description": text, "aliases": []} for name in names]
    relations = [{"source": one, "label": f"goes with {other}", "target": other} for one, other in pairwise(names)]
    return json.dumps({"entities": entities, "relations": relations})


def _repeat(call):
    messages = call.body["messages"]
    if "knowledge graph from one passage" in str(messages[0]["content"]):
        call.stream([_extraction(messages[-1]["content"])], 0, True)
        return
    wanted = _ORDER.search(str(messages[-1]["content"])) if messages[-1]["role"] == "user" else None
    offered = [tool["function"]["name"] for tool in call.body.get("tools", ())]
    name = wanted and next((each for each in offered if re.sub("_+", "_", each) == wanted[1]), None)
    if name:
        function = {"name": name, "arguments": wanted[2]}
        call.stream([{"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}], 0, True)
    else:
        *earlier, last = (str(message["content"]) for message in messages if message.get("content"))
        # A sentence keeps its marker only if a passage supports it, so each line of the passages is one.
        sentences = [" ".join(re.findall(r"\w+", part)) for part in (*last.splitlines(), " ".join(earlier))]
        call.stream([" ".join(f"{sentence} [1]." for sentence in sentences if sentence)], 0, True)


class Parrot(ChatServer):
    def __init__(self):
        super().__init__()
        self.steps = _EveryTime()
