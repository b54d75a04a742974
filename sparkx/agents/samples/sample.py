"""A sample as a value, and the rules that its fields must keep."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from sparkx.agents.samples.reading import wording_key
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.ingest.parsers.cleaning import clean_text

LONGEST_QUESTION = 1000
LONGEST_ANSWER = 20_000
MOST_WORDINGS = 100

State = Literal["active", "expired", "suspended"]

_BETWEEN_QUESTIONS = re.compile(r"\n|(?<=\s)\|(?=\s)|｜|(?<=[^\x00-\x7f])\||(?<=\?)\|")
_DATE = re.compile(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?) ?日?(?:[ T]0?0:00(?::00)?)?")


@dataclass(frozen=True, slots=True)
class Source:
    """What the marker `[n]` cites. `fingerprint` is that of the document when the answer was last approved."""

    n: int
    kb: str
    document: str
    page: int | None = None
    quote: str = ""
    fingerprint: str = ""
    kb_id: int | None = None
    document_id: int | None = None
    chunk_id: int | None = None
    has_changed: bool = False


@dataclass(frozen=True, slots=True)
class Sample:
    """It answers up to and including the day it `expires`. `id` is 0 until it is stored."""

    question: str
    answer: str
    rewordings: Sequence[str] = ()
    counter_examples: Sequence[str] = ()
    expires: date | None = None
    hits: int = 0
    sources: Sequence[Source] = ()
    id: int = 0

    @property
    def wordings(self) -> list[str]:
        return [self.question, *self.rewordings]

    @property
    def state(self) -> State:
        if any(source.has_changed for source in self.sources):
            return "suspended"
        return "expired" if self.expires and self.expires < date.today() else "active"

    def checked(self) -> "Sample":
        question, answer = _line(self.question), clean_text(self.answer).replace("\xa0", " ").strip()
        if not wording_key(question) or not answer:
            raise InvalidInput(Text("A sample needs a question and an answer.", "样例需要问题和答案。"))
        wordings, counter_examples = _distinct([question, *self.rewordings]), _distinct(self.counter_examples)
        every = [*wordings.values(), *counter_examples.values()]
        if len(answer) > LONGEST_ANSWER or len(every) > MOST_WORDINGS or max(map(len, every)) > LONGEST_QUESTION:
            raise InvalidInput(_TOO_LONG)
        if both := next((text for key, text in counter_examples.items() if key in wordings), None):
            raise InvalidInput(
                Text(
                    f"“{both}” is both a wording and a counter-example. Keep one.",
                    f"“{both}”既是问法又是反例。请只保留一处。",
                )
            )
        return replace(
            self,
            question=question,
            answer=answer,
            rewordings=list(wordings.values())[1:],
            counter_examples=list(counter_examples.values()),
        )


_TOO_LONG = Text(
    f"A sample takes {MOST_WORDINGS} questions of {LONGEST_QUESTION:,} characters, and an answer of "
    f"{LONGEST_ANSWER:,}. Shorten it.",
    f"每个样例最多 {MOST_WORDINGS} 个问法（各 {LONGEST_QUESTION} 字），答案最多 {LONGEST_ANSWER} 字。请缩短。",
)


def questions_in(cell: str) -> list[str]:
    """One on each line, or with bars between them."""
    return [line for part in _BETWEEN_QUESTIONS.split(cell) if (line := _line(part))]


def date_in(written: str) -> date | None:
    plain = unicodedata.normalize("NFKC", written).strip().lower()
    if plain in ("", "none", "never", "-", "无", "永久", "长期"):
        return None
    if parts := _DATE.fullmatch(plain):
        with suppress(ValueError):
            return date(*map(int, parts.groups()))
    raise InvalidInput(
        Text(
            f"“{written[:40]}” is not a date. Write it as 2030-12-31.", f"“{written[:40]}”不是日期。请写成 2030-12-31。"
        )
    )


def _line(text: str) -> str:
    return " ".join(clean_text(text).split())


def _distinct(questions: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for question in map(_line, questions):
        if key := wording_key(question):
            found.setdefault(key, question)
    return found
