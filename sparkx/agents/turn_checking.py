"""Which turns have their answer checked, and what the result does to them."""

import re
from collections.abc import Iterable, Sequence

from sparkx.agents.checking import check
from sparkx.agents.sentences import sentences_of
from sparkx.agents.turn_state import Checked, Turn
from sparkx.conversations import usage
from sparkx.core.events import Notice
from sparkx.core.text import Text, joined

_MOST_NAMED, _LONGEST_NAMED = 3, 120


async def check_turn(turn: Turn) -> Checked:
    """Also sets the turn's citations, and its status and notices where the check changes them."""
    if turn.checked:
        return turn.checked
    text = "".join(turn.pieces)
    has_sources = turn.route == "knowledge" or (turn.route in ("tool", "flow") and turn.prompted)
    if turn.citations or not turn.was_written or not has_sources or not text or turn.status == "no_evidence":
        return Checked(text, tuple(turn.citations))
    is_stopped = turn.status == "stopped"
    with turn.trace.span("cite") as span, usage.charged_to(turn.scope.principal, turn.agent_name, turn.trace.id):
        checked = await check(
            text,
            await sentences_of(turn.db, turn.scope, turn.prompted),
            turn.question,
            None if is_stopped else turn.embedder,
            earlier=[*(said for exchange in turn.history for said in exchange), *turn.tool_results],
            has_other_sources=bool(turn.pictures) or not turn.prompted or turn.route != "knowledge",
            is_cut_off=is_stopped,
        )
        span.details |= {"checked": checked.checked, "unsupported": len(checked.unsupported)}
    turn.checked, turn.citations = checked, list(checked.citations)
    if checked.declined and turn.status == "answered" and turn.route == "knowledge":
        turn.status = "no_evidence"
    if checked.unsupported:
        turn.note(_warning(checked.unsupported))
    return checked


def _warning(unsupported: Sequence[str]) -> Notice:
    def quoted(sentences: Iterable[str]) -> Iterable[str]:
        for sentence in sentences:
            plain = re.sub(r"[*`]", "", sentence).strip("| ")
            yield f"“{plain[:_LONGEST_NAMED]}{'…' * (len(plain) > _LONGEST_NAMED)}”"

    lead = Text(
        "The sources do not seem to say this, so check it before you rely on it:",
        "来源中未找到以下说法的依据，使用前请核实：",
    )
    more = len(unsupported) - _MOST_NAMED
    rest = [Text(f"and {more} more.", f"等 {len(unsupported)} 句。")] if more > 0 else []
    return Notice("unsupported", joined([lead, *quoted(unsupported[:_MOST_NAMED]), *rest]))
