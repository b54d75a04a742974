"""/graph show: a picture to explore in the chat, and the same facts as text and data elsewhere."""

from typing import Annotated, Any

from sparkx.commands.call import Call
from sparkx.commands.common import DOCUMENT, NAME, BaseNames
from sparkx.commands.events import Graph, Result, Row, Table
from sparkx.commands.graph import commands
from sparkx.commands.parameters import Ask
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.text import Text, counted, joined, say
from sparkx.graph.stores.choosing import store_of
from sparkx.graph.view.browsing import Browser, Lookup, Statement
from sparkx.graph.view.picture import MOST_EDGES, Neighbourhood, Node
from sparkx.knowledge import bases

_COLUMNS = (Text("From", "起点"), Text("Relation", "关系"), Text("To", "终点"), DOCUMENT)
_CUT = Text(f"Only the first {MOST_EDGES:,} are listed.", f"仅列出前 {MOST_EDGES:,} 条。")


@commands.verb("show", Text("Draw what a name is related to", "画出某个名称的关系图"), role="member", changes=False)
async def show(
    call: Call,
    name: Annotated[
        str, Ask(NAME, Text("A person, a team, a system, a title…", "人员、团队、系统、标题等"), rest=True)
    ],
    *,
    kb: BaseNames = (),
    entity: Annotated[int | None, Ask(Text("Entity number", "实体编号"), in_form=False)] = None,
) -> Result:
    scope = await bases.narrow(call.db, await call.scope(), kb)
    chosen = f"entity:{entity}" if entity else None
    if call.door == "chat":
        return Result("", title=Text(f"Graph: {name}", f"图谱：{name}"), graph=Graph(name, tuple(kb), chosen))
    browser = Browser(call.db, store_of(call.db, call.services.models), scope)
    found = Lookup(None) if chosen else await browser.find(name)
    if not (node_id := chosen or (found.node and found.node.id)):
        raise (Conflict if found.is_ambiguous else NotFound)(_with_choices(found))
    around = await browser.around(node_id)
    stated = await browser.statements(around.ties)
    rows = [Row([each.tie.source.name, each.label, each.tie.target.name, each.document]) for each in stated]
    return Result(
        joined(
            filter(None, [found.remark, around.centre.description, _summary(around), _CUT if around.is_cut else None])
        ),
        {
            "node": _node(around.centre),
            "neighbours": [_node(each) for each in around.neighbours()],
            "facts": [_fact(each) for each in stated],
            "is_cut": around.is_cut,
        },
        title=_heading(around.centre),
        tables=[Table(_COLUMNS, rows)] if rows else [],
    )


def _heading(node: Node) -> Text:
    return joined(filter(None, [node.name, node.type_label, node.kb]), " · ", " · ")


def _with_choices(found: Lookup) -> Text:
    lines = [joined([f"--entity {each.key}: " * found.is_ambiguous, _heading(each)], "") for each in found.choices]
    return joined([found.remark or "", *lines], "\n  ", "\n  ")


def _summary(around: Neighbourhood) -> Text:
    facts, neighbours = len(around.ties), len(around.neighbours())
    return Text(
        f"{counted(facts, 'fact')}, {counted(neighbours, 'neighbour')}.",
        f"共 {facts} 条事实，{neighbours} 个相邻节点。",
    )


def _node(node: Node) -> dict[str, Any]:
    return {"id": node.id, "name": node.name, "type": node.type, "description": node.description, "kb": node.kb}


def _fact(stated: Statement) -> dict[str, Any]:
    source, target = stated.tie.source, stated.tie.target
    words = {"source": source.name, "label": say(stated.label, "en"), "target": target.name}
    place = {"kb": stated.kb, "document": stated.document, "page": stated.page, "quote": stated.quote}
    return words | {"source_id": source.id, "target_id": target.id} | place
