"""Which nodes are one entity, decided from the evidence as it is now, so a merge ends when its reason does."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

TieKind = Literal["merged", "split", "alike"]


@dataclass(frozen=True, slots=True)
class Use:
    """Mentions of a node. An alias stands for `of_node`, and its `standing` is "open", "restricted" or "dormant"."""

    entity_id: int
    node: UUID
    of_node: UUID
    standing: str | None
    count: int
    first_document: int
    last_document: int


@dataclass(frozen=True, slots=True, order=True)
class Tie:
    one: UUID
    other: UUID
    kind: TieKind


def grouped(uses: Sequence[Use], ties: Collection[Tie]) -> list[set[UUID]]:
    """An editor's word comes first, then vectors, then aliases."""
    groups = _Groups(uses, [tie for tie in ties if tie.kind == "split"])
    for kind in ("merged", "alike"):
        for tie in sorted(tie for tie in ties if tie.kind == kind):
            groups.join(tie.one, tie.other)
    aliases = sorted((use for use in uses if use.standing in ("open", "restricted")), key=lambda u: (u.node, u.of_node))
    in_the_open = [alias for alias in aliases if alias.standing == "open"]
    for alias in groups.unambiguous(in_the_open):
        groups.join(alias.node, alias.of_node)
    for alias in groups.unambiguous(aliases):
        # Joining two things that others can see would tell them what the restricted document says.
        if {alias.first_document} in (groups.documents_of(alias.node), groups.documents_of(alias.of_node)):
            groups.join(alias.node, alias.of_node)
    return list({id(group): group for group in groups.of.values()}.values())


class _Groups:
    def __init__(self, uses: Sequence[Use], splits: Sequence[Tie]) -> None:
        self.of: dict[UUID, set[UUID]] = {use.node: {use.node} for use in uses}
        self._splits = splits
        self._documents: dict[UUID, set[int]] = defaultdict(set)
        for use in uses:
            self._documents[use.node] |= {use.first_document, use.last_document}

    def join(self, one: UUID, other: UUID) -> None:
        both = self.of.get(one, {one}) | self.of.get(other, {other})
        if not any(tie.one in both and tie.other in both for tie in self._splits):
            self.of |= dict.fromkeys(both, both)

    def documents_of(self, node: UUID) -> set[int]:
        return {document for each in self.of[node] for document in self._documents[each]}

    def unambiguous(self, aliases: Sequence[Use]) -> list[Use]:
        """An alias such as "the Company" means another firm in each contract, and must not make them one."""
        meanings: dict[UUID, set[int]] = defaultdict(set)
        for alias in aliases:
            meanings[alias.node].add(id(self.of[alias.of_node]))
        return [alias for alias in aliases if len(meanings[alias.node]) == 1]
