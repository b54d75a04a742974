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


async def readable_steps(db: Database, owner: Principal, run: Run) -> tuple[list[ToolStep], bool]:
    """For a reader who may never have seen them. Also whether they may still read all that the run has read."""
    made = await calls.of_run(db, run.id)
    # Read last, so that these cover all that was stored before. The log may lag behind the calls, the state never.
    read = await db.column(
        "SELECT unnest(documents) FROM runs WHERE id = %(run)s"
        " UNION SELECT jsonb_array_elements_text(state -> 'documents')::int FROM runs WHERE id = %(run)s",
        {"run": run.id},
    )
    read += [document for call in made for document in call.documents]
    steps = [call.as_step() for call in made]
    if await calls.lost_among(db, await scope_of(db, owner, run), read):
        return [calls.without_words(step) for step in steps], False
    return steps, True
