"""Telling by rule whether a message leans on earlier turns or holds several questions, and coping without a model."""

import re
from collections.abc import Sequence

from sparkx.agents.history import Exchange
from sparkx.agents.markers import WRITTEN_MARKER
from sparkx.knowledge.terms import terms

MOST_PARTS = 4

_LEANING = re.compile(
    r"""
    \b(?:it|its|it's|they|them|their|theirs|he|him|his|she|her|hers|these|those|ones?|else|instead|again|too
        |former|latter|above|same|other|another|also|then)\b
    | \b(?:this|that)\b(?!\s+(?:year|month|week|quarter|morning|evening)) | (?<!is\s)(?<!are\s)\bthere\b
    | \bi\s+meant?\b | \b(?:what|how)\s+about\b | ^\W*(?:and|but|or|so|no|yes|ok|okay|more)\b
    | 它 | (?<![其吉])[他她] | [这那](?![周月]|个?(?:月|季度|星期)) | (?<!应)该 | (?<![因彼如])此 | 其中 | 其[他它余]
    | 上[述面] | 前[者面] | 后者 | 刚才 | 还有 | 另外 | 除此 | 我是[说问]
    | 呢\W*$ | ^\W*(?:再|继续|然后|不是|不对|如果是|换成|还)
    """,
    re.IGNORECASE | re.VERBOSE,
)
# "Why?", "多少天" and "Mortgage scams" are too short to be trusted to stand alone.
_FEWEST_TERMS = 3

_ARTICLE = re.compile(r"\b(?:the|an?|my|our)\s", re.IGNORECASE)
_ASKS = (
    r"\b(?:what|when|where|which|who|whom|whose|why|how)\b"
    r"|什么|怎么|怎样|如何|哪|多少|多久|几|谁|为何|是否|能否|吗"
)
_ASKING = re.compile(_ASKS, re.IGNORECASE)
_JOINT = re.compile(
    r"(?<=[?？;；\n])|,?\s+and\s+(?:also\s+)?(?=(?:what|when|where|which|who|why|how)\b)|[，,](?:另外|还有|以及|并且)?",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(r"^[\s，,]*(?:\d[.、)]\s*)?(?:(?:and|also)\b|另外|还有|以及)?[\s，,]*", re.IGNORECASE)
_ANSWER_CHARACTERS = 300
_EARLIER_QUESTIONS = 2


def refers_back(message: str) -> bool:
    return bool(_LEANING.search(message))


def leans_on_history(message: str) -> bool:
    """Whether it may. A rewrite that was not needed costs only a little time."""
    return refers_back(message) or len(set(terms(message))) < _FEWEST_TERMS


def needs_history(message: str) -> bool:
    """Whether it must, as "Why not?" and "How do I apply?" do, but not "Where is the canteen?" or "食堂在哪里"."""
    held = set(terms(message))
    names_its_subject = _ARTICLE.search(message) or message.casefold().startswith(tuple(held))
    return refers_back(message) or not held or (len(held) == 1 and not names_its_subject)


def questions_in(message: str) -> list[str]:
    """A clause that asks nothing goes with the question after it, or with the last one."""
    questions: list[str] = []
    waiting = ""
    for clause in _JOINT.split(message):
        waiting = f"{waiting} {clause}".strip()
        if _ASKING.search(clause) or clause.rstrip().endswith(("?", "？")):
            if terms(waiting):
                questions.append(_LEAD_IN.sub("", waiting))
            waiting = ""
    if len(questions) < 2 or len(questions) > MOST_PARTS:
        return [message]
    return [*questions[:-1], f"{questions[-1]} {waiting}".strip()]


def topic_of(history: Sequence[Exchange]) -> str:
    """What the conversation is about, newest first, as text to search by."""
    answer = WRITTEN_MARKER.sub("", history[-1].answer)[:_ANSWER_CHARACTERS]
    questions = [exchange.question for exchange in reversed(history[-_EARLIER_QUESTIONS:])]
    return "\n".join([questions[0], answer, *questions[1:]])
