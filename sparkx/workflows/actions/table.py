"""The action of each kind of node."""

from collections.abc import Awaitable, Callable
from typing import Any

from sparkx.workflows.actions import agent, calling, code, http, models, nesting, plain, searching
from sparkx.workflows.execution import Outcome, Visit
from sparkx.workflows.research import inquiry
from sparkx.workflows.teams import meeting

ACTIONS: dict[str, Callable[[Visit, Any], Awaitable[Outcome]]] = {
    "start": plain.start,
    "llm": models.write,
    "search": searching.search,
    "graph_search": searching.search,
    "agent": agent.ask_agent,
    "team": meeting.meet,
    "research": inquiry.research,
    "classifier": models.classify,
    "switch": plain.switch,
    "for_each": nesting.for_each,
    "loop": nesting.repeat,
    "subflow": nesting.subflow,
    "tool": calling.call_tool,
    "http": http.request,
    "code": code.run_code,
    "template": plain.compose,
    "ask": calling.ask_person,
    "answer": plain.answer,
}
