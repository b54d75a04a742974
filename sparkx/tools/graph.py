"""Walking the knowledge graph. Each tool gives the passages behind what it found, since only those can be cited."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.core.tracing import Trace
from sparkx.graph.reading import Entity
from sparkx.graph.stores.choosing import store_of
from sparkx.knowledge import spaces
from sparkx.models.gateway import Models
from sparkx.retrieval import graph_global, graph_question
from sparkx.retrieval.found import Hit
from sparkx.retrieval.graph_leads import Leads, needed_passages
from sparkx.retrieval.graph_local import Local
from sparkx.retrieval.graph_question import Asked
from sparkx.retrieval.query import Query
from sparkx.storage.database import Database
from sparkx.tools.tool import Arguments, Context, Output, Tool, parameters

# Under the length at which a result loses its middle.
_MOST_CHARACTERS, _AROUND_A_PASSAGE = 7000, 25
_NAME = "The name of a person, team, system or other thing."


class GraphTools:
    def __init__(self, db: Database, models: Models) -> None:
        self._db = db
        self._models = models

    async def tools(self) -> Sequence[Tool]:
        of = {"type": "string", "description": "Only those tied to the thing of this name."}
        topic = {"type": "string", "description": "Leave it out for all the documents."}
        tools = [
            Tool(
                "graph.neighbours",
                "Find what the team's documents tie directly to one thing. Gives numbered sources.",
                parameters({"name": _NAME}),
                self._neighbours,
                summary=Text("See what is tied to an entity", "查看实体的关联"),
            ),
            Tool(
                "graph.path",
                "Find how two things are related, across documents. Gives numbered sources.",
                parameters({"start": _NAME, "end": _NAME}),
                self._path,
                summary=Text("Find a path between two entities", "查找两个实体间的路径"),
            ),
            Tool(
                "graph.list",
                "List every thing of one type that the documents name. Gives numbered sources.",
                parameters({"type": "Such as person, team, system or policy."}, of=of),
                self._list,
                summary=Text("List the entities of a type", "按类型列出实体"),
            ),
            Tool(
                "graph.overview",
                "Find the main themes of the documents, or of one topic in them. Gives numbered sources.",
                parameters({}, topic=topic),
                self._overview,
                summary=Text("Survey the graph's communities", "概览图谱中的社区"),
            ),
        ]
        return [replace(each, safe=True, idempotent=True, searches=True) for each in tools]

    async def _neighbours(self, context: Context, arguments: Arguments) -> Output:
        local = self._local(context)
        await local.around(Asked(is_relation=True), await _named(local, arguments["name"]))
        return await self._output(context, local.leads)

    async def _path(self, context: Context, arguments: Arguments) -> Output:
        local = self._local(context)
        await local.between(Asked(is_relation=True), [await _named(local, arguments[end]) for end in ("start", "end")])
        return await self._output(context, local.leads)

    async def _list(self, context: Context, arguments: Arguments) -> Output:
        local = self._local(context)
        words = await local.type_words()
        if not (wanted := words.get(graph_question.opening_key(arguments["type"]))):
            known = ", ".join(await local.readable_types()) or "—"
            raise NotFound(
                Text(f"The graph has no such type. Choose from: {known}", f"图谱中没有该类型。可选：{known}")
            )
        if name := arguments.get("of", "").strip():
            await local.around(Asked(wanted=wanted, is_list=True), await _named(local, name))
        else:
            await local.every(wanted)
        return await self._output(context, local.leads)

    async def _overview(self, context: Context, arguments: Arguments) -> Output:
        scope, leads = context.scope, Leads()
        placements = await spaces.of_bases(self._db, scope.levels)
        topic = graph_question.opening(arguments.get("topic", ""))
        with closing(Query(self._db, self._models, scope, topic, context.retrieval, Trace(), placements)) as query:
            found = await graph_global.answer(query, leads, is_broad=True)
        titles = "; ".join(each.title or each.members[0] for each in found)
        output = await self._output(context, leads, [f"Themes: {titles}"] * bool(found))
        return replace(output, documents={document for each in found for document in each.document_ids})

    def _local(self, context: Context) -> Local:
        return Local(self._db, store_of(self._db, self._models), context.scope)

    async def _output(self, context: Context, leads: Leads, said: Sequence[str] = ()) -> Output:
        found = await needed_passages(self._db, context.scope, leads)
        if not found:
            return Output("The graph has nothing on this. The documents themselves still may.")
        hits, room = list[Hit](), _MOST_CHARACTERS - sum(map(len, said))
        for hit in found:
            source = hit.source
            room -= _AROUND_A_PASSAGE + len(" > ".join([source.document, source.title, *source.headings, source.text]))
            if room >= 0 or not hits:
                hits.append(replace(hit, source=replace(source, passage=source.text)))
        is_cut = leads.is_cut or len(hits) < len(found)
        return Output("\n".join([*said, *["There is more than this. Say so, or ask for a part."] * is_cut]), hits=hits)


async def _named(local: Local, name: str) -> Sequence[Entity]:
    _, named = await local.read(name)
    if len(named) != 1:
        raise NotFound(
            Text(
                "That names no single entity of the graph. Give one name, as the documents spell it.",
                "该名称未对应图谱中唯一的实体。请按文档中的写法给出一个名称。",
            )
        )
    return named[0]
