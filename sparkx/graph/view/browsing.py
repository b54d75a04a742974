"""From a typed name to a node, and from a node to its neighbours and their sources."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from sparkx.access.scope import Scope
from sparkx.core.errors import NotFound
from sparkx.core.sentences import sentence_spans
from sparkx.core.text import Text, joined, storable
from sparkx.graph import reading
from sparkx.graph.stores.store import GraphStore
from sparkx.graph.view import entities, links
from sparkx.graph.view.picture import Neighbourhood, Node, Tie
from sparkx.knowledge import names, sources
from sparkx.storage.database import Database

_MOST_SUGGESTIONS = 8
_LEAST_LIKENESS = 0.65
_NUMBERED = re.compile(r"(entity|document):([0-9]{1,9})")

_GONE = Text(
    "That is not in the graph: its documents were deleted, or are not shared with you.",
    "图谱中没有此项：相关文档已被删除，或未与您共享。",
)
_HOW_TO_BUILD = Text(
    "No entities have been extracted from the documents that you may read. A base's owner can run /graph build.",
    "您可阅读的文档尚未抽取实体。知识库所有者可运行 /graph build 进行抽取。",
)
_ONLY_LINKS = Text("These are the documents that mention the name.", "以下是提到该名称的文档。")
_NO_ENTITY = Text("No entity has this name.", "没有叫这个名称的实体。")
_SEVERAL = Text("Several entities have this name. Choose one.", "有多个实体叫这个名称，请选择一个。")
_UNKNOWN = Text("Nothing that you may read goes by this name.", "您可阅读的内容中没有这个名称。")
_TRY_SEARCH = Text("Check its spelling, or try /search.", "请检查拼写，或试试 /search。")
_DID_YOU_MEAN = Text("Did you mean one of these?", "您要找的是以下之一吗？")


@dataclass(frozen=True, slots=True)
class Lookup:
    """Either the `node` that was meant, or `choices`. `remark` says why, where it is not plainly an entity."""

    node: Node | None
    choices: Sequence[Node] = ()
    remark: Text | None = None
    is_ambiguous: bool = False
    is_unbuilt: bool = False


@dataclass(frozen=True, slots=True)
class Statement:
    """A tie with its place. `quote` is the sentence that names its ends, if one does."""

    tie: Tie
    label: Text | str
    kb: str
    document: str
    page: int | None
    quote: str


@dataclass(frozen=True)
class Browser:
    db: Database
    store: GraphStore
    scope: Scope

    async def find(self, name: str) -> Lookup:
        db, scope, key = self.db, self.scope, names.key_of(storable(name))[: names.LONGEST_KEY]
        named = (await reading.named(db, scope, [key])).get(key, ())
        if found := list((await entities.nodes(db, scope, named)).values()):
            return Lookup(found[0]) if len(found) == 1 else Lookup(None, found, _SEVERAL, is_ambiguous=True)
        is_unbuilt = not await entities.exist(db, scope)
        if linked := await links.around_name(db, scope, key):
            remark = joined([_HOW_TO_BUILD if is_unbuilt else _NO_ENTITY, _ONLY_LINKS])
            return Lookup(linked.centre, await self._entities_like(key), remark, is_unbuilt=is_unbuilt)
        choices = (await self._entities_like(key) or await self._names_like(key)) if key else []
        said = [*([_HOW_TO_BUILD] if is_unbuilt else []), _UNKNOWN, _DID_YOU_MEAN if choices else _TRY_SEARCH]
        return Lookup(None, choices, joined(said), is_unbuilt=is_unbuilt)

    async def around(self, node_id: str) -> Neighbourhood:
        """A node that never was and one that the reader may not see are refused alike."""
        if numbered := _NUMBERED.fullmatch(node_id):
            if numbered[1] == "entity":
                found = await entities.around(self.db, self.store, self.scope, int(numbered[2]))
            else:
                found = await links.around_document(self.db, self.scope, int(numbered[2]))
        else:
            found = await links.around_name(self.db, self.scope, storable(node_id).removeprefix("name:"))
        if found is None:
            raise NotFound(_GONE)
        return found

    async def statements(self, ties: Sequence[Tie]) -> list[Statement]:
        found = await sources.of_chunks(self.db, self.scope, [tie.chunk_id for tie in ties])
        sentences = {key: [one.text[a:b] for a, b in sentence_spans(one.text)] for key, one in found.items()}
        return [
            Statement(tie, _label(tie), place.kb, place.document, place.page, _quote(tie, sentences[tie.chunk_id]))
            for tie in ties
            if (place := found.get(tie.chunk_id))
        ]

    async def _entities_like(self, key: str) -> list[Node]:
        alike = await entities.alike(self.db, self.scope, key)
        ids = dict.fromkeys(alike[each] for each in _nearest(key, alike))
        return list((await entities.nodes(self.db, self.scope, ids)).values())

    async def _names_like(self, key: str) -> list[Node]:
        nearest = _nearest(key, await links.alike(self.db, self.scope, key))
        return [found.centre for each in nearest if (found := await links.around_name(self.db, self.scope, each))]


def _nearest(key: str, known: Iterable[str]) -> list[str]:
    """A name that holds the words, or is held in them, comes before one that is only spelt alike."""
    likeness = {
        each: SequenceMatcher(None, key, each).ratio() + (key in each or f" {each} " in f" {key} ") for each in known
    }
    likely = [each for each in likeness if likeness[each] >= _LEAST_LIKENESS]
    return sorted(likely, key=lambda each: -likeness[each])[:_MOST_SUGGESTIONS]


def _label(tie: Tie) -> Text | str:
    return tie.label if tie.source.kind == "entity" else links.LABELS[tie.label]


def _quote(tie: Tie, sentences: Sequence[str]) -> str:
    def ends_in(sentence: str) -> int:
        return sum(end.name.casefold() in sentence.casefold() for end in (tie.source, tie.target))

    best = max(sentences, key=ends_in, default="")
    return best if ends_in(best) else ""
