"""/memory: what agents remember of the person who asks, and forgetting it."""

from collections.abc import Mapping
from typing import Annotated

from sparkx.agents.memory import facts, topics
from sparkx.agents.memory.facts import Fact, Part
from sparkx.agents.store import usable_agents
from sparkx.commands.call import Call
from sparkx.commands.common import Page, PageNumber
from sparkx.commands.events import Button, Confirm, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import NotFound
from sparkx.core.text import Text

commands = Noun("memory", Text("What is remembered about you", "关于您的记忆"), "brain")

_PARTS: Mapping[Part, Text] = {
    "profile": Text("Profile", "个人情况"),
    "constraints": Text("Constraints", "限制条件"),
    "facts": Text("Confirmed facts", "已确认的事实"),
    "preferences": Text("Preferences", "偏好"),
}
_FORGET = Text("Forget", "遗忘")
_TOPICS_SHOWN = 30
_OFF = Text(
    "Long-term memory is off, so nothing is learnt or used beyond a conversation. An admin can turn it on.",
    "长期记忆已关闭，不会学习或使用对话之外的内容。管理员可以开启。",
)
_ON = Text(
    "Long-term memory is on, for the agents that have it switched on. Only you can see yours.",
    "长期记忆已开启，适用于打开了该开关的智能体。您的记忆只有您自己可见。",
)


@commands.verb("list", Text("Show what is remembered about you", "查看关于您的记忆"), role="member", changes=False)
async def show(call: Call, *, page: PageNumber | None = None) -> Result:
    is_on, every, earlier = (
        await facts.is_enabled(call.db),
        await facts.of_user(call.db, call.principal.id),
        await _topics(call),
    )
    shown = Page.of(call, page, len(every), "memory list")
    known = every[shown.rows]
    columns = [Text("Agent", "智能体"), Text("Kind", "类别"), Text("Remembered", "记住的内容")]
    tables = [Table(columns, [_row(fact) for fact in known])] if known else []
    if earlier:
        heading = Text("Earlier topics of this conversation", "本对话较早的话题")
        tables.append(Table([heading], [Row([label]) for label in earlier[-_TOPICS_SHOWN:]]))
    buttons = [Button(Text("Forget everything", "全部遗忘"), "memory forget", "danger")] if tables else []
    if call.principal.is_admin:
        label = Text("Turn off for everyone", "为所有人关闭") if is_on else Text("Turn on", "开启")
        buttons.append(Button(label, "memory disable" if is_on else "memory enable"))
    listed = [{"id": fact.id, "agent": fact.agent, "part": fact.part, "text": fact.text} for fact in known]
    data = {"enabled": is_on, "facts": listed, "topics": earlier}
    return Result(
        _ON if is_on else _OFF, data, Text("Memory", "记忆"), tables=tables, buttons=[*shown.buttons, *buttons]
    )


@commands.verb("forget", Text("Forget one fact, or everything", "遗忘一条或全部记忆"), role="member")
async def forget(
    call: Call,
    fact: Annotated[int | None, Ask(Text("Id of the fact", "记忆的编号"), in_form=False)] = None,
    *,
    yes: Yes = False,
) -> Result | Confirm:
    if fact is None and not yes:
        return call.confirm(
            Text(
                "Forget all facts about you, and the earlier topics of this conversation?",
                "要遗忘关于您的全部记忆，以及本对话较早的话题吗？",
            )
        )
    if fact is not None and fact not in [each.id for each in await facts.of_user(call.db, call.principal.id)]:
        raise NotFound(
            Text(f"You have no fact {fact}. /memory lists yours.", f"没有编号为 {fact} 的记忆。可用 /memory 查看。")
        )
    count = await facts.forget(call.db, call.principal.id, fact)
    if fact is None and call.conversation_id:
        await topics.forget(call.db, call.principal.id, call.conversation_id)
    return Result(Text("Forgotten.", "已遗忘。"), {"forgotten": count}, tone="success")


@commands.verb("enable", Text("Allow long-term memory", "允许使用长期记忆"), role="admin")
async def enable(call: Call) -> Result:
    await facts.set_enabled(call.db, True)
    text = Text(
        "Long-term memory is allowed. Switch it on for each agent that should use it.",
        "已允许使用长期记忆。请为需要的智能体打开该开关。",
    )
    switch = Button(
        Text(f"Switch on for “{call.agent}”", f"为“{call.agent}”打开"),
        command_line("agent set", call.agent, long_memory="on"),
    )
    return Result(text, {"enabled": True}, tone="success", buttons=[switch])


@commands.verb("disable", Text("Turn long-term memory off for everyone", "为所有人关闭长期记忆"), role="admin")
async def disable(call: Call) -> Result:
    await facts.set_enabled(call.db, False)
    text = Text(
        "Long-term memory is off. What was learnt is kept unused, until its person forgets it.",
        "长期记忆已关闭。已有的记忆会保留但不再使用，直到本人将其遗忘。",
    )
    return Result(text, {"enabled": False}, tone="success")


async def _topics(call: Call) -> list[str]:
    agent = next((each for each in await usable_agents(call.db, call.principal) if each.name == call.agent), None)
    if not (call.conversation_id and agent and agent.settings.history_turns):
        return []
    index = await topics.load(call.db, call.principal.id, call.conversation_id, agent.settings.history_turns)
    return [topic.label for topic in index.up_to_date()]


def _row(fact: Fact) -> Row:
    return Row([fact.agent, _PARTS[fact.part], fact.text], [Button(_FORGET, f"memory forget {fact.id}")])
