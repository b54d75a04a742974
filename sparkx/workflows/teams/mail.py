"""The messages of a team."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from sparkx.access.principal import Principal
from sparkx.runs import reports
from sparkx.runs.store import Run
from sparkx.storage.database import Database

# Senders and receivers that are no members.
PERSON, ARBITER = "person", "arbiter"


@dataclass(frozen=True, slots=True)
class Message:
    """`team` is the key of the team's step. One that is not `is_mail` needs no turn: it came as a call's result."""

    id: UUID
    team: str
    sender: str
    receivers: Sequence[str]
    text: str
    is_mail: bool = True
    sent_at: datetime | None = None

    def as_data(self) -> dict[str, Any]:
        named = {"id": str(self.id), "team": self.team, "sender": self.sender, "receivers": list(self.receivers)}
        return named | {"time": self.sent_at and self.sent_at.isoformat(), "text": self.text}


async def post(tx: Database, run_id: UUID, message: Message) -> None:
    """One that is posted again after a crash stays as it was."""
    await tx.execute(
        "INSERT INTO team_messages (id, run_id, team, sender, receivers, text, is_mail)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
        [message.id, run_id, message.team, message.sender, list(message.receivers), message.text, message.is_mail],
    )


async def of_run(db: Database, run_id: UUID) -> list[Message]:
    columns = "id, team, sender, receivers, text, is_mail, sent_at"
    return await db.records(
        Message, f"SELECT {columns} FROM team_messages WHERE run_id = %s ORDER BY position", [run_id]
    )


async def readable(db: Database, owner: Principal, run: Run) -> list[Message]:
    """Their words are withheld once a source of the run is lost."""
    found = await of_run(db, run.id)
    is_whole = not found or (await reports.readable_steps(db, owner, run))[1]
    return found if is_whole else [replace(each, text="") for each in found]
