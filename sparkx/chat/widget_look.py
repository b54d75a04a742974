"""How a widget looks: its title and colours, and the settings that Chainlit's Copilot asks for."""

import colorsys
import json
from pathlib import Path
from typing import Any

from sparkx.access.widgets import Widget
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import Agent
from sparkx.chat.profiles import icon
from sparkx.chat.views import ASSISTANT
from sparkx.commands.line import is_command
from sparkx.core.text import Language, Text, say

Colour = tuple[float, ...]

_GREETING = Text("Hello! What would you like to know?", "您好！请问有什么可以帮您？")
_PLACEHOLDER = Text("Ask a question", "请输入问题")
_WHITE, _DARK_CARD = (1.0, 1.0, 1.0), (0.13, 0.14, 0.17)
_READABLE_CONTRAST = 4.5


def frame(widget: Widget, agent: Agent) -> dict[str, Any]:
    """For the button and the title bar, which are drawn before anyone is let in."""
    settings = widget.settings
    ink = "#fff" if _contrast(_rgb(settings.color), _WHITE) >= _READABLE_CONTRAST else "#000"
    title = _title(widget, agent)
    return {"id": widget.id, "title": title, "color": settings.color, "ink": ink, "theme": settings.theme}


def chat(widget: Widget, agent: Agent, language: Language, folder: Path) -> dict[str, Any]:
    """`replies` answer the Copilot's opening requests, by path, so that a guest needs none of Chainlit's routes."""
    locale = "zh-CN" if language == "zh" else "en-US"
    words = json.loads((folder / ".chainlit" / "translations" / f"{locale}.json").read_bytes())
    words["chat"]["input"]["placeholder"] = say(_PLACEHOLDER, language)
    variables = json.loads((folder / "public" / "theme.json").read_bytes())["variables"]
    for name, background in (("light", _WHITE), ("dark", _DARK_CARD)):
        accent = _readable(_rgb(widget.settings.color), background)
        variables[name] |= {"--primary": accent, "--ring": accent}
    return {
        "welcome": agent.settings.welcome or agent.settings.description or say(_GREETING, language),
        "replies": {
            "/auth/config": {"requireLogin": False},
            "/user": None,
            "/set-session-cookie": {},
            "/project/translations": {"translation": words},
            "/project/settings": _settings(widget, agent),
            # With no style sheet listed here, the Copilot loads a font from Google.
            "/public/theme.json": {"variables": variables, "custom_fonts": ["/public/widget/chat.css"]},
        },
    }


def _settings(widget: Widget, agent: Agent) -> dict[str, Any]:
    avatar = icon(agent.settings.avatar, _title(widget, agent))
    # The default for `accept` fills the site's console with warnings.
    no_uploads = {"enabled": False, "accept": {}}
    scrolling = {"user_message_autoscroll": True, "assistant_message_autoscroll": True}
    return {
        "ui": {"name": ASSISTANT, "cot": "hidden", "avatar_size": 24, "default_avatar_file_url": avatar},
        "features": {"user_message_markdown": False, "spontaneous_file_upload": no_uploads, "audio": {}} | scrolling,
        "userEnv": [],
        "dataPersistence": True,
        "threadResumable": True,
        # With none the Copilot fetches a logo, and with several it crashes.
        "chatProfiles": [{"name": ASSISTANT}],
        "starters": [{"label": each, "message": each} for each in agent.settings.suggestions if not is_command(each)],
    }


def _title(widget: Widget, agent: Agent) -> str:
    return widget.settings.title or agent.settings.title or (ASSISTANT if agent.name == DEFAULT_AGENT else agent.name)


def _readable(colour: Colour, background: Colour) -> str:
    """Links and citation numbers are written in the colour, so it is made darker or lighter until they can be read."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*colour)
    while _contrast(colorsys.hls_to_rgb(hue, lightness, saturation), background) < _READABLE_CONTRAST:
        lightness += -0.02 if background == _WHITE else 0.02
    return f"{hue * 360:.0f} {saturation:.0%} {lightness:.0%}"


def _rgb(color: str) -> Colour:
    return tuple(channel / 255 for channel in bytes.fromhex(color[1:]))


def _contrast(one: Colour, other: Colour) -> float:
    """As WCAG 2 defines it, from 1 to 21."""
    darker, lighter = sorted(map(_luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(colour: Colour) -> float:
    red, green, blue = (each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in colour)
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)
