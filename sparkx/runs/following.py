"""Reading a run's event log as it grows, from any process, under its owner's present rights."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from sparkx.access import users
from sparkx.core.events import ToolStep
from sparkx.core.text import Language, Text, say
from sparkx.runs import reports, store
from sparkx.runs.journal import Entry
from sparkx.runs.store import AT_WORK, Run
from sparkx.storage.database import Database

_POLL_SECONDS, _POLL_SECONDS_WITH_REDIS = 0.1, 1
_MOST_AT_ONCE = 500


async def follow(db: Database, run: Run, after: int, language: Language) -> AsyncGenerator[Sequence[Entry], None]:
    """Batches of the events after that number, some of them empty, until the run ends or waits for a person."""
    with db.peers.awaiting(f"run {run.id}") as news:
        while True:
            status, last = await store.progress(db, run.id)
            while after < last:
                upto = min(last, after + _MOST_AT_ONCE)
                yield await _read(db, run, after, upto, language)
                after = upto
            if status not in AT_WORK:
                return
            yield ()
            await news.wait(_POLL_SECONDS_WITH_REDIS if db.peers.is_up else _POLL_SECONDS)


async def _read(db: Database, run: Run, after: int, upto: int, language: Language) -> list[Entry]:
    entries = await db.records(
        Entry,
        "SELECT number, kind, data, may_quote FROM run_events"
        " WHERE run_id = %s AND number > %s AND number <= %s ORDER BY number",
        [run.id, after, upto],
    )
    # The owner is read afresh, since their role may change while they follow.
    made, is_whole = await reports.readable_steps(db, await users.principal_of(db, run.user_id), run)
    steps = {str(step.id): step for step in made}
    entries = [each for each in entries if is_whole or not each.may_quote]
    return [_shown(each, steps, language) for each in entries if each.kind != "step" or each.data["id"] in steps]


def _shown(entry: Entry, steps: dict[str, ToolStep], language: Language) -> Entry:
    if entry.kind == "notice":
        return replace(entry, data=entry.data | {"message": say(Text.from_json(entry.data["message"]), language)})
    if entry.kind == "step":
        step, then = steps[entry.data["id"]], entry.data["status"]
        shown = step if step.status == then else ToolStep(step.id, step.tool, step.arguments, then)
        return replace(entry, data=shown.as_data())
    return entry
