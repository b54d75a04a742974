"""The nodes that call nothing."""

from typing import Any

from sparkx.agents.markers import WRITTEN_MARKER
from sparkx.conversations.usage import today
from sparkx.workflows import kinds, templates, values
from sparkx.workflows.definition import INPUT
from sparkx.workflows.execution import Outcome, Visit
from sparkx.workflows.kinds import ELSE

_CITING_NOTHING = kinds.Start | kinds.Ask | kinds.Http


async def start(visit: Visit, _node: kinds.Start) -> Outcome:
    person = {"user": visit.turn.scope.principal.name, "language": visit.turn.language}
    return Outcome({"text": visit.frame.input, **person, "date": today().isoformat()})


async def switch(visit: Visit, node: kinds.Switch) -> Outcome:
    visit.step.input = compared = list[object]()
    for case in node.cases:
        for each in case.when:
            value, other = values.stored(each.operands(visit.variables))
            compared.append({"case": case.name, "value": value, "test": each.test, "to": other})
            # It stops at the first that settles the case, so an earlier test can guard a later one.
            if (holds := each.holds(visit.variables)) == case.any:
                break
        if holds:
            return Outcome({"case": case.name}, case.name)
    return Outcome({"case": ELSE}, ELSE)


async def compose(visit: Visit, node: kinds.Compose) -> Outcome:
    return Outcome({"text": visit.text(node.text), "value": visit.value(node.text)})


async def answer(visit: Visit, node: kinds.Answer) -> Outcome:
    """A sub-flow's answers go to the flow that runs it."""
    nodes, variables = visit.frame.shape.nodes, dict(visit.variables)
    for name in variables if visit.turn.prompted else ():
        if name == INPUT or isinstance(nodes.get(name), _CITING_NOTHING):
            variables[name] = _unmarked(variables[name])
    text = templates.text(node.text, variables).strip()
    visit.step.input = {"is_shown": not visit.frame.is_subflow}
    if not visit.frame.is_subflow:
        visit.run.said.append(text)
        visit.run.show()
    return Outcome({"text": text})


def _unmarked(value: Any) -> Any:
    """A person's “rows[1]” must not be taken for a citation."""
    if isinstance(value, str):
        return WRITTEN_MARKER.sub(lambda marker: marker[0].replace("[", "\\["), value)
    if isinstance(value, dict):
        return {name: _unmarked(each) for name, each in value.items()}
    return list(map(_unmarked, value)) if isinstance(value, list) else value
