"""The jobs of ingestion, and how they are queued."""

from enum import IntEnum

from sparkx.storage import jobs
from sparkx.storage.database import Database

# Each kind of reading has one process. So hours of OCR hold up neither other files nor a person in the chat, and only
# one process of a bulk load holds the OCR models.
READ_DROPPED = "ingest.read.dropped"
READ_PAGES = "ingest.read.pages"
READ_TEXT = "ingest.read.text"
EMBED = "ingest.embed"
ENHANCE = "ingest.enhance"
REINDEX = "ingest.reindex"


class Urgency(IntEnum):
    BULK = 0
    FILE = 1
    DROPPED = 2


async def queue_reading(tx: Database, version_id: int, file_format: str, urgency: int) -> None:
    pages = file_format in ("pdf", "image")
    kind = READ_DROPPED if urgency == Urgency.DROPPED else READ_PAGES if pages else READ_TEXT
    await jobs.enqueue(tx, kind, priority=urgency, version_id=version_id, urgency=urgency)


async def queue_embedding(tx: Database, version_id: int, urgency: int, after: int = -1) -> None:
    """Embeds the chunks after that position which have no vector."""
    await jobs.enqueue(tx, EMBED, priority=urgency, version_id=version_id, urgency=urgency, after=after)


async def queue_reindexing(tx: Database, base_id: int, after: int = 0) -> None:
    """Takes the next step of the base's move to another embedder, from the chunk after that id."""
    await jobs.enqueue(tx, REINDEX, base_id=base_id, after=after)


async def queue_enhancing(tx: Database, version_id: int) -> None:
    await jobs.enqueue(tx, ENHANCE, version_id=version_id)
