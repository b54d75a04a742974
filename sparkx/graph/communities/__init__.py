"""Groups of entities that belong together, each with a summary that a chat model wrote."""

from sparkx.storage import jobs
from sparkx.storage.database import Database

REFRESH = "graph.communities"


async def queue_refresh(tx: Database, base_id: int) -> None:
    """A refresh that finds nothing changed calls no model, so one too many costs little."""
    await jobs.enqueue(tx, REFRESH, lane=f"{REFRESH}.{base_id}", base_id=base_id)
