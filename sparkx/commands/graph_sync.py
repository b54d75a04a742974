"""/graph sync, and the row of /status about Neo4j."""

from collections.abc import AsyncGenerator

from sparkx.commands import graph as graph_noun
from sparkx.commands.call import Call
from sparkx.commands.events import Button, CommandEvent, Progress, Result, Row
from sparkx.core.errors import Conflict
from sparkx.core.text import Text, counted, joined
from sparkx.graph.stores import feed
from sparkx.graph.stores.choosing import mirror_of
from sparkx.graph.stores.mirror import State

_NOT_CONFIGURED = Text(
    "The graph is in PostgreSQL alone, so there is nothing to sync. To use Neo4j, set SPARKX_NEO4J_URL and restart.",
    "图谱目前只存放在 PostgreSQL 中，无需同步。如需使用 Neo4j，请设置 SPARKX_NEO4J_URL 并重启。",
)
_STATES = {
    "current": Text("Neo4j, up to date", "Neo4j，已同步"),
    "behind": Text("Neo4j is catching up: PostgreSQL answers meanwhile.", "Neo4j 正在同步，期间由 PostgreSQL 回答。"),
    "down": Text("Neo4j is down: PostgreSQL answers meanwhile.", "Neo4j 不可用，期间由 PostgreSQL 回答。"),
}


@graph_noun.commands.verb("sync", Text("Rebuild Neo4j from PostgreSQL", "根据 PostgreSQL 重建 Neo4j"), role="admin")
async def sync(call: Call) -> AsyncGenerator[CommandEvent, None]:
    if (mirror := mirror_of(call.services.models)) is None:
        raise Conflict(_NOT_CONFIGURED)
    yield Progress(Text("Emptying the copy in Neo4j", "正在清空 Neo4j 中的副本"))
    await mirror.advance(afresh=True)
    total = await feed.waiting(call.db)
    while await mirror.advance():
        done = max(0, total - await feed.waiting(call.db))
        text = Text(f"Copying to Neo4j: {done:,} of {total:,} chunks", f"正在复制到 Neo4j：{done}/{total} 个片段")
        yield Progress(text, done, total or None)
    entities, facts = await mirror.size()
    yield Result(
        Text(
            f"Neo4j is rebuilt. Entities: {entities:,}. Facts: {facts:,}.",
            f"Neo4j 已重建，共 {entities} 个实体、{facts} 条关系。",
        ),
        {"entities": entities, "facts": facts},
        tone="success",
    )


async def store_status(call: Call) -> tuple[str | None, list[Row]]:
    """Neo4j's state and its row, or neither where it is not configured."""
    if (mirror := mirror_of(call.services.models)) is None:
        return None, []
    state, is_admin = await mirror.state(), call.principal.is_admin
    text = joined([_STATES[state.name], *_details(state)]) if is_admin else _STATES[state.name]
    rebuild = [Button(Text("Rebuild", "重建"), "graph sync")] * (is_admin and state.name == "behind")
    label = Text("Graph store", "图谱存储")
    return state.name, [Row([label, text], rebuild, "plain" if state.name == "current" else "warning")]


def _details(state: State) -> list[Text]:
    waiting = Text(f"{counted(state.waiting, 'chunk')} to copy.", f"有 {state.waiting} 个片段待复制。")
    return [*filter(None, [state.problem]), *[waiting] * bool(state.waiting)]
