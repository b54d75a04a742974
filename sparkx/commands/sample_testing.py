"""/sample test: whether a question would get a stored answer, and why."""

from typing import Annotated, Any

from sparkx.agents import store as agents
from sparkx.agents.samples.differences import Difference
from sparkx.agents.samples.finding import Match, matches
from sparkx.agents.samples.index import index_of
from sparkx.agents.store import Agent
from sparkx.commands.agent import EditableAgent
from sparkx.commands.call import Call
from sparkx.commands.events import Button, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.sample import QUESTION, STATES, commands, embedding, switched_off
from sparkx.core.text import Text, joined, say
from sparkx.retrieval.search import checked_query

_SHOWN = 3
_DIFFERENCES = {
    "number": Text("A number or code differs", "数字或编号不同"),
    "turn": Text("A negation, or a word such as before or over, differs", "否定词或“之前”“以上”之类的词不同"),
    "kind": Text("It is another kind of question", "提问的类型不同"),
    "order": Text("Words have changed roles or direction", "词语的角色或方向变了"),
    "replaced": Text("Words differ", "用词不同"),
    "added": Text("The question says more", "问题多了内容"),
    "dropped": Text("The question leaves something out", "问题少了内容"),
    "distant": Text("The meaning is too far off", "意思相差太远"),
    "counter": Text("It matches a counter-example", "与反例相符"),
    "rival": Text("Another sample fits as well or better", "另一个样例同样匹配或更匹配"),
}
_MISS = Text("No sample answers this, so the documents are searched.", "没有样例命中，将检索文档。")


@commands.verb(
    "test", Text("See whether a question hits a sample", "测试问题是否命中样例"), role="member", changes=False
)
async def try_question(call: Call, agent: EditableAgent, question: Annotated[str, Ask(QUESTION, rest=True)]) -> Result:
    chosen, text = await agents.editable(call.db, call.principal, agent), checked_query(question)
    async for _ in embedding(call, chosen):
        pass
    scope, models = await agents.scope_of(call.db, await call.scope(), chosen.settings), call.services.models
    index = await index_of(call.db, models, chosen.id)
    found = (await matches(call.db, models, scope, chosen.id, index, text))[:_SHOWN] if index else []
    hit = found[0].sample if found and found[0].is_hit else None
    related = None if hit else next((match.sample for match in found if match.is_related), None)
    said = [Text(f"Sample {hit.id} answers this.", f"命中样例 {hit.id}。") if hit else _MISS]
    if related:
        said.append(Text(f"Sample {related.id} is offered as related.", f"样例 {related.id} 将作为相关问题推荐。"))
    columns = [Text("Sample", "样例"), Text("Closeness", "相近程度"), Text("Why", "原因")]
    return Result(
        joined([*said, *switched_off(chosen)]),
        {
            "hit": bool(hit),
            "answer": hit.answer if hit else None,
            "related": related.id if related else None,
            "matches": [_data(match, call) for match in found],
        },
        tone="success" if hit else "plain",
        tables=[Table(columns, [_row(chosen, match) for match in found])] if found else [],
    )


def _reason(match: Match) -> Text:
    if match.verdict.difference:
        return _explained(match.verdict.difference)
    if not match.is_hit:
        return STATES[match.sample.state]
    if match.is_exact:
        return Text("The same question", "问题完全相同")
    if match.verdict.is_retold:
        return Text("The same question, put more briefly", "同一问题的简短说法")
    return Text("The same words in the same roles", "关键词及其角色都相同")


def _explained(difference: Difference) -> Text:
    sides = " → ".join(" ".join(side) for side in (difference.stored, difference.asked) if side)
    return joined([_DIFFERENCES[difference.kind], sides], ": ", "：") if sides else _DIFFERENCES[difference.kind]


def _data(match: Match, call: Call) -> dict[str, Any]:
    return {
        "id": match.sample.id,
        "question": match.wording,
        "hit": match.is_hit,
        "status": match.sample.state,
        "closeness": match.closeness,
        "difference": match.verdict.difference.kind if match.verdict.difference else None,
        "reason": say(_reason(match), call.language),
    }


def _row(agent: Agent, match: Match) -> Row:
    closeness = "" if match.closeness is None else f"{max(match.closeness, 0):.2f}"
    edit = Button(Text("Edit", "编辑"), command_line("sample set", agent.name, match.sample.id))
    cells = (f"#{match.sample.id} {match.wording}", closeness, _reason(match))
    return Row(cells, [edit], "success" if match.is_hit else "plain")
