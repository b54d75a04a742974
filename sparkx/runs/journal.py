"""Writing a run's event log. Events are gathered and written in batches, with neighbouring tokens joined."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Json

from sparkx.core.events import Notice, Reasoning, Reset, Stage, Started, Token, ToolStep, TurnEvent
from sparkx.runs.store import Run
from sparkx.storage.database import Database

KEPT_HOURS = 24

_TEXTS = ("token", "reasoning")
_APPEND = """
    INSERT INTO run_events (run_id, number, kind, data, may_quote)
    SELECT %s, * FROM unnest(%s::int[], %s::text[], %s::json[], %s::boolean[]) ON CONFLICT DO NOTHING
"""
# A chunk that has gone stands for the document 0, which nobody can read.
_NOTE_SOURCES = """
    UPDATE runs SET last_event = %(last)s, documents = ARRAY(
        SELECT unnest(documents || %(documents)s::int[]) UNION
        SELECT coalesce(v.document_id, 0) FROM unnest(%(chunks)s::int[]) cited
        LEFT JOIN chunks c ON c.id = cited LEFT JOIN versions v ON v.id = c.version_id
    ) WHERE id = %(run)s
"""


@dataclass(frozen=True, slots=True)
class Entry:
    """`number` rises within a run. One that `may_quote` is withheld once a source of the run is lost."""

    number: int
    kind: str
    data: dict[str, Any]
    may_quote: bool


def closing_number(run: Run) -> int:
    """Kept free for the event that tells a follower how the run has ended, or why it waits."""
    return run.last_event + 1


class Journal:
    """Of one holder of a run. Any kind of run may `add` kinds of event of its own."""

    def __init__(self, run: Run) -> None:
        self._run_id = run.id
        self._last = run.last_event and closing_number(run)
        self._unwritten: list[Entry] = []
        self._documents: set[int] = set()
        self._chunks: set[int] = set()
        # A write may have been committed though it was not confirmed, so the entries up to here never change.
        self._sealed = self._last

    def __bool__(self) -> bool:
        return bool(self._unwritten)

    def add(self, kind: str, data: dict[str, Any], *, may_quote: bool) -> None:
        if kind in _TEXTS and self._last > self._sealed and self._unwritten[-1].kind == kind:
            self._unwritten[-1].data["text"] += data["text"]
        else:
            self._last += 1
            self._unwritten.append(Entry(self._last, kind, data, may_quote))

    def record(self, event: TurnEvent) -> None:
        """Citations, the results of calls and the answer are stored elsewhere, and read from there."""
        match event:
            case Started():
                if self._last:
                    self.record(Reset())
                self.add("start", event.as_data(), may_quote=False)
            case Stage():
                self.add("stage", event.as_data(), may_quote=False)
            case Token() | Reasoning():
                self.add("token" if isinstance(event, Token) else "reasoning", {"text": event.text}, may_quote=True)
            case Reset():
                self.add("reset", {}, may_quote=False)
            case Notice():
                self.add("notice", {"code": event.code, "message": event.text.to_json()}, may_quote=True)
            case ToolStep():
                self.add("step", {"id": str(event.id), "status": event.status}, may_quote=False)

    def has_read(self, *, documents: Iterable[int] = (), chunks: Iterable[int] = ()) -> None:
        """To be called before an event that may quote them."""
        self._documents.update(documents)
        self._chunks.update(chunks)

    async def write(self, tx: Database) -> int:
        """Only in a transaction of the run's lease. Pass the result to `confirm` once that is committed."""
        entries, last = list(self._unwritten), self._last
        self._sealed = last
        if entries:
            sources = {"documents": list(self._documents), "chunks": list(self._chunks)}
            await tx.execute(_NOTE_SOURCES, {"run": self._run_id, "last": last, **sources})
            rows = [(each.number, each.kind, Json(each.data), each.may_quote) for each in entries]
            await tx.execute(_APPEND, [self._run_id, *map(list, zip(*rows, strict=True))])
        return last

    def confirm(self, last: int) -> None:
        self._unwritten = [each for each in self._unwritten if each.number > last]


async def sweep(db: Database) -> None:
    """A run's log goes as a whole, once the run has been still for `KEPT_HOURS`."""
    await db.execute(
        "DELETE FROM run_events e USING runs r WHERE r.id = e.run_id AND r.status NOT IN ('queued', 'running')"
        " AND e.created_at < now() - make_interval(hours => %(hours)s)"
        " AND r.updated_at < now() - make_interval(hours => %(hours)s)",
        {"hours": KEPT_HOURS},
    )
