"""Asking which documents are meant, and picking the thread up again from the reply."""

import re
from collections.abc import Sequence

from sparkx.agents.history import Exchange
from sparkx.agents.markup import as_name
from sparkx.agents.whole.choosing import MOST_DOCUMENTS, Choice
from sparkx.agents.whole.phrasing import Kind, Request, bare, request_in
from sparkx.core.text import Language, Text, say

_LONGEST_REPLY = 400
_WHICH = Text("Which document do you mean? Reply with its name or number.", "您指的是哪份文档？请回复名称或序号。")
_WHICH_ONES = Text(
    f"Which documents shall I compare? Reply with the names or numbers of 2 to {MOST_DOCUMENTS}.",
    f"要对比哪些文档？请回复 2 到 {MOST_DOCUMENTS} 份文档的名称或序号。",
)
_WHICH_OTHER = Text(
    "Which is the other document? Reply with its name or number.", "另一份是哪份文档？请回复名称或序号。"
)
_ASKS = {words for ask in (_WHICH, _WHICH_ONES, _WHICH_OTHER) for words in (ask.en, ask.zh)}
_OFFERED = re.compile(r"^(\d+)\. (`+) ?(.+?) ?\2$", re.MULTILINE)
_NUMBERS = re.compile(r"(?:第? ?\d{1,2} ?[个份篇]?(?:[ ,、&和与]|and)*)+")


def which_documents(kind: Kind, choice: Choice, language: Language) -> str:
    paragraphs = []
    if choice.unknown:
        name = as_name(choice.unknown)
        paragraphs.append(say(Text(f"I found no document named {name}.", f"没有找到名为 {name} 的文档。"), language))
    if kind == "comparison" and not (choice.candidates or choice.unknown):
        alone = Text("There is no other document to compare it with: add one.", "没有其他可供对比的文档，请先添加。")
        return say(alone, language)
    ask = _WHICH if kind == "summary" else _WHICH_OTHER if choice.documents else _WHICH_ONES
    offered = "\n".join(f"{n}. {as_name(each.full_name)}" for n, each in enumerate(choice.candidates, start=1))
    return "\n\n".join([*paragraphs, say(ask, language), offered]).strip()


def resumed(history: Sequence[Exchange], message: str) -> tuple[str, Request, list[str]] | None:
    """If the last answer asked which documents: the question that led to it, its request, and the replies since."""
    replies: list[str] = []
    for exchange in reversed(history):
        if len(message) > _LONGEST_REPLY or _ASKS.isdisjoint(exchange.answer.splitlines()):
            break
        replies.insert(0, _with_names(bare(message), exchange.answer))
        message = exchange.question
        if request := request_in(message):
            return message, request, replies
    return None


def _with_names(reply: str, ask: str) -> str:
    offered = {number: name for number, _, name in _OFFERED.findall(ask)}
    numbers = re.findall(r"\d+", reply)
    if all(number in offered for number in numbers) and len(numbers) <= len(offered) and _NUMBERS.fullmatch(reply):
        return ", ".join(offered[number] for number in numbers)
    return reply
