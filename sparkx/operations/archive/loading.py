"""What every part's loader shares: new ids in the old order, and inserts that must take each record."""

import base64
from array import array
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pgvector.psycopg import HalfVector
from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.core.settings import Settings
from sparkx.knowledge.bases import Base
from sparkx.operations.archive.records import Manifest, Of, Record
from sparkx.storage.database import Database

Rows = list[dict[str, Any]]

# Vectors are compared by inner product, so a long one would beat those of every other base.
_LONGEST_VECTOR = 1.02
_TABLES = {
    "documents": "documents",
    "versions": "versions",
    "passages": "parents",
    "chunks": "chunks",
    "entities": "graph_entities",
    "mentions": "graph_mentions",
    "facts": "graph_facts",
    "communities": "graph_communities",
    "test_sets": "eval_sets",
    "test_cases": "eval_cases",
}


class Unsound(Exception):
    """The records of the part that is being loaded make no sense. The argument names the field, if one is to blame."""


@dataclass(frozen=True)
class Loading:
    """`space_id` is set if the archive's vectors are of use here."""

    tx: Database
    settings: Settings
    owner: Principal
    base: Base
    manifest: Manifest
    space_id: int | None
    # For each part, the archive's ids and the new ones. Arrays keep a million chunks to 8 MB.
    _ids: dict[str, tuple["array[int]", "array[int]"]] = field(
        default_factory=lambda: defaultdict(lambda: (array("i"), array("i")))
    )

    async def renumber(self, kind: type[Record], rows: Rows) -> None:
        """Afterwards every id in the rows is that of a row of the new base, so none can reach into another."""
        for name, declared in kind.model_fields.items():
            for reference in (each for each in declared.metadata if isinstance(each, Of)):
                for row in rows:
                    row[name] = self._new(reference.part, row[name], name)
        if "id" in kind.model_fields:
            old, new = self._ids[kind.part]
            query = "SELECT nextval(pg_get_serial_sequence(%s, 'id')) FROM generate_series(1, %s::int) ORDER BY 1"
            for row, fresh in zip(rows, await self.tx.column(query, [_TABLES[kind.part], len(rows)]), strict=True):
                if old and row["id"] <= old[-1]:
                    raise Unsound("id")
                old.append(row["id"])
                new.append(fresh)
                row["id"] = fresh

    async def store(self, statement: str, columns: str, rows: Rows) -> None:
        """The statement reads the rows as `r`, which has these columns, and must change one row for each."""
        given = f"WITH r AS (SELECT * FROM jsonb_to_recordset(%(rows)s) AS r ({columns}))"
        params = {"rows": Jsonb(rows), "base": self.base.id, "space": self.space_id}
        if rows and await self.tx.execute(f"{given} {statement}", params) != len(rows):
            raise Unsound("")

    def vector(self, packed: str) -> HalfVector:
        try:
            numbers = np.frombuffer(base64.b64decode(packed, validate=True), ">f2")
        except ValueError:
            raise Unsound("vector") from None
        is_sound = np.isfinite(numbers).all() and np.linalg.norm(numbers.astype(np.float32)) <= _LONGEST_VECTOR
        if not is_sound or not self.manifest.embedder or len(numbers) != self.manifest.embedder.dimensions:
            raise Unsound("vector")
        return HalfVector(numbers)

    def _new(self, part: str, given: Any, name: str) -> Any:
        if isinstance(given, list):
            return [self._new(part, each, name) for each in given]
        if given is None:
            return None
        old, new = self._ids[part]
        place = bisect_left(old, given)
        if place == len(old) or old[place] != given:
            raise Unsound(name)
        return new[place]
