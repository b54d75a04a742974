"""Searching and reading the documents, under the scope that the chat itself answers from."""

from collections.abc import Sequence

from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.core.tracing import Trace
from sparkx.knowledge import library, sources
from sparkx.knowledge.library import Entry
from sparkx.models.gateway import Models
from sparkx.retrieval.found import Hit
from sparkx.retrieval.search import checked_query, search
from sparkx.storage.database import Database
from sparkx.tools.tool import Arguments, Context, Output, Tool, parameters

_PASSAGES_A_PART = 3
_MOST_NAMED = 15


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
        found = await search(self._db, self._models, context.scope, query, context.retrieval, Trace())
        return Output("" if found.hits else "Nothing was found. Try other words.", hits=found.hits)

    async def _read(self, context: Context, arguments: Arguments) -> Output:
        entry, part = await self._named(context, arguments["document"].strip()), int(arguments.get("part", 1))
        passages = await library.passage_ids(self._db, entry)
        parts = -(-len(passages) // _PASSAGES_A_PART)
        if part > parts:
            return Output(f"{entry.full_name} has {parts} parts.", is_error=True, documents=[entry.id])
        wanted = passages[(part - 1) * _PASSAGES_A_PART : part * _PASSAGES_A_PART]
        firsts = {each.parent_id: each for each in reversed(await sources.of_parents(self._db, context.scope, wanted))}
        hits = [Hit(firsts[each], 1.0, None) for each in wanted if each in firsts]
        return Output(f"{entry.full_name}, part {part} of {parts}.", hits=hits, documents=[entry.id])

    async def _named(self, context: Context, name: str) -> Entry:
        alike = await library.resembling(self._db, context.scope, [name])
        exact = [each for each in alike if name.casefold() in (each.name.casefold(), each.full_name.casefold())]
        if len(found := exact or alike) == 1:
            return found[0]
        near = found or await library.newest(self._db, context.scope, _MOST_NAMED)
        names = ", ".join(each.full_name for each in near[:_MOST_NAMED]) or "—"
        raise NotFound(
            Text(f"That names no single document. Choose from: {names}", f"该名称未对应唯一的文档。可选：{names}")
        )
