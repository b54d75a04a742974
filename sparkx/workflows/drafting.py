"""A first version of a flow, written by a chat model. It is checked, and the model is shown its faults."""

import re
from dataclasses import dataclass

from sparkx.agents.settings import DEFAULT_AGENT, load_agent
from sparkx.conversations import usage
from sparkx.core.errors import InvalidInput, ModelFailure, Unavailable
from sparkx.core.metering import ModelCall
from sparkx.core.text import Text, joined, storable
from sparkx.workflows import catalogue, templates
from sparkx.workflows.definition import Fault
from sparkx.workflows.references import Author

TRIES = 3

_INSTRUCTIONS = """\
You write a workflow as YAML, and nothing else. It looks like this:

title: Short or long
nodes:
  start:
    kind: start
    next: [size]
  size:
    kind: switch
    cases:
      - name: long
        when:
          - {value: "{{ input }}", test: longer_than, to: "200"}
    branches:
      long: [shorten]
      else: [same]
  shorten:
    kind: llm
    prompt: "Shorten this: {{ input }}"
    next: [short]
  short:
    kind: answer
    text: "{{ shorten.text }}"
  same:
    kind: answer
    text: "{{ input }}"

Node names are identifiers. `next`, `branches` and `on_error` lead to other nodes, and never back to an earlier one.
A loop's body hangs on its branch `each`, and `next` goes on after it. Texts are Jinja without calls: {{ input }} is \
the person's message, and {{ NODE.FIELD }} what an earlier node gave. Put them in quotes. Write what the person will \
read in the language of the request. Name only the agents, flows, knowledge bases and tools that are listed."""
_FENCED = re.compile(r"^```\w*\n(.*?)^```", re.DOTALL | re.MULTILINE)
_MOST_NAMED = 40
_NO_MODEL = Text(
    "Drafting needs a chat model. Add one with /model add, or use /flow create.",
    "起草需要对话模型。请用 /model add 添加，或改用 /flow create。",
)
_NO_FLOW = Text(
    "The model wrote nothing that reads as a flow. Ask for less, or use /flow create.",
    "模型没有写出可用的流程。请简化要求，或改用 /flow create。",
)


@dataclass(frozen=True, slots=True)
class Drafted:
    text: str
    faults: list[Fault]


async def drafted(author: Author, wish: str) -> Drafted:
    """The try with the fewest faults."""
    db, made, tries = author.runtime.db, list[ModelCall](), list[Drafted]()
    await usage.check_quota(db, author.principal)
    if not (
        model := await author.runtime.models.chats.get((await load_agent(db, DEFAULT_AGENT)).model, meter=made.append)
    ):
        raise Unavailable(_NO_MODEL)
    asked, repair = [("system", await _briefing(author)), ("user", wish)], list[tuple[str, str]]()
    try:
        for _ in range(TRIES):
            reply = storable((await model.llm.ainvoke([*asked, *repair], temperature=0)).text)
            text = (fenced[1] if (fenced := _FENCED.search(reply)) else reply).strip() + "\n"
            try:
                tries.append(Drafted(text, await author.faults(text)))
                problems = joined((each.named for each in tries[-1].faults), "\n").en
            except InvalidInput as error:
                problems = str(error)
            if not problems:
                break
            repair = [("assistant", reply or "(nothing)"), ("user", f"Send the whole YAML again, mending:\n{problems}")]
    finally:
        await usage.record(db, made, principal=author.principal)
    if not tries:
        raise ModelFailure(_NO_FLOW)
    return min(tries, key=lambda each: len(each.faults))


async def _briefing(author: Author) -> str:
    known = await author.names()
    known["tools"] = [
        f"{name}({', '.join(tool.parameters.get('properties', ()))})" for name, tool in (await author.tools()).items()
    ]
    listed = [f"{kind}: {', '.join(names[:_MOST_NAMED]) or 'none'}" for kind, names in known.items()]
    filters = f"filters: {', '.join(templates.FILTERS)}"
    return "\n\n".join([_INSTRUCTIONS, f"Kinds of node:\n{catalogue.for_a_model()}", "\n".join([filters, *listed])])
