"""/search: the retrieval that the chat runs, with its hits shown instead of an answer."""

from typing import Annotated

from sparkx.commands.call import Call
from sparkx.commands.common import BASE, DOCUMENT, THIS_CONVERSATION, BaseNames, one_line
from sparkx.commands.events import Result, Row, Table
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.text import Text, counted, joined
from sparkx.knowledge import bases
from sparkx.retrieval.search import Hit, traced_search
from sparkx.retrieval.settings import RetrievalSettings

commands = Noun("search", Text("Find passages, without an answer", "只检索片段，不生成回答"), "search")


@commands.verb("", commands.summary, role="member", changes=False)
async def search(
    call: Call,
    query: Annotated[str, Ask(Text("What to find", "检索内容"), rest=True)],
    *,
    kb: BaseNames = (),
    top_k: Annotated[int, Ask(Text("How many", "结果数量"))] = 5,
) -> Result:
    scope = await bases.narrow(call.db, await call.scope(), kb)
    found, trace_id = await traced_search(call.db, call.services.models, scope, query, RetrievalSettings(top_k=top_k))
    count = len(found.hits)
    summary = (
        Text(f"{counted(count, 'passage')}, best first.", f"找到 {count} 个片段，按相关度排序。")
        if count
        else Text(
            "Nothing was found. Try other words, or check /doc list.",
            "没有找到结果。请换个说法，或用 /doc list 查看文档。",
        )
    )
    columns = [DOCUMENT, BASE, Text("Score", "得分"), Text("Passage", "片段")]
    return Result(
        joined([summary, *(notice.text for notice in found.notices)]),
        {"results": [hit.as_data() for hit in found.hits], "trace_id": str(trace_id)},
        title=query,
        tables=[Table(columns, [_row(hit) for hit in found.hits])] if count else [],
    )


def _row(hit: Hit) -> Row:
    source, text = hit.source, one_line(hit.source.text)
    name = joined([source.document, place], ", ", " ") if (place := source.place_label) else source.document
    return Row([name, source.kb or THIS_CONVERSATION, f"{hit.score:.2f}", text], chunk_id=source.chunk_id)
