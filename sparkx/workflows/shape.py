"""How a flow's nodes hang together: which are in a loop's body, and which come before which."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from sparkx.workflows import definition
from sparkx.workflows.kinds import EACH, Looping, Node, Start

Way = tuple[str, str]
"""A node and the port by which it is left."""


class Shape:
    """It is built for faulty flows too. An edge from a loop's body back to the loop only marks the round's end."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self.nodes = nodes
        self.starts = [name for name, node in nodes.items() if isinstance(node, Start)]
        self.bodies = {
            name: self.reached(node.branches.get(EACH, ()), without=name)
            for name, node in nodes.items()
            if isinstance(node, Looping)
        }
        self.loop_of = {
            member: loop
            for loop in sorted(self.bodies, key=lambda each: -len(self.bodies[each]))
            for member in self.bodies[loop]
        }
        self.ways_in: dict[str, list[Way]] = defaultdict(list)
        for name, node in nodes.items():
            for port, target in node.edges:
                if target in nodes and target != self.loop_of.get(name):
                    self.ways_in[target].append((name, port))

    def reached(self, first: Iterable[str], without: str | None = None) -> set[str]:
        found, waiting = set[str](), list(first)
        while waiting:
            if (name := waiting.pop()) in self.nodes and name != without and name not in found:
                found.add(name)
                waiting += [target for _, target in self.nodes[name].edges]
        return found

    def members(self, loop: str | None) -> list[str]:
        """Those directly in this loop's body, or in none."""
        return [name for name in self.nodes if self.loop_of.get(name) == loop]

    def before(self, name: str) -> set[str]:
        found, waiting = set[str](), [name]
        while waiting:
            new = {source for source, _ in self.ways_in[waiting.pop()]} - found
            found |= new
            waiting += new
        return found

    def variables(self, name: str, *, after_a_round: bool = False) -> dict[str, tuple[str, ...]]:
        """The nodes whose outputs this one can read, each with its fields."""
        earlier = self.before(name) | ({name, *self.members(name)} if after_a_round else set())
        known = {}
        for other, node in self.nodes.items():
            if other in earlier:
                is_around = isinstance(node, Looping) and (other == name or name in self.bodies[other])
                outputs = node.inside if isinstance(node, Looping) and is_around else node.outputs
                known[other] = (*outputs, *["error"] * bool(node.on_error))
        return known


@lru_cache(128)
def shape_of(text: str) -> Shape:
    return Shape(definition.read(text).nodes)
