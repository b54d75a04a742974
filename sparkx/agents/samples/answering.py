"""Samples in a turn: a stored answer for a hit, and a related question for a near miss."""

import re

from sparkx.agents.samples import store
from sparkx.agents.samples.finding import Match, matches
from sparkx.agents.samples.index import index_of
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.events import Citation, Notice, QuickReply
from sparkx.core.text import Text, say

_SEARCH_INSTEAD = Text("Search the documents instead", "改为检索文档")
_SEARCH = Text("Search the documents: ", "检索文档：")
_SEARCH_MESSAGE = re.compile(r"\s*(?:search the documents|检索文档)\s*[:：]\s*(\S.*)", re.I | re.S)
_RELATED = Text("Related: ", "相关问题：")


async def lookup(turn: Turn, text: str) -> Match | None:
    """A hit, or else the nearest sample if it is worth offering."""
    if not turn.agent.samples or not (index := await index_of(turn.db, turn.models, turn.agent_id)):
        return None
    with turn.trace.span("sample") as span:
        found = await matches(turn.db, turn.models, turn.scope, turn.agent_id, index, text)
        best = next((match for match in found if match.is_hit or match.is_related), None)
        if best:
            span.details |= {"sample": best.sample.id, "hit": best.is_hit, "closeness": best.closeness}
    return best


async def respond(turn: Turn, match: Match) -> Events:
    sample, text = match.sample, match.sample.answer
    turn.route = "sample"
    for source in sample.sources:
        if source.chunk_id is None:
            # The passage is gone, and an editor has kept the answer all the same.
            text = re.sub(rf" ?\[{source.n}\]", "", text)
        else:
            turn.citations.append(
                Citation(source.n, source.kb, source.document, source.page, source.quote, source.chunk_id)
            )
    turn.replies.append(QuickReply(say(_SEARCH_INSTEAD, turn.language), say(_SEARCH, turn.language) + match.asked))
    yield turn.write(text)
    matched = Text(f"This is the saved answer to “{sample.question}”", f"这是“{sample.question}”的预存答案。")
    yield turn.note(Notice("sample", matched))
    if not turn.is_trial:
        await store.count_hit(turn.db, sample.id)


def offer(turn: Turn, match: Match) -> None:
    turn.replies.append(QuickReply(say(_RELATED, turn.language) + match.sample.question, match.sample.question))
    turn.awaiting["sample"] = match.sample.question


def was_offered(turn: Turn) -> bool:
    return turn.awaited.get("sample") == turn.question


def without_samples(text: str) -> str | None:
    """The question in the message that "Search the documents instead" sends."""
    found = _SEARCH_MESSAGE.fullmatch(text)
    return found[1].strip() if found else None
