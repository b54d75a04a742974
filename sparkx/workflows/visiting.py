"""Running one node: its record, its retries, its timeout and its error branch."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from sparkx.agents.acting.runs import is_fatal
from sparkx.conversations.usage import QuotaExceeded
from sparkx.core.errors import UNEXPECTED, SparkXError
from sparkx.core.events import Stage
from sparkx.core.text import Text, joined, say
from sparkx.runs.budget import BudgetSpent
from sparkx.workflows import values
from sparkx.workflows.actions import extended
from sparkx.workflows.actions.calling import withdraw_inside
from sparkx.workflows.actions.table import ACTIONS
from sparkx.workflows.execution import Execution, Frame, NodeFailed, Outcome, Visit, Waiting
from sparkx.workflows.kinds import ERROR, Node
from sparkx.workflows.steps import Step

logger = logging.getLogger(__name__)

MOST_STEPS = 10_000
_FIRST_PAUSE_SECONDS = 0.5


class TooManySteps(SparkXError):
    code = "too_many_steps"


async def visited(run: Execution, frame: Frame, name: str, walk: Callable[[Frame], Awaitable[None]]) -> str:
    """The port by which it is left."""
    node, turn, key = frame.shape.nodes[name], run.turn, frame.prefix + name
    if len(run.steps) >= MOST_STEPS:
        said = Text(
            f"A run has at most {MOST_STEPS:,} steps. Loop less.", f"一次运行最多 {MOST_STEPS:,} 步。请减少循环。"
        )
        raise TooManySteps(said)
    step = run.steps.setdefault(key, Step(key, node.kind, node.title or name, turn.message_id))
    if step.port:
        return step.port
    step.failures = 0 if step.status == "failed" else step.failures
    step.status, step.message_id = "running", turn.message_id
    await run.save(step)
    await run.before_acting()
    stage, began = f"› {step.title}", time.perf_counter()
    if not frame.prefix:
        run.emit(Stage(stage))
    try:
        with (turn.trace.aside() if frame.prefix else turn.trace).span(stage):
            outcome = await _with_retries(Visit(run, frame, name, step, frame.variables(run.steps), walk), node)
        step.status, step.port, step.output, step.state = "done", outcome.port, outcome.output, None
    except Waiting:
        step.status = "waiting"
        raise
    except SparkXError as error:
        step.status, step.output = "failed", {"error": say(error.message, turn.language)}
        if _ends_the_run(error):
            raise
        if not node.on_error:
            raise NodeFailed(joined([step.title, error.message], ": ", "：")) from error
        await withdraw_inside(run, key)
        step.port, step.output = ERROR, step.output | (step.state or {} if node.kind == "http" else {})
    finally:
        step.milliseconds = round(step.milliseconds + 1000 * (time.perf_counter() - began), 1)
        await run.record(step)
    if not frame.prefix:
        run.emit(Stage(stage, step.milliseconds))
    return step.port


async def _with_retries(visit: Visit, node: Node) -> Outcome:
    while True:
        try:
            return await _attempt(visit, node)
        except SparkXError as error:
            visit.step.failures += 1
            if _ends_the_run(error) or visit.step.failures > node.retries:
                raise
        await asyncio.sleep(_FIRST_PAUSE_SECONDS * 2 ** (visit.step.failures - 1))
        await visit.run.save(visit.step)
        await visit.run.before_acting()


async def _attempt(visit: Visit, node: Node) -> Outcome:
    try:
        async with asyncio.timeout(node.timeout) as limit:
            outcome = await ACTIONS.get(node.kind, extended.run)(visit, node)
        return Outcome(values.stored(outcome.output), outcome.port)
    except (SparkXError, Waiting):
        raise
    except Exception as error:
        if limit.expired():
            said = Text(f"It took more than {node.timeout:g} seconds.", f"运行超过了 {node.timeout:g} 秒。")
            raise NodeFailed(said) from None
        logger.exception("A node of the kind %s failed", node.kind)
        raise NodeFailed(UNEXPECTED) from error


def _ends_the_run(error: SparkXError) -> bool:
    """No retry and no error branch gets past these."""
    return isinstance(error, BudgetSpent | QuotaExceeded | TooManySteps) or is_fatal(error)
