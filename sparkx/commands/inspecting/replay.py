"""Running a trace's search again, to see whether a document gets through. Nothing is stored, and no answer written."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from sparkx.access.scope import Scope
from sparkx.agents import fallback
from sparkx.agents.memory.briefing import Briefing
from sparkx.agents.prompts import build_prompt
from sparkx.agents.settings import AgentSettings
from sparkx.agents.turn_state import Turn
from sparkx.commands.call import Call
from sparkx.conversations import usage
from sparkx.core.errors import Unavailable
from sparkx.core.text import HAN
from sparkx.knowledge import keyword_index
from sparkx.knowledge.terms import terms
from sparkx.retrieval.found import Found
from sparkx.retrieval.search import search

_WORDS_CHECKED = 30
_RUN = re.compile(rf"(?P<han>[{HAN}]+)|[^\W{HAN}]+(?:[-./'’][^\W{HAN}]+)*")


@dataclass(frozen=True)
class Replay:
    """If `is_gated` the hits must also pass the evidence check, and with `context_tokens` fit such a prompt."""

    call: Call
    scope: Scope
    query: str
    document_id: int
    is_gated: bool
    context_tokens: int | None
    working_channels: Collection[str]

    async def keeps(self, settings: AgentSettings) -> bool:
        # A model that is still loading can be late once.
        searched = await self._search(settings) or await self._search(settings)
        if searched is None:
            return False
        turn, found = searched
        if self.is_gated and not await fallback.has_evidence(turn, found, has_model=self.context_tokens is not None):
            return False
        hits = found.hits
        if self.context_tokens:
            hits = build_prompt(self.query, (), hits, self.context_tokens, briefing=Briefing.of(turn)).hits
        return any(hit.source.document_id == self.document_id for hit in hits)

    async def _search(self, settings: AgentSettings) -> tuple[Turn, Found] | None:
        """None if a channel that worked for the question fails now: a document could get through by that luck."""
        call, models = self.call, self.call.services.models
        turn = Turn(call.db, models, self.scope, "", settings, self.query, call.language, (), (), False, False)
        try:
            with usage.charged_to(call.principal, None, turn.trace.id):
                found = await search(call.db, models, self.scope, self.query, settings, turn.trace)
        except Unavailable:
            return None
        failed = {span.name for span in turn.trace.spans if "failed" in span.details}
        if settings.mode != "keyword" and all(span.name != "vector" for span in turn.trace.spans):
            failed.add("vector")
        return None if failed.intersection(self.working_channels) else (turn, found)

    async def missing_words(self) -> list[str]:
        """The question's words that the document lacks, as the keyword index sees it, synonyms included."""
        alone = self.scope.within([self.document_id])
        words = _words(self.query)[:_WORDS_CHECKED]
        return [word for word in words if not len((await keyword_index.find(self.call.db, alone, word)).chunk_ids)]


def _words(question: str) -> list[str]:
    """As they were typed rather than as stems, and without the parts of a longer Chinese word."""
    words: list[str] = []
    for run in _RUN.finditer(question):
        found = terms(run[0])
        if run.lastgroup == "han":
            words += [each for each in found if not any(each in other and each != other for other in found)]
        elif found:
            words.append(run[0])
    return list(dict.fromkeys(words))
