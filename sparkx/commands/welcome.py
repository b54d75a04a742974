"""What someone sees before their first message, which depends on what they have to ask about."""

from typing import NamedTuple

from sparkx.access.grants import Level
from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, load_scope
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import usable_agents
from sparkx.core.text import Language, Text, joined, say
from sparkx.knowledge import bases
from sparkx.knowledge.bases import Base
from sparkx.models.attention import needing_admin
from sparkx.services import Services
from sparkx.storage.database import Database

DEMO_BASE = "demo"
DEMO_DESCRIPTION = "A made-up staff handbook · 虚构的员工手册"
DEMO_QUESTIONS = (
    Text("How many days of annual leave do I get?", "每年有几天年假？"),
    Text("What is the hotel limit on a business trip?", "出差住宿的标准是多少？"),
    Text("What should I do if I lose my laptop?", "笔记本电脑丢了怎么办？"),
)
TRY_DEMO = Text("Try the demo handbook", "试用示例手册")
_AGENTS_NAMED = 3


class Starter(NamedTuple):
    label: str
    message: str


def no_bases(principal: Principal) -> Text:
    if principal.has_role("editor"):
        return Text(
            "You have no knowledge base yet. Drop a file into the chat, create a base, or try the demo handbook.",
            "您还没有知识库。可以把文件拖进对话、新建知识库，或试用示例手册。",
        )
    return Text(
        "No knowledge base is shared with you yet. Ask an admin to share one, or drop a file into the chat.",
        "还没有知识库与您共享。请联系管理员共享，或直接把文件拖进对话。",
    )


async def demo_base(db: Database, scope: Scope) -> Base | None:
    found = await bases.readable(db, scope)
    return next((base for base in found if (base.name, base.description) == (DEMO_BASE, DEMO_DESCRIPTION)), None)


async def welcome_text(services: Services, principal: Principal, language: Language) -> str:
    invitation = Text(
        "Ask about your team's documents, or drop a file here. Every answer shows its sources.",
        "就团队的文档提问，或把文件拖到这里。每个回答都附有来源。",
    )
    has_bases = bool((await load_scope(services.db, principal)).levels)
    lines = [invitation if has_bases else await _shared_agents(services.db, principal) or no_bases(principal)]
    if principal.is_admin and (problems := await needing_admin(services.models)):
        names = joined(problems, ", ", "、")
        lines.append(
            Text(
                f"Models that need you: {names.en}. /status says why.", f"需要您处理的模型：{names.zh}。详见 /status。"
            )
        )
    return say(joined(lines), language)


async def _shared_agents(db: Database, principal: Principal) -> Text | None:
    """Their bases may be published through them, and then nothing else is shared with the person."""
    usable = await usable_agents(db, principal)
    shared = [each for each in usable if each.name != DEFAULT_AGENT and each.level < Level.OWNER][:_AGENTS_NAMED]
    names = joined((f"“{each.settings.title or each.name}”" for each in shared), " or ", "或")
    said = Text(
        f"Choose {names.en} at the top of the page and ask, or drop a file here.",
        f"请在页面顶部选择{names.zh}后提问，或把文件拖到这里。",
    )
    return said if shared else None


async def starters(services: Services, principal: Principal, language: Language) -> list[Starter]:
    scope = await load_scope(services.db, principal)
    offered: list[tuple[Text, Text | str]] = []
    if await demo_base(services.db, scope):
        offered += [(question, question) for question in DEMO_QUESTIONS[:2]]
    if scope.levels:
        offered.append((Text("Browse knowledge bases", "浏览知识库"), "/kb"))
    elif principal.has_role("editor"):
        offered += [(TRY_DEMO, "/kb demo"), (Text("Create a knowledge base", "新建知识库"), "/kb create")]
    if principal.is_admin and await services.models.chats.describe() is None:
        offered.append((Text("Connect a chat model", "接入对话模型"), "/model add"))
    offered.append((Text("What can SparkX do?", "SparkX 能做什么？"), "/help"))
    return [Starter(say(label, language), say(message, language)) for label, message in offered[:4]]
