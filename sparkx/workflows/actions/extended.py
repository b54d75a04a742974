"""Nodes from other packages."""

from sparkx.core import extensions
from sparkx.workflows import kinds, values
from sparkx.workflows.execution import Outcome, Visit


async def run(visit: Visit, node: kinds.Extended) -> Outcome:
    added = node.extension
    visit.step.input = inputs = values.stored({name: visit.value(getattr(node, name)) for name in added.inputs})
    given = await extensions.called(added.name, lambda: dict(added.run(**inputs)))
    return Outcome({name: given.get(name) for name in added.outputs})
