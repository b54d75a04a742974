"""Steps within one node, such as a member's turn. Like a node, one that has finished is never run again."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from sparkx.agents.acting.runs import is_fatal
from sparkx.core.errors import SparkXError
from sparkx.core.events import Stage
from sparkx.core.text import Text, say
from sparkx.workflows import values
from sparkx.workflows.execution import Visit, Waiting
from sparkx.workflows.kinds import ERROR, NEXT
from sparkx.workflows.steps import Step

Work = Callable[[Visit], Awaitable[dict[str, Any]]]


async def part(whole: Visit, name: str, kind: str, title: Text | str, work: Work) -> dict[str, Any]:
    """Its output. A failure is final too, and gives `error` and its `code`, so that the node can go on without it."""
    run, turn, key = whole.run, whole.turn, f"{whole.step.key}/{name}"
    step = run.steps.setdefault(key, Step(key, kind, say(title, turn.language), turn.message_id))
    if step.port:
        return step.output or {}
    step.status, step.message_id = "running", turn.message_id
    await run.save(step)
    await run.before_acting()
    stage, began = f"› {step.title}", time.perf_counter()
    run.emit(Stage(stage))
    try:
        step.output = values.stored(await work(replace(whole, step=step)))
        step.status, step.port, step.state = "done", NEXT, None
    except Waiting:
        step.status = "waiting"
        raise
    except SparkXError as error:
        if is_fatal(error):
            raise
        step.status, step.port = "failed", ERROR
        step.output = {"error": say(error.message, turn.language), "code": error.code}
    finally:
        step.milliseconds = round(step.milliseconds + 1000 * (time.perf_counter() - began), 1)
        await run.record(step)
    run.emit(Stage(stage, step.milliseconds))
    return step.output or {}


def parts_of(whole: Visit) -> list[Step]:
    return [step for key, step in whole.run.steps.items() if key.startswith(f"{whole.step.key}/")]
