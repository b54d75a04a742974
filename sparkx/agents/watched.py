"""Times a turn, puts its trace id on what it logs, and reports how it ended."""

import asyncio
import logging
from contextlib import aclosing

from sparkx.agents.turn_state import Events, Turn
from sparkx.core import watching
from sparkx.core.events import Answer, Reasoning, Token
from sparkx.core.logs import under_trace

logger = logging.getLogger(__name__)


async def watched(turn: Turn, events: Events) -> Events:
    """`events` end with the `Answer`."""
    trace, status = turn.trace, "error"
    try:
        async with aclosing(events):
            while True:
                # Step by step, because a generator shares its context with whoever reads it.
                with under_trace(trace.id):
                    event = await anext(events)
                if isinstance(event, Answer):
                    status = event.status
                    break
                if trace.first_token is None and isinstance(event, Token | Reasoning):
                    trace.first_token = trace.elapsed()
                yield event
    except (asyncio.CancelledError, GeneratorExit):
        status = "stopped"
        raise
    finally:
        if not turn.is_trial:
            _report(turn, status)
    yield event


def _report(turn: Turn, status: str) -> None:
    trace, took = turn.trace, turn.trace.elapsed()
    with under_trace(trace.id):
        watching.tell(
            watching.EndedTurn(
                trace, turn.stored_in, turn.agent_name, turn.is_flow, turn.route, status, took, turn.calls
            )
        )
        if logger.isEnabledFor(logging.INFO):
            used = turn.usage
            fields = {"route": turn.route, "status": status, "milliseconds": took, "first_token_ms": trace.first_token}
            fields |= {"model_calls": used.model_calls, "cost": used.cost}
            fields |= {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens}
            logger.info("A turn ended", extra={"sparkx_fields": fields})
