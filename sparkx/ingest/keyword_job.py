"""The job that brings a base's postings up to date with its dictionary, its synonyms and the segmenter."""

import logging
from dataclasses import dataclass

from sparkx.knowledge import keyword_upkeep
from sparkx.storage import jobs
from sparkx.storage.database import Database

logger = logging.getLogger(__name__)

KIND = "ingest.keywords"


async def queue(tx: Database, base_id: int) -> None:
    """Unless one is waiting already."""
    if not await jobs.exists(tx, KIND, unstarted=True, kb_id=base_id):
        await jobs.enqueue(tx, KIND, kb_id=base_id)


@dataclass(frozen=True)
class KeywordJob:
    db: Database

    async def run(self, kb_id: int) -> None:
        """One step at a time, so that a large base does not hold up the others."""
        if await keyword_upkeep.advance(self.db, kb_id):
            await queue(self.db, kb_id)

    async def give_up(self, kb_id: int) -> None:
        logger.error("The keyword index of base %d could not be brought up to date. It will be tried again.", kb_id)

    async def resume(self) -> None:
        """Take up the bases that an older SparkX indexed, and those whose job was lost."""
        for base_id in await keyword_upkeep.bases_behind(self.db):
            await queue(self.db, base_id)
