"""/search: the retrieval that the chat runs, with each hit's rank and score at every stage instead of an answer."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from sparkx.agents.settings import DEFAULT_AGENT, AgentSettings
from sparkx.agents.store import scope_of, usable
from sparkx.commands.agent import ADD_RERANKER, AgentName
from sparkx.commands.agent_labels import SETTINGS
from sparkx.commands.call import Call
from sparkx.commands.common import BASE, DOCUMENT, THIS_CONVERSATION, BaseNames, one_line
from sparkx.commands.events import Button, Result, Row, Table
from sparkx.commands.inspecting import stages
from sparkx.commands.inspecting.stages import SKIPS, Placed, Stages
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.commands.search_filters import After, Before, Documents, Where, filters_from
from sparkx.commands.why import why_button
from sparkx.conversations import traces
from sparkx.core.text import Text, counted, joined
from sparkx.knowledge import bases
from sparkx.retrieval.found import Hit
from sparkx.retrieval.search import traced_search
from sparkx.retrieval.settings import Mode

commands = Noun("search", Text("Find passages, without an answer", "只检索片段，不生成回答"), "search")

_NOT_RERANKED = SKIPS | {"no_model": Text("no rerank model has been added", "尚未添加重排模型")}

_Path = Mapping[str, Placed | None]


@commands.verb("", commands.summary, role="member", changes=False)
async def search(
    call: Call,
    query: Annotated[str, Ask(Text("What to find", "检索内容"), rest=True)],
    *,
    kb: BaseNames = (),
    agent: AgentName = DEFAULT_AGENT,
    mode: Annotated[Mode | None, Ask(SETTINGS["mode"].label, labels=SETTINGS["mode"].values)] = None,
    top_k: Annotated[int | None, Ask(Text("How many", "结果数量"))] = None,
    rerank: Annotated[
        Literal["off", "auto", "always"] | None, Ask(SETTINGS["rerank"].label, labels=SETTINGS["rerank"].values)
    ] = None,
    document: Documents = (),
    where: Where = (),
    after: After = None,
    before: Before = None,
) -> Result:
    filters = filters_from(document, where, after, before)
    given = {name: value for name, value in {"mode": mode, "top_k": top_k, "rerank": rerank}.items() if value}
    asked = await usable(call.db, call.principal, agent)
    settings = asked.settings.changed(given)
    scope = await scope_of(call.db, await bases.narrow(call.db, await call.scope(asked.name), kb), settings)
    found, trace_id = await traced_search(call.db, call.services.models, scope, query, settings, filters)
    await traces.file_search(call.db, trace_id, asked.name, call.conversation_id)
    traced = await stages.read(call, await stages.chosen(call, str(trace_id), "search"))
    paths = [traced.path_of(hit.source.chunk_id) for hit in found.hits]
    skipped = await _why_not_reranked(call, traced, settings)
    # Nobody needs telling on every search that an optional model is absent.
    is_told = skipped in SKIPS or (skipped == "no_model" and (rerank or settings.rerank == "always"))
    remarks = [notice.text for notice in found.notices if notice.code != "not_reranked"]
    remarks += [_skip_remark(skipped)] if skipped and is_told else []
    return Result(
        joined([_summary(len(found.hits), bool(filters)), *remarks]),
        {
            "results": [hit.as_data() for hit in found.hits],
            "stages": [_path_data(path) for path in paths],
            "failed_channels": traced.failed_channels,
            "rerank_skipped": skipped,
            "trace_id": str(trace_id),
        },
        title=query,
        tone="warning" if traced.failed_channels else "plain",
        tables=[_table(traced.ranking, found.hits, paths)] if found.hits else [],
        buttons=[
            Button(Text("Trace", "追踪"), command_line("trace", str(trace_id))),
            why_button(trace_id),
            *([ADD_RERANKER] if is_told and skipped == "no_model" and call.principal.is_admin else []),
        ],
    )


def _summary(count: int, is_filtered: bool) -> Text:
    if count:
        return Text(
            f"{counted(count, 'passage')}, best first, with the rank and score at each stage.",
            f"找到 {count} 个片段，按相关度排序，并列出各阶段的排名和得分。",
        )
    if is_filtered:
        return Text(
            "Nothing was found. Try other words, or fewer filters.", "没有找到结果。请换个说法，或减少筛选条件。"
        )
    return Text(
        "Nothing was found. Try other words, or check /doc list.", "没有找到结果。请换个说法，或用 /doc list 查看文档。"
    )


async def _why_not_reranked(call: Call, traced: Stages, settings: AgentSettings) -> str | None:
    if traced.ran("rerank"):
        return traced.details("rerank").get("skipped")
    if settings.rerank == "off":
        return "off"
    return None if await call.services.models.rerankers.get() else "no_model"


def _skip_remark(reason: str) -> Text:
    cause = _NOT_RERANKED[reason]
    return Text(f"Rerank was skipped: {cause.en}.", f"未重排：{cause.zh}。")


def _path_data(path: _Path) -> dict[str, Any]:
    return {stage: placed and placed.as_data() for stage, placed in path.items()}


def _table(ranking: Sequence[str], hits: Sequence[Hit], paths: Sequence[_Path]) -> Table:
    rows = [
        Row(
            [
                joined([f"{rank}. ", stages.name_of(hit.source)], ""),
                hit.source.kb or THIS_CONVERSATION,
                *(placed.mark if placed else "—" for placed in path.values()),
                one_line(hit.source.text),
            ],
            chunk_id=hit.source.chunk_id,
        )
        for rank, (hit, path) in enumerate(zip(hits, paths, strict=True), 1)
    ]
    return Table([DOCUMENT, BASE, *map(stages.label_of, ranking), Text("Passage", "片段")], rows, listed=True)
