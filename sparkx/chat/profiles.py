"""Agents and flows as Chainlit's chat profiles: the picker, and the welcome screen of each."""

import re
import unicodedata
import zlib
from html import escape
from urllib.parse import quote

import chainlit as cl

from sparkx.access.principal import Principal
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import Agent, askable
from sparkx.chat.markdown import literal
from sparkx.chat.views import ASSISTANT
from sparkx.commands import welcome
from sparkx.core.text import Language, Text, say
from sparkx.services import Services

_LOGO = "/public/favicon.svg"
_IN_BOTH = re.compile(r"(?P<en>[ -~]+?)(?: · |(?<=\.) )(?P<zh>[\u4e00-\u9fff].*)")
_INVITATION = Text("Ask a question, or type / for the commands.", "请提问，或输入 / 查看命令。")


async def profiles_for(services: Services, principal: Principal, language: Language) -> list[cl.ChatProfile]:
    """The page opens with the first, and shows no picker when there is just one."""
    agents = await askable(services.db, principal)
    return [await _profile(services, principal, language, agent) for agent in agents]


def icon(avatar: str, title: str) -> str:
    """An image address that holds the picture itself: an emoji, up to two letters, or the title's initial."""
    sign = _drawable(avatar) or _drawable(title)[:1].upper()
    if not any(unicodedata.category(character) in ("So", "Me") for character in sign):
        sign = sign[:2]
    hue, size = zlib.crc32(title.encode()) % 360, 24 if len(sign) == 2 and sign.isalnum() else 34
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 64 64">'
        f'<rect width="64" height="64" rx="16" fill="hsl({hue},70%,90%)"/>'
        f'<text x="32" y="32" dy=".35em" text-anchor="middle" font-family="sans-serif" font-size="{size}"'
        f' font-weight="600" fill="hsl({hue},60%,28%)">{escape(sign)}</text></svg>'
    )
    return f"data:image/svg+xml,{quote(svg, safe='')}"


async def _profile(services: Services, principal: Principal, language: Language, agent: Agent) -> cl.ChatProfile:
    settings, is_default = agent.settings, agent.name == DEFAULT_AGENT
    title = " ".join(settings.title.split()) or (ASSISTANT if is_default else agent.name)
    greeting = settings.welcome
    starters = [welcome.Starter(question, question) for question in settings.suggestions]
    if is_default:
        greeting = greeting or await welcome.welcome_text(services, principal, language)
        starters = starters or await welcome.starters(services, principal, language)
    # An indented line would be a code block.
    lines = [line.strip() for line in f"{settings.description}\n{greeting}".splitlines() if line.strip()]
    if agent.is_flow:
        title, *lines = (_half_for(language, each) for each in (title, *lines))
    return cl.ChatProfile(
        agent.name,
        "\n\n".join([f"# {literal(title)}", *map(literal, lines or [say(_INVITATION, language)])]),
        icon=_LOGO if is_default and not settings.avatar else icon(settings.avatar, title),
        display_name=title,
        starters=[cl.Starter(label, message) for label, message in starters],
    )


def _half_for(language: Language, words: str) -> str:
    """The flows that come with SparkX say things twice, as "English · 中文" or "English. 中文。"."""
    return both[language] if (both := _IN_BOTH.fullmatch(words)) else words


def _drawable(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return "".join(c for c in text if unicodedata.category(c) not in ("Cc", "Cs") and c not in "\ufffe\uffff").strip()
