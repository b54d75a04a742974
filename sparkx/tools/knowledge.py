"""Searching and reading the documents, under the scope that the chat itself answers from."""

from collections.abc import Sequence

from sparkx.access.scope import Scope
from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.core.tracing import Trace
from sparkx.knowledge import library, sources
from sparkx.knowledge.library import Entry
from sparkx.models.gateway import Models
from sparkx.retrieval.found import Hit
from sparkx.retrieval.graph_leads import with_needed
from sparkx.retrieval.search import checked_query, search
from sparkx.storage.database import Database
from sparkx.tools.tool import Arguments, Context, Output, Tool, parameters

_PASSAGES_A_PART = 3
_MOST_NAMED = 15
_WORTH_TELLING = ("connector_left_out", "graph_incomplete")


class Knowledge:
    def __init__(self, db: Database, models: Models) -> None:
        self._db = db
        self._models = models

    async def tools(self) -> Sequence[Tool]:
        part = {"type": "integer", "minimum": 1, "description": "Which part of a long document. The first is 1."}
        return [
            Tool(
                "knowledge.search",
                "Search the team's documents. Gives numbered sources.",
                parameters({"query": "What to look for, as a question or a few words."}),
                self._search,
                safe=True,
                idempotent=True,
                searches=True,
                summary=Text("Search the documents", "检索文档"),
            ),
            Tool(
                "knowledge.read",
                "Read one of the team's documents from its start, a part at a time.",
                parameters({"document": "The document's name."}, part=part),
                self._read,
                safe=True,
                idempotent=True,
                summary=Text("Read a document", "阅读文档"),
            ),
        ]

    async def _search(self, context: Context, arguments: Arguments) -> Output:
        query = checked_query(arguments["query"])
        found = with_needed(await search(self._db, self._models, context.scope, query, context.retrieval, Trace()))
        said = [] if found.hits else ["Nothing was found. Try other words."]
        said += [f"Tell the user: {each.text.en}" for each in found.notices if each.code in _WORTH_TELLING]
        return Output("\n".join(said), hits=found.hits)

    async def _read(self, context: Context, arguments: Arguments) -> Output:
        entry, part = await named(self._db, context.scope, arguments["document"]), int(arguments.get("part", 1))
        hits, parts = await part_of(self._db, context.scope, entry, part, _PASSAGES_A_PART)
        if part > parts:
            return Output(f"{entry.full_name} has {parts} parts.", is_error=True, documents=[entry.id])
        return Output(f"{entry.full_name}, part {part} of {parts}.", hits=hits, documents=[entry.id])


async def named(db: Database, scope: Scope, name: str) -> Entry:
    name = name.strip()
    alike = await library.resembling(db, scope, [name])
    exact = [each for each in alike if name.casefold() in (each.name.casefold(), each.full_name.casefold())]
    if len(found := exact or alike) == 1:
        return found[0]
    near = found or await library.newest(db, scope, _MOST_NAMED)
    names = ", ".join(each.full_name for each in near[:_MOST_NAMED]) or "—"
    raise NotFound(
        Text(f"That names no single document. Choose from: {names}", f"该名称未对应唯一的文档。可选：{names}")
    )


async def part_of(db: Database, scope: Scope, entry: Entry, part: int, size: int) -> tuple[list[Hit], int]:
    """The passages of one part, counted from 1, and how many parts of that `size` there are."""
    passages = await library.passage_ids(db, entry)
    wanted = passages[(part - 1) * size : part * size]
    firsts = {each.parent_id: each for each in reversed(await sources.of_parents(db, scope, wanted))}
    return [Hit(firsts[each], 1.0, None) for each in wanted if each in firsts], -(-len(passages) // size)
