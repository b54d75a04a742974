"""How a knowledge base reads its documents: which steps run, and with what settings."""

from typing import Literal

from psycopg.types.json import Jsonb
from pydantic import BaseModel, ConfigDict

from sparkx.storage.database import Database


class IngestSettings(BaseModel):
    """Sizes are estimated tokens. `pictures` calls the vision model, and the last three steps the chat model."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    pdf_parser: Literal["builtin", "mineru"] = "builtin"
    ocr: bool = True
    pictures: bool = False
    chunk_size: int = 256
    chunk_overlap: int = 32
    parent_size: int = 768
    summary: bool = False
    keywords: bool = False
    questions: bool = False

    @property
    def enhances(self) -> bool:
        return self.summary or self.keywords or self.questions


async def load(db: Database, base_id: int) -> IngestSettings:
    return IngestSettings(**await db.value("SELECT settings FROM knowledge_bases WHERE id = %s", [base_id]) or {})


async def save(db: Database, base_id: int, settings: IngestSettings) -> None:
    stored = Jsonb(settings.model_dump(exclude_defaults=True))
    await db.execute("UPDATE knowledge_bases SET settings = %s WHERE id = %s", [stored, base_id])
