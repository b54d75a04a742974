"""What every store does. Each walks only the facts that the scope may see, in either direction."""

from collections.abc import Sequence
from typing import Protocol

from sparkx.access.scope import Scope


class GraphStore(Protocol):
    async def around(self, scope: Scope, entity_ids: Sequence[int], hops: int, limit: int) -> list[int]:
        """The facts within 1 or 2 hops of these entities: the nearer first, then by id."""

    async def paths(self, scope: Scope, start: int, end: int, most_hops: int, limit: int) -> list[list[int]]:
        """The shortest paths between two entities, each as its facts from `start` on, in the order of their ids."""

    async def of_type(self, scope: Scope, entity_type: str, limit: int) -> list[int]:
        """The entities that some readable chunk gives this type, by id."""
