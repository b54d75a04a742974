"""The tree of an agent's intents, and one intent, as cards."""

from collections.abc import Sequence

from sparkx.access.grants import Level
from sparkx.agents.intents.tree import Intent
from sparkx.agents.store import Agent
from sparkx.commands import intent_fields
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, Page, one_line
from sparkx.commands.events import Branch, Button, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.core.text import Text, counted, joined

KINDS = {"kb": Text("Knowledge", "知识"), "system": Text("Reply", "回复"), "mcp": Text("Tool", "工具")}
TRY = Text("Try a question", "试一个问题")
_EXAMPLES_SHOWN = 50
_EVERYTHING = Text("Searches everything", "搜索全部内容")
_NONE_YET = Text(
    "There are none, so every question searches everything. An intent sends one kind of question to certain"
    " documents, a reply or a tool.",
    "还没有意图，所有问题都会搜索全部内容。意图可以把某一类问题交给指定的文档、回复或工具。",
)
_OWN_AGENT = Text(
    "/agent lists the agents, and you may add intents to your own.",
    "可用 /agent 查看智能体，并为自己的智能体添加意图。",
)


def tree(call: Call, agent: Agent, intents: Sequence[Intent], page: int | None = None) -> Result:
    shown = Page.of(call, page, len(intents), command_line("intent list", agent.name))
    buttons = [*shown.buttons, *[Button(TRY, command_line("intent test", agent.name))] * bool(intents)]
    if agent.level >= Level.EDITOR:
        verbs = {"intent add": Text("Add an intent", "添加意图"), "intent import": Text("Import", "导入")}
        if intents:
            verbs |= {"intent export": Text("Export", "导出"), "eval intent": Text("Measure", "评估")}
        buttons += [Button(label, command_line(verb, agent.name)) for verb, label in verbs.items()]
    empty = _NONE_YET if agent.level >= Level.EDITOR else joined([_NONE_YET, _OWN_AGENT])
    return Result(
        "" if intents else empty,
        {"agent": agent.name, "intents": [{"kind": intent.kind} | intent.as_data() for intent in intents[shown.rows]]},
        Text(f"Intents of “{agent.name}”", f"“{agent.name}”的意图"),
        buttons=buttons,
        tree=_branches(agent, intents[shown.rows], 0),
    )


def details(agent: Agent, intent: Intent, done: Words = "") -> Result:
    typed = {name: text for name, text in intent_fields.as_typed(intent).items() if text and name != "examples"}
    kind = _EVERYTHING if intent.kind == "kb" and not (intent.kbs or intent.documents) else KINDS[intent.kind]
    rows = [Row([Text("Leads to", "指向"), kind]), *(Row([intent_fields.LABELS[name], typed[name]]) for name in typed)]
    examples = Table([], [Row([each]) for each in intent.examples[:_EXAMPLES_SHOWN]], _example_count(intent))
    buttons = [Button(Text("All intents", "全部意图"), command_line("intent list", agent.name))]
    if agent.level >= Level.EDITOR:
        buttons += [
            Button(Text("Edit", "编辑"), command_line("intent set", agent.name, intent.name)),
            Button(DELETE, command_line("intent delete", agent.name, intent.name), "danger"),
        ]
    return Result(
        done,
        {"agent": agent.name, "kind": intent.kind} | intent.as_data(),
        "" if done else intent.title,
        "success" if done else "plain",
        [Table([], rows), *[examples] * bool(intent.examples)],
        buttons=buttons,
    )


def destination(intent: Intent) -> Words:
    if intent.kind == "kb":
        return joined([*intent.kbs, *intent.documents], ", ", "、") if intent.kbs or intent.documents else _EVERYTHING
    if intent.kind == "mcp":
        return f"{intent.tool}({', '.join(argument.name for argument in intent.arguments)})"
    return Text("Written by the chat model", "由对话模型生成") if intent.prompt else one_line(intent.reply)


def _branches(agent: Agent, intents: Sequence[Intent], depth: int) -> list[Branch]:
    groups: dict[str, list[Intent]] = {}
    for intent in intents:
        groups.setdefault(intent.path[depth].casefold(), []).append(intent)
    return [_branch(agent, members, depth) for members in groups.values()]


def _branch(agent: Agent, members: Sequence[Intent], depth: int) -> Branch:
    label = members[0].path[depth]
    children = _branches(agent, [each for each in members if len(each.path) > depth + 1], depth + 1)
    if not (own := next((each for each in members if len(each.path) == depth + 1), None)):
        return Branch(label, children=children)
    summary = joined([destination(own), _example_count(own)], " · ", " · ")
    show = Button(Text("Show", "查看"), command_line("intent show", agent.name, own.name))
    return Branch(label, KINDS[own.kind], summary, [show], children)


def _example_count(intent: Intent) -> Text:
    return Text(counted(len(intent.examples), "example"), f"{len(intent.examples)} 条示例")
