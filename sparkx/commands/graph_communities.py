"""/graph communities."""

from sparkx.commands.call import Call
from sparkx.commands.common import BaseName, Page, PageNumber
from sparkx.commands.events import Button, Result, Row, Table, Words
from sparkx.commands.graph import commands
from sparkx.commands.line import command_line
from sparkx.core.text import Text, joined
from sparkx.graph.communities import reading
from sparkx.graph.communities.reading import Community
from sparkx.knowledge import bases

_MEMBERS_SHOWN = 12
_COLUMNS = [Text("Community", "社区"), Text("Members", "成员"), Text("Documents", "文档数"), Text("Summary", "摘要")]
_UNWRITTEN = Text("No summary yet.", "暂无摘要。")


@commands.verb(
    "communities", Text("List groups of related entities", "列出由相关实体构成的社区"), role="member", changes=False
)
async def communities(call: Call, kb: BaseName, *, page: PageNumber | None = None) -> Result:
    scope = await call.scope()
    base = await bases.get(call.db, scope, kb)
    scope = scope.narrowed_to([base.id])
    total = await reading.count(call.db, scope)
    shown = Page.of(call, page, total, command_line("graph communities", base.name))
    found = await reading.largest(call.db, scope, shown.size, shown.rows.start)
    data = {"kb": base.name, "total": total, "communities": [_as_data(each) for each in found]}
    if not total:
        text = Text(
            f"“{base.name}” has no communities yet. They are formed once /graph build has read its documents.",
            f"“{base.name}”还没有社区。/graph build 读完其中的文档后会自动形成。",
        )
        return Result(text, data)
    text = Text(
        f"Communities in “{base.name}”: {total:,}, the largest first.",
        f"“{base.name}”有 {total:,} 个社区，按规模排列。",
    )
    if not all(each.summary for each in found):
        waiting = Text(
            "Summaries are written while the graph is on and under its cap; see /graph."
            " /graph build --retry-failed asks again for those that the model failed at.",
            "图谱处于开启状态且未达上限时才会生成摘要，详见 /graph。"
            "模型未能写出的摘要可用 /graph build --retry-failed 重试。",
        )
        text = joined([text, waiting])
    table = Table(_COLUMNS, [_row(each) for each in found], listed=True)
    return Result(text, data, tables=[table], buttons=shown.buttons)


def _row(community: Community) -> Row:
    names = [*community.members[:_MEMBERS_SHOWN], *["…"] * (len(community.members) > _MEMBERS_SHOWN)]
    title = community.title or community.members[0]
    cells: list[Words] = [
        title,
        joined(names, ", ", "、"),
        str(len(community.document_ids)),
        community.summary or _UNWRITTEN,
    ]
    drawing = Button(Text("Draw", "查看图谱"), command_line("graph show", community.members[0]))
    return Row(cells, [drawing], chunk_id=community.chunk_ids[0], rests_on=community.chunk_ids)


def _as_data(community: Community) -> dict[str, object]:
    return {"title": community.title, "summary": community.summary, "members": list(community.members)}
