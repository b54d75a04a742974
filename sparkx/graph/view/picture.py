"""What there is to draw round one node. None of it is stored: it is read anew under each request's scope."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sparkx.core.text import Text
from sparkx.graph import types
from sparkx.knowledge.names import key_of

MOST_EDGES = 2000

Kind = Literal["entity", "name", "document"]


@dataclass(frozen=True, slots=True)
class Node:
    """An entity was extracted. Names and documents come from the link index. `key` is an id, or a name's own key."""

    kind: Kind
    key: str
    name: str
    type: str = ""
    description: str = ""
    kb: str = ""
    chunk_id: int | None = None

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.key}"

    @property
    def type_label(self) -> Text | str:
        return types.label(self.type) if self.type else ""


@dataclass(frozen=True, slots=True)
class Tie:
    """What one chunk states. In the link index, a document "mentions" a name or "is about" it."""

    source: Node
    label: str
    target: Node
    chunk_id: int


@dataclass(frozen=True, slots=True)
class Neighbourhood:
    """`is_cut` says that there are more than `MOST_EDGES` ties."""

    centre: Node
    ties: Sequence[Tie]
    is_cut: bool = False

    def neighbours(self) -> list[Node]:
        """Those with the most ties to the centre come first, then those whose relation is rare among them."""
        ends, labels = Counter(map(self.far_end, self.ties)), Counter(tie.label for tie in self.ties)
        ranked = sorted(self.ties, key=lambda tie: (-ends[self.far_end(tie)], labels[tie.label]))
        return list(dict.fromkeys(map(self.far_end, ranked)))

    def far_end(self, tie: Tie) -> Node:
        return tie.target if tie.source.id == self.centre.id else tie.source

    def matching(self, words: str) -> "Neighbourhood":
        """The ties whose label, or whose neighbour's name, holds these words."""
        wanted = key_of(words)
        ends = ((tie, self.far_end(tie)) for tie in self.ties)
        kept = [tie for tie, end in ends if not wanted or wanted in key_of(f"{tie.label} {end.name}")]
        return replace(self, ties=kept)

    def part(self, rows: slice, most_ties_each: int) -> "Neighbourhood":
        """Some of the neighbours, in their order."""
        ties: dict[Node, list[Tie]] = {node: [] for node in self.neighbours()[rows]}
        for tie in self.ties:
            if (end := self.far_end(tie)) in ties:
                ties[end].append(tie)
        return replace(self, ties=[tie for each in ties.values() for tie in each[:most_ties_each]])
