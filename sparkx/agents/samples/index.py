"""The questions of an agent's samples in memory, for finding the nearest few. Their vectors are also stored."""

import asyncio
import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from sparkx.agents.samples.reading import read, wording_key
from sparkx.core.errors import Unavailable
from sparkx.knowledge.terms import terms
from sparkx.models.embedder import Embedder
from sparkx.models.gateway import Models
from sparkx.models.query_vectors import QueryVector
from sparkx.storage.database import Database

BATCH = 32
_SHORTLIST = 12


@dataclass(frozen=True, slots=True)
class Wording:
    sample_id: int
    text: str


class Index:
    """Wordings that have no vector yet, or no embedder to give one, are found by their words."""

    def __init__(self, agent_id: int, revision: object, wordings: Sequence[Wording], embedder: Embedder | None) -> None:
        self.revision = revision
        self.embedder = embedder
        self.space = _space(embedder)
        self.unembedded = set(range(len(wordings)))
        self._agent_id = agent_id
        self._wordings = wordings
        self._digests = [hashlib.sha256(each.text.encode()).digest()[:16] for each in wordings]
        self._vectors = np.zeros((len(wordings), embedder.dimensions if embedder else 0), np.float32)
        self._by_key: dict[str, list[int]] = defaultdict(list)
        self._by_term: dict[str, list[int]] = defaultdict(list)
        for row, wording in enumerate(wordings):
            self._by_key[wording_key(wording.text)].append(row)
            for term in set(terms(wording.text)):
                self._by_term[term].append(row)
        # The first reading loads dictionaries, which must not happen on the event loop.
        for wording in wordings[:_SHORTLIST]:
            read(wording.text)

    def nearest(self, text: str, query: QueryVector | None) -> list[tuple[Wording, float | None]]:
        """Each with its closeness, if that is known. The very same wording is first."""
        found: dict[int, float | None] = dict.fromkeys(self._by_key.get(wording_key(text), ()), 1.0)
        if query:
            # Not a matrix product, whose threads would compete with the embedder's.
            cosines = np.einsum("ij,j->i", self._vectors, query.vector)
            for row in map(int, np.argsort(-cosines)[:_SHORTLIST]):
                if row not in self.unembedded:
                    found.setdefault(row, query.closeness(float(cosines[row])))
        if self.unembedded or not query:
            shared = Counter(row for term in set(terms(text)) for row in self._by_term.get(term, ()))
            rows = [row for row in shared if row in self.unembedded or not query]
            for row in sorted(rows, key=lambda row: (-shared[row], len(self._wordings[row].text)))[:_SHORTLIST]:
                found.setdefault(row, None)
        return [(self._wordings[row], closeness) for row, closeness in found.items()]

    async def load_vectors(self, db: Database) -> None:
        stored = dict(
            await db.tuples(
                "SELECT digest, vector FROM sample_vectors WHERE agent_id = %s AND embedder = %s AND digest = ANY(%s)",
                [self._agent_id, self.space, [self._digests[row] for row in self.unembedded]],
            )
        )
        for row in [row for row in self.unembedded if self._digests[row] in stored]:
            self._vectors[row] = np.frombuffer(stored[self._digests[row]], np.float16)
            self.unembedded.remove(row)

    async def embed_more(self, db: Database) -> bool:
        """One batch. False when nothing is left, or the embedder cannot be had."""
        if not (self.embedder and self.unembedded):
            return False
        rows = sorted(self.unembedded)[:BATCH]
        with suppress(Unavailable):
            self._vectors[rows] = await self.embedder.embed_queries([self._wordings[row].text for row in rows])
            self.unembedded -= set(rows)
            vectors = [self._vectors[row].astype(np.float16).tobytes() for row in rows]
            await db.execute(
                "INSERT INTO sample_vectors SELECT id, %s, unnest(%s::bytea[]), unnest(%s::bytea[])"
                " FROM agents WHERE id = %s ON CONFLICT DO NOTHING",
                [self.space, [self._digests[row] for row in rows], vectors, self._agent_id],
            )
            return True
        return False

    async def drop_unused_vectors(self, db: Database) -> None:
        await db.execute(
            "DELETE FROM sample_vectors WHERE agent_id = %s AND digest NOT IN (SELECT unnest(%s::bytea[]))",
            [self._agent_id, self._digests],
        )


async def index_of(db: Database, models: Models, agent_id: int) -> Index | None:
    """None for an agent without samples."""
    # A sum, since a change with a lower number may be committed after one with a higher.
    revision = await db.value("SELECT sum(revision) FROM samples WHERE agent_id = %s", [agent_id])
    if revision is None:
        models.fitted.pop(("samples", agent_id), None)
        return None
    embedder = await models.embedders.built_in() or await models.embedders.default()
    index: Index | None = models.fitted.get(("samples", agent_id))
    if index is None or (index.revision, index.space) != (revision, _space(embedder)):
        wordings = await db.records(
            Wording,
            "SELECT id AS sample_id, unnest(question || rewordings || counter_examples) AS text FROM samples"
            " WHERE agent_id = %s ORDER BY id",
            [agent_id],
        )
        index = models.fitted["samples", agent_id] = await asyncio.to_thread(
            Index, agent_id, revision, wordings, embedder
        )
    if embedder and index.unembedded:
        await index.load_vectors(db)
    return index


def _space(embedder: Embedder | None) -> str:
    return f"{embedder.identity} {embedder.dimensions}" if embedder else ""
