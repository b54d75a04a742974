"""The nodes that run other nodes: for-each, the bounded loop and the sub-flow."""

import asyncio
from dataclasses import replace
from typing import Any

from sparkx.core.tasks import side_by_side
from sparkx.core.text import Text
from sparkx.workflows import kinds, templates, values
from sparkx.workflows.execution import Frame, NodeFailed, Outcome, Visit, Waiting
from sparkx.workflows.shape import shape_of


async def for_each(visit: Visit, node: kinds.ForEach) -> Outcome:
    """An item that waits for the person holds up no other."""
    items, slots = _items(visit.value(node.items), node.most), asyncio.Semaphore(node.at_once)
    visit.step.input = {"items": values.stored(items)}
    results: dict[int, Any] = {}

    async def one(number: int, item: Any) -> None:
        async with slots:
            try:
                variables = await _round(visit, number, {"item": item})
            except Waiting:
                return
            results[number] = templates.value(node.output, variables)

    await side_by_side(one(number, item) for number, item in enumerate(items, 1))
    if len(results) < len(items):
        raise Waiting
    ordered = [results[number] for number in sorted(results)]
    return Outcome({"results": ordered, "text": "\n".join(map(values.as_text, ordered))})


async def repeat(visit: Visit, node: kinds.Repeat) -> Outcome:
    value, number, is_finished = values.stored(visit.value(node.initial)), 0, False
    visit.step.input = {"initial": value}
    while number < node.times and not is_finished:
        variables = await _round(visit, number := number + 1, {"value": value})
        value = values.stored(templates.value(node.output, variables))
        variables[visit.name] = {"value": value, "round": number}
        is_finished = bool(node.until) and all(each.holds(variables) for each in node.until)
    return Outcome({"value": value, "rounds": number, "finished": is_finished})


async def subflow(visit: Visit, node: kinds.Subflow) -> Outcome:
    version, prefix = visit.run.subflows[node.flow.lower()], f"{visit.step.key}/"
    visit.step.input = {"flow": node.flow, "version": version.number, "input": (text := visit.text(node.input))}
    frame = Frame(version, shape_of(version.text), text, prefix, is_subflow=True)
    await visit.walk(frame)
    said = [
        step.output["text"]
        for key, step in visit.run.steps.items()
        if key.startswith(prefix) and step.kind == "answer" and step.status == "done" and step.output
        # A loop's round ends in "]", so any other part is a further sub-flow, whose answers are not this one's.
        if all(part.endswith("]") for part in key.removeprefix(prefix).split("/")[:-1])
    ]
    return Outcome({"text": "\n\n".join(said)})


async def _round(visit: Visit, number: int, own: dict[str, Any]) -> dict[str, Any]:
    """The variables as they are after it."""
    outer = {**visit.variables, visit.name: own | {"round": number}}
    frame = replace(visit.frame, prefix=f"{visit.step.key}[{number}]/", loop=visit.name, outer=outer)
    await visit.walk(frame)
    return frame.variables(visit.run.steps)


def _items(given: Any, most: int) -> list[Any]:
    if isinstance(given, str):
        listed = values.from_json(given)
        given = listed if isinstance(listed, list) else [line.strip() for line in given.splitlines() if line.strip()]
    if not isinstance(given, list | tuple | None):
        raise NodeFailed(Text("Its items must be a list, or lines of text.", "遍历对象须为列表，或多行文本。"))
    if len(items := list(given or ())) > most:
        raise NodeFailed(
            Text(
                f"It got {len(items):,} items, and takes at most {most:,}. Raise “most”, or pass fewer.",
                f"收到 {len(items):,} 项，最多只能处理 {most:,} 项。请调高 most，或减少数量。",
            )
        )
    return items
