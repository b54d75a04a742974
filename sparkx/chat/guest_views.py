"""What a widget's guest is shown: the answer and its sources, without the workings or any advice for operators."""

from dataclasses import replace

from sparkx.chat.views import Draft, View, answer_view
from sparkx.commands.line import is_command
from sparkx.conversations.usage import QuotaExceeded
from sparkx.core.errors import Forbidden, InvalidInput, TooFrequent, Unauthenticated
from sparkx.core.events import Notice
from sparkx.core.text import Language, Text

# Listed, so that a notice or an error that is added later stays hidden until somebody has read it as a stranger would.
_TOLD = {"stopped", "cut_short", "unsupported", "unfounded", "part_unanswered", "lost_sources", "uncertain_call"}
_TOLD |= {"partly_read", "unread_pages", "notes_dropped", QuotaExceeded.code}
_LEAVE_A_GAP = ("budget_", "connector_left_out")
_EXPLAINED = (Forbidden, InvalidInput, QuotaExceeded, TooFrequent, Unauthenticated)

_FAILED = Text("Sorry, that did not work. Please try again later.", "抱歉，暂时无法完成，请稍后再试。")
_INCOMPLETE = Notice(
    "incomplete", Text("This answer may be incomplete. You can ask again later.", "此回答可能不完整，可稍后再问。")
)


def guest_answer_view(draft: Draft, language: Language) -> View:
    notices = [replace(notice, command=None) for notice in draft.notices if notice.code in _TOLD]
    if any(each.is_error or each.code.startswith(_LEAVE_A_GAP) for each in draft.notices if each.code not in _TOLD):
        notices.append(_INCOMPLETE if draft.text else Notice("failed", _FAILED))
    replies = [reply for reply in draft.replies if not is_command(reply.message)]
    view = answer_view(replace(draft, notices=notices, replies=replies, trace_id=None, sample_for=None), language)
    # Timings, reasoning, which may repeat the agent's prompt, and tools' raw results.
    view.steps = {step_id: step for step_id, step in view.steps.items() if step["type"] != "tool"}
    return view


def told_to_guest(error: Exception, message: Text) -> Text:
    return message if isinstance(error, _EXPLAINED) else _FAILED
