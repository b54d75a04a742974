"""What a run says when no model has the last word: it waits for the person, or it was cut short."""

import re
from collections.abc import Iterator, Sequence

from sparkx.agents.acting.runs import LIMITS
from sparkx.agents.acting.work import Work
from sparkx.agents.markup import as_block, as_name
from sparkx.agents.memory.clipping import clipped
from sparkx.agents.turn_state import Checked, Turn
from sparkx.core.errors import SparkXError
from sparkx.core.events import Notice, QuickReply, Status, TurnEvent
from sparkx.core.text import Text, joined, say, storable
from sparkx.runs.budget import BudgetSpent
from sparkx.runs.calls import ToolCall
from sparkx.runs.plans import PLAN

AWAITED_RUN = "run"

_MOST_CHOICES, _LONGEST_CHOICE = 6, 80
_MOST_RESULTS, _TOKENS_A_RESULT, _TOKENS_OF_A_WHOLE_RESULT = 4, 200, 2000
_SO_FAR = Text("I could not finish. This is what I have so far.", "我没能完成。以下是目前得到的结果。")
_NOTHING_YET = Text("I could not finish, and have no result yet.", "我没能完成，目前还没有结果。")
_NOT_RUN = Text("All right, I have not run it.", "好的，没有执行。")
_SOURCE_TAG = re.compile(r"</?source>\n?")


def waiting(turn: Turn, pending: Sequence[ToolCall]) -> Iterator[TurnEvent]:
    if asking := next((call for call in pending if call.status == "asking"), None):
        turn.awaiting = {AWAITED_RUN: str(asking.run_id)}
        choices = (storable(each).strip()[:_LONGEST_CHOICE] for each in asking.arguments.get("choices", ()))
        turn.replies += [QuickReply(each, each) for each in dict.fromkeys(choices) if each][:_MOST_CHOICES]
        yield from _close(turn, asking.arguments["question"], "needs_input")
        return
    if plan := next((call for call in pending if call.tool == PLAN), None):
        yield from _close(turn, plan.result, "needs_input")
        return
    doubtful = [call for call in pending if call.status == "needs_checking"]
    names = joined(dict.fromkeys(as_name(call.tool) for call in doubtful or pending), ", ", "、")
    if doubtful:
        text = Text(
            f"SparkX stopped while {names.en} was running, so I do not know whether it took effect. Please check.",
            f"{names.zh} 执行期间 SparkX 停止了，无法确定是否已生效，请核实。",
        )
    else:
        text = Text(
            f"I need your approval to run {names.en}. Give it on the card.",
            f"执行 {names.zh} 需要您的批准，请在卡片上操作。",
        )
    yield from _close(turn, say(text, turn.language), "needs_input")


def cut_short(work: Work, error: SparkXError) -> Iterator[TurnEvent]:
    """It costs no further model call, since there may be none left."""
    turn = work.turn
    done = list({(call.tool, call.result): call for call in work.calls.values() if call.status == "done"}.values())
    lead = say(_SO_FAR if done else _NOTHING_YET, turn.language) if done or not turn.pieces else ""
    yield from _close(turn, "\n\n".join([lead, *_shown(done[-_MOST_RESULTS:], _TOKENS_A_RESULT)]), "stopped")
    if isinstance(error, BudgetSpent):
        yield turn.note(over_budget(error))
    else:
        yield turn.note(Notice.of(error))


def over_budget(error: BudgetSpent) -> Notice:
    setting = LIMITS[error.kind]
    fix = Text(f"Ask for less at once, or raise the agent's {setting}.", f"请分步提问，或调高智能体的 {setting}。")
    return Notice(f"budget_{error.kind}", joined([error.message, fix]))


def as_it_is(work: Work) -> Iterator[TurnEvent]:
    """The result of an intent's call, where there is no model to put it into words."""
    turn, [call] = work.turn, work.calls.values()
    if call.status in ("done", "failed"):
        text = "\n\n".join(_shown([call], _TOKENS_OF_A_WHOLE_RESULT))
    else:
        text = say(_NOT_RUN, turn.language)
    yield from _close(turn, text, "no_evidence" if call.status == "failed" else "answered")


def _shown(calls: Sequence[ToolCall], tokens: int) -> Iterator[str]:
    for call in calls:
        text = clipped(_SOURCE_TAG.sub("", call.result), tokens).strip()
        yield f"{as_name(call.tool)}\n\n{as_block(text)}"


def _close(turn: Turn, text: str, status: Status) -> Iterator[TurnEvent]:
    if text:
        yield turn.write("\n\n" * bool(turn.pieces) + text)
    turn.status, turn.route = status, "flow" if turn.is_flow else "tool"
    if not (turn.was_written and turn.prompted):
        turn.checked = Checked("".join(turn.pieces))
