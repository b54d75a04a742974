"""The chunks that the graph leads to, and the passages of them that an answer cannot do without."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from sparkx.access.scope import Scope
from sparkx.core.events import Edge
from sparkx.core.sentences import sentence_spans
from sparkx.graph.reading import Fact
from sparkx.knowledge import sources
from sparkx.knowledge.names import key_of
from sparkx.retrieval.found import Found, Hit
from sparkx.storage.database import Database

# What a chunk gains on a ranking whose best is 1. A hint reorders near ties and no more.
ANSWER, HINT, MENTION = 0.6, 0.15, 0.1
MOST_NEEDED = 80

Way = tuple[Fact, ...]
# The names to look for in a chunk. The sentence that has the most of them is the one that matters.
Sought = Sequence[str]


@dataclass
class Leads:
    """`is_answer` says that `needed` accounts for the whole question, and `is_cut` that more was found."""

    scores: dict[int, float] = field(default_factory=dict)
    paths: dict[int, tuple[Edge, ...]] = field(default_factory=dict)
    needed: dict[int, list[Sought]] = field(default_factory=dict)
    is_answer: bool = False
    is_cut: bool = False

    def lift(self, chunk_ids: Iterable[int], score: float) -> None:
        for chunk_id in chunk_ids:
            self.scores[chunk_id] = max(score, self.scores.get(chunk_id, 0.0))

    def need(self, chunk_id: int, score: float, *sought: Sought) -> None:
        if chunk_id not in self.needed and len(self.needed) >= MOST_NEEDED:
            self.is_cut = True
            return
        self.lift([chunk_id], score)
        self.needed.setdefault(chunk_id, []).extend(sought)

    def follow(self, way: Way, score: float, *, is_needed: bool = True) -> None:
        for fact in way:
            self.paths.setdefault(fact.chunk_id, tuple(each.edge for each in way))
            if is_needed:
                self.need(fact.chunk_id, score, (fact.source, fact.target))
            else:
                self.lift([fact.chunk_id], score)


async def needed_passages(db: Database, scope: Scope, leads: Leads) -> list[Hit]:
    """One for each parent. Its text is cut to the sentences that matter, so that a long list fits a prompt."""
    found = await sources.of_chunks(db, scope, list(leads.needed))
    hits: dict[int, Hit] = {}
    for chunk_id, sought in leads.needed.items():
        if (source := found.get(chunk_id)) and source.is_current and source.is_enabled:
            short = replace(source, text=_excerpt(source.text, sought))
            hit = Hit(short, leads.scores[chunk_id], None, path=leads.paths.get(chunk_id, ()))
            hits[source.parent_id] = _joined(hits.get(source.parent_id, hit), hit)
    return list(hits.values())


def with_needed(found: Found) -> Found:
    """All that a model should read, which may be more than top_k. A prompt is filled in this order."""
    if not found.needed:
        return found
    ahead = 1 if found.is_answered else len(found.hits)
    hits = {hit.source.parent_id: hit for hit in found.hits[:ahead]}
    for hit in found.needed:
        hits[hit.source.parent_id] = _joined(hits.get(hit.source.parent_id, hit), hit)
    rest = [hit for hit in found.hits if hit.source.parent_id not in hits]
    return replace(found, hits=[*hits.values(), *rest])


def _joined(first: Hit, second: Hit) -> Hit:
    more = [line for line in second.source.text.splitlines() if line not in first.source.text]
    source = replace(first.source, text="\n".join([first.source.text, *more]))
    return replace(first, source=source, path=first.path or second.path)


def _excerpt(text: str, sought: Sequence[Sought]) -> str:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    # A row means little without its table's head.
    head = [line for line in lines if line.startswith("|")][:2]
    parts = [each for line in lines for each in _parts(line)]
    keys = [f" {key_of(part)} " for part in parts]
    chosen: set[int] = set()
    for names in sought:
        wanted = {f" {key_of(name)} " for name in names}
        held = [{name for name in wanted if name in key} for key in keys]
        # Where no sentence has them all, one stands for each name.
        while wanted and any(wanted & each for each in held):
            best = max(range(len(parts)), key=lambda n: (len(wanted & held[n]), not parts[n].startswith("#")))
            chosen.add(best)
            wanted -= held[best]
    has_row = any(parts[n].startswith("|") for n in chosen)
    return "\n".join(part for n, part in enumerate(parts) if n in chosen or (has_row and part in head)) or text


def _parts(line: str) -> list[str]:
    return [line] if line.startswith(("|", "#")) else [line[start:end] for start, end in sentence_spans(line)]
