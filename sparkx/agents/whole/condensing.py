"""Making documents fit one prompt, by having a model take notes on them section by section.

A note stays tied to the passage it came from, so notes on notes still lead to the document's own words.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from sparkx.agents.markers import WRITTEN_MARKER, MarkerFilter
from sparkx.agents.turn_state import Events
from sparkx.agents.whole.portions import Piece, fair_shares, in_sections, size_of, spread, thinned
from sparkx.agents.whole.prompts import note_prompt
from sparkx.core.errors import Unavailable
from sparkx.core.events import Stage
from sparkx.core.tasks import end
from sparkx.core.text import Text, storable
from sparkx.core.tracing import Trace
from sparkx.knowledge.sources import Source
from sparkx.knowledge.terms import terms
from sparkx.models.chats import ChatModel

# The most calls of each round. The first reads the documents, and the others combine notes.
ROUNDS = (24, 8, 6)
_SIDE_BY_SIDE = 3
_TOKENS_OF_A_NOTE = 60
_FEWEST_NOTES, _MOST_NOTES = 3, 20
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_NO_NOTES = Text("The model gave no notes. Try again, or choose another model.", "模型没有返回笔记。请重试或更换模型。")


@dataclass
class Reading:
    """What stands for one document so far. `skipped` and `failed` hold passages that the model did not get to read."""

    pieces: list[Piece]
    skipped: set[int] = field(default_factory=set)
    failed: list[Source] = field(default_factory=list)


@dataclass
class _Section:
    reading: Reading
    pieces: list[Piece]
    most_notes: int
    notes: list[Piece] = field(default_factory=list)


@dataclass
class Condenser:
    model: ChatModel
    question: str
    trace: Trace
    room: int
    error: Unavailable | None = None
    has_dropped_notes: bool = False

    async def condense(self, readings: Sequence[Reading]) -> Events:
        """Afterwards their pieces fit the room together. Raises `Unavailable` if a document yields no notes."""
        for number, most_calls in enumerate(ROUNDS):
            sections = await asyncio.to_thread(self._plan, readings, most_calls, is_first=not number)
            if not sections:
                return
            name = "combine" if number else "notes"
            with self.trace.span(name) as span:
                span.details["sections"] = len(sections)
                async with aclosing(self._work_through(sections, name)) as events:
                    async for event in events:
                        yield event
            yield Stage(name, span.milliseconds)
            self._collect(sections, is_first=not number)
        for reading, share in self._too_long(readings):
            reading.pieces, self.has_dropped_notes = thinned(reading.pieces, share), True

    def _too_long(self, readings: Sequence[Reading]) -> list[tuple[Reading, int]]:
        shares = fair_shares([size_of(reading.pieces) for reading in readings], self.room)
        return [(each, share) for each, share in zip(readings, shares, strict=True) if size_of(each.pieces) > share]

    def _plan(self, readings: Sequence[Reading], most_calls: int, *, is_first: bool) -> list[_Section]:
        too_long = self._too_long(readings)
        divided = [in_sections(reading.pieces, self.room) for reading, _ in too_long]
        allowed = fair_shares([len(parts) for parts in divided], most_calls)
        sections = []
        for (reading, share), parts, calls in zip(too_long, divided, allowed, strict=True):
            kept = spread(parts, calls)
            if is_first:
                reading.skipped |= _passages(reading.pieces) - _passages([piece for part in kept for piece in part])
            elif len(kept) < len(parts):
                self.has_dropped_notes = True
            most_notes = min(max(share // len(kept) // _TOKENS_OF_A_NOTE, _FEWEST_NOTES), _MOST_NOTES)
            sections += [_Section(reading, part, most_notes) for part in kept]
        return sections

    async def _work_through(self, sections: Sequence[_Section], stage: str) -> Events:
        slots = asyncio.Semaphore(_SIDE_BY_SIDE)
        tasks = [asyncio.create_task(self._take_notes(section, slots)) for section in sections]
        try:
            # As they end, since a server may take the calls in any order.
            waiting = set(tasks)
            for done in range(len(tasks)):
                yield Stage(stage, done=done, total=len(tasks))
                ended, _ = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
                waiting.remove(task := ended.pop())
                task.result()
        finally:
            # All at once, or a waiting section would take the slot of one that was just stopped.
            for task in tasks:
                task.cancel()
            await asyncio.gather(*map(end, tasks))

    async def _take_notes(self, section: _Section, slots: asyncio.Semaphore) -> None:
        prompt = note_prompt(self.question, section.pieces, section.most_notes)
        try:
            async with slots:
                reply = await self.model.llm.ainvoke(prompt.messages)
        except Unavailable as error:
            self.error = error
            return
        sources = [hit.source for hit in prompt.hits]
        notes = await asyncio.to_thread(notes_in, storable(reply.text), sources)
        # A model that writes more than it was asked for must not keep the rounds from ending.
        section.notes = thinned(notes, max(2 * section.most_notes * _TOKENS_OF_A_NOTE, self.room // 3))

    def _collect(self, sections: Sequence[_Section], *, is_first: bool) -> None:
        for section in sections:
            section.reading.pieces = []
        for section in sections:
            if section.notes or not is_first:
                # Notes that could not be combined are still good as they were.
                section.reading.pieces += section.notes or section.pieces
            else:
                section.reading.failed += [piece.source for piece in section.pieces]
        if not all(section.reading.pieces for section in sections):
            raise self.error or Unavailable(_NO_NOTES)


def notes_in(reply: str, sources: Sequence[Source]) -> list[Piece]:
    """In reading order. Small models leave markers out or get them wrong, so shared words weigh more than a marker."""
    markers = MarkerFilter(len(sources))
    vocabularies = [set(terms(source.passage)) for source in sources]
    notes: dict[int, list[str]] = {}
    for line in dict.fromkeys((markers.feed(reply) + markers.flush()).splitlines()):
        cited = {int(n) - 1 for n in WRITTEN_MARKER.findall(line)}
        note = _BULLET.sub("", WRITTEN_MARKER.sub("", line)).strip()
        if words := set(terms(note)):
            support = [len(words & held) / len(words) + 0.3 * (i in cited) for i, held in enumerate(vocabularies)]
            if max(support):
                notes.setdefault(support.index(max(support)), []).append(note)
    return [Piece.of(sources[i], "\n".join(notes[i])) for i in sorted(notes)]


def _passages(pieces: Sequence[Piece]) -> set[int]:
    return {piece.source.parent_id for piece in pieces}
