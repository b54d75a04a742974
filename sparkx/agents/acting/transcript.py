"""All that a run needs to go on in another process, besides the record of its calls."""

from collections.abc import Sequence
from typing import Any, Self
from uuid import UUID

from pydantic import BaseModel

from sparkx.agents.turn_state import Turn
from sparkx.core.text import Language, storable
from sparkx.retrieval.found import Hit
from sparkx.runs.budget import Kind


class Request(BaseModel):
    """A call as the model knows it. `id` is that of its record."""

    id: UUID
    model_id: str
    model_name: str


class Round(BaseModel):
    """One reply of the model that called tools. `extras` are its reasoning, and what its provider wants back."""

    text: str = ""
    extras: dict[str, Any] = {}
    requests: list[Request] = []


class Transcript(BaseModel):
    """Source n is the chunk `sources[n - 1]`. `direct` is the one tool of an intent, called without asking a model."""

    question: str
    question_id: UUID | None
    language: Language
    kbs: list[str]
    filters: dict[str, Any]
    key_id: int | None
    # Of a submitted question, until its first tool call.
    is_only_asked: bool = False
    project_id: int = 0
    direct: str = ""
    opening: list[tuple[str, str]] = []
    sources: list[int] = []
    # Those of the sources. Deleting one empties `opening`.
    documents: list[int] = []
    offered: list[str] = []
    stored_results: list[str] = []
    rounds: list[Round] = []
    exhausted: Kind | None = None

    @classmethod
    def of(cls, turn: Turn) -> Self:
        return cls(
            question=turn.question,
            question_id=turn.question_id,
            language=turn.language,
            kbs=[storable(name) for name in turn.kbs],
            filters=turn.filters.as_data(),
            key_id=turn.scope.principal.key_id,
        )

    def stored(self, sources: Sequence[Hit]) -> dict[str, Any]:
        self.sources = [hit.source.chunk_id for hit in sources]
        self.documents = sorted({hit.source.document_id for hit in sources})
        return self.model_dump(mode="json")
