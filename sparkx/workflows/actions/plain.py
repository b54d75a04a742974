"""The nodes that call nothing."""

from sparkx.conversations.usage import today
from sparkx.workflows import kinds, values
from sparkx.workflows.execution import Outcome, Visit
from sparkx.workflows.kinds import ELSE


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
    text = visit.text(node.text).strip()
    visit.step.input = {"is_shown": not visit.frame.is_subflow}
    if not visit.frame.is_subflow:
        visit.run.said.append(text)
        visit.run.show()
    return Outcome({"text": text})
