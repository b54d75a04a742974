"""The tools of one run, and which of them the model is shown."""

from dataclasses import replace
from typing import Any

from sparkx.agents.acting import naming
from sparkx.agents.acting.relevance import most_relevant
from sparkx.agents.acting.transcript import Transcript
from sparkx.agents.turn_state import Turn
from sparkx.tools.tool import Arguments, Context, Output, Tool, parameters

_FIND, _READ = "tools.find", "files.read"
_FOUND = 5
# Their use does not show in the words of a question.
_ALWAYS_SHOWN = ("person.ask", "skills.load")


class Kit:
    def __init__(self, turn: Turn, transcript: Transcript, tools: dict[str, Tool], reader: Tool | None) -> None:
        """`reader` is lent to an agent that has no file tools, for the results that were stored for it and no more."""
        self._turn, self._transcript = turn, transcript
        self._own = list(tools.values())
        self.tools = dict(tools)
        if len(tools) > turn.agent.max_tools:
            about = "Find more tools, when none of those that you have fits."
            schema = parameters({"query": "What the tool should do."})
            self.tools[_FIND] = Tool(_FIND, about, schema, self._find, safe=True, idempotent=True)
        if reader and not reader.off and _READ not in tools:
            self._reader, self.tools[_READ] = reader, replace(reader, run=self._read_result)
        self._model_names = naming.model_names(self.tools)

    async def choose(self, query: str) -> None:
        """At most the agent's `max_tools`, besides the one that finds the others."""
        fixed = [tool.name for tool in self._own if tool.name in _ALWAYS_SHOWN]
        others = [tool for tool in self._own if tool.name not in fixed]
        best = await most_relevant(self._turn.models, others, query, max(1, self._turn.agent.max_tools - len(fixed)))
        self._transcript.offered = [*(tool.name for tool in best), *fixed, *[_FIND] * (_FIND in self.tools)]

    def specifications(self) -> list[dict[str, Any]]:
        shown = dict.fromkeys([*self._transcript.offered, *[_READ] * bool(self._transcript.stored_results)])
        return [naming.specification(self.tools[name], self._model_names[name]) for name in shown if name in self.tools]

    def model_name(self, name: str) -> str:
        return self._model_names.get(name) or naming.model_names([name])[name]

    def named(self, model_name: str) -> Tool | None:
        return next((tool for name, tool in self.tools.items() if model_name in (name, self._model_names[name])), None)

    async def _find(self, _context: Context, arguments: Arguments) -> Output:
        hidden = [tool for tool in self._own if tool.name not in self._transcript.offered]
        found = await most_relevant(self._turn.models, hidden, arguments["query"], _FOUND)
        self._transcript.offered += [tool.name for tool in found]
        names = ", ".join(self._model_names[tool.name] for tool in found)
        return Output(f"You can now also call: {names}" if found else "You have every tool already.")

    async def _read_result(self, context: Context, arguments: Arguments) -> Output:
        if arguments["path"] not in self._transcript.stored_results:
            return Output(
                f"You may read only: {', '.join(self._transcript.stored_results) or 'nothing'}", is_error=True
            )
        return await self._reader.run(context, arguments)
