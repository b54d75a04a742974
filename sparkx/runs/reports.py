"""A run as its person, or their program, reads it."""

from typing import Any

from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, history_scope
from sparkx.core.events import ToolStep
from sparkx.runs import calls
from sparkx.runs.store import Run
from sparkx.storage.database import Database


def summary(run: Run) -> dict[str, Any]:
    return {
        "run_id": str(run.id),
        "kind": run.kind,
        "status": run.status,
        "agent": run.agent,
        "question": run.title,
        "conversation_id": str(run.conversation_id),
        "created_at": run.created_at.isoformat(),
        "limits": run.limits,
        "spent": run.spent,
    }


async def scope_of(db: Database, owner: Principal, run: Run) -> Scope:
    """The agent is named, as the run may have no answer yet by which the conversation would know it."""
    return await history_scope(db, owner, run.conversation_id, agent=run.agent)


async def steps_of(db: Database, owner: Principal, run: Run) -> list[ToolStep]:
    return await calls.as_steps(db, await scope_of(db, owner, run), await calls.of_run(db, run.id))
