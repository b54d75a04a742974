"""What a page sends with its socket events. The names in camel case are Chainlit's."""

from uuid import UUID

from pydantic import BaseModel, Field

from sparkx.core.text import storable
from sparkx.runs.decisions import Verdict


class Greeting(BaseModel):
    # Chainlit makes a folder name of the session's id, and deletes that folder later.
    sessionId: UUID
    threadId: str | None = None
    chatProfile: str | None = Field(None, max_length=1000)


class _Step(BaseModel):
    id: UUID
    output: str = ""
    command: str | None = None


class _File(BaseModel):
    id: str


class Message(BaseModel):
    message: _Step
    fileReferences: list[_File] | None = None

    @property
    def text(self) -> str:
        """A command picked from the popup arrives apart from its arguments."""
        step = self.message
        return storable(f"/{step.command} {step.output}" if step.command else step.output).strip()


class CardReply(BaseModel):
    card: UUID
    cancel: bool = False
    values: dict[str, str] | None = None
    files: list[str] = []


class ApprovalReply(BaseModel):
    call: UUID
    verdict: Verdict
    arguments: str | None = None
    note: str = Field("", max_length=2000)
