"""A failure as a card."""

from uuid import uuid4

from sparkx.chat.agent_access import AgentGone
from sparkx.chat.cards import outcome_card
from sparkx.chat.guest_views import told_to_guest
from sparkx.chat.views import View, card_view
from sparkx.commands.events import Result
from sparkx.core.errors import explained
from sparkx.core.text import Language


def error_view(error: Exception, language: Language, *, is_guest: bool = False) -> View:
    message = explained(error).message
    if is_guest:
        message = told_to_guest(error, message)
    view = card_view(uuid4(), outcome_card(Result(message, tone="error"), language))
    if isinstance(error, AgentGone) and not is_guest:
        view.refresh_agents()
    return view
