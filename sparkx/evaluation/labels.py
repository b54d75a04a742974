"""A case's documents, answers and history, as people write them in a cell or a form."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

from sparkx.access.scope import Scope, visible
from sparkx.agents.history import Exchange
from sparkx.core.errors import InvalidInput
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined, storable
from sparkx.storage.database import Database

# Tried in turn, and only on text that is not itself a name.
_NAME_SEPARATORS = (re.compile(r"\n"), re.compile(r" \| "), re.compile(r"[|;；]"), re.compile(r"[,，、]"))
_ANSWER_SEPARATOR = re.compile(r"(?<!\\)[|｜]")
_NAMES_COMPARED = 2000
_BAD_HISTORY = Text(
    'the history is not a list of {"role", "content"}. Correct it or remove it.',
    '历史不是由 {"role", "content"} 组成的列表。请更正或删除。',
)


class DocumentNames:
    """Finds a document by its name, or without its case, folder or extension where that leaves no doubt."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = frozenset(names)
        self._loose: dict[str, set[str]] = defaultdict(set)
        for name in self.names:
            path = PurePosixPath(_folded(name))
            for spelling in (_folded(name), path.name, path.stem):
                self._loose[spelling].add(name)

    @classmethod
    async def within(cls, db: Database, scope: Scope) -> "DocumentNames":
        return cls(await db.column(f"SELECT name FROM documents WHERE {visible('kb_id', 'id')}", scope.params))

    def named_in(self, text: str, separators: Sequence[re.Pattern[str]] = _NAME_SEPARATORS) -> list[str]:
        if not (text := text.strip()):
            return []
        matches = {text} & self.names or self._loose.get(_folded(text), set())
        if len(matches) == 1:
            return list(matches)
        if separators and not matches:
            return [name for part in separators[0].split(text) for name in self.named_in(part, separators[1:])]
        missing = Text(f"No document is named “{text[:200]}”.", f"没有名为“{text[:200]}”的文档。")
        fix = Text("Add the document first, or correct the name.", "请先添加该文档，或更正名称。")
        raise InvalidInput(joined([missing, did_you_mean(text, sorted(matches or self.names)[:_NAMES_COMPARED], fix)]))


def answers_in(text: str) -> list[str]:
    """Any of several answers is right, and a bar divides them."""
    return [re.sub(r"\\([|｜])", r"\1", part.strip()) for part in _ANSWER_SEPARATOR.split(text) if part.strip()]


def written_answers(answers: Sequence[str]) -> str:
    return " | ".join(re.sub("[|｜]", r"\\\g<0>", answer) for answer in answers)


def history_in(messages: Any) -> list[Exchange]:
    """Messages of one side that follow each other are joined. Words before the first question are left out."""
    if not isinstance(messages, list) or not all(
        isinstance(each, dict) and isinstance(each.get("content"), str) and "role" in each for each in messages
    ):
        raise InvalidInput(_BAD_HISTORY)
    pairs: list[tuple[list[str], list[str]]] = []
    for message in messages:
        is_question = message["role"] == "user"
        if is_question and (not pairs or pairs[-1][1]):
            pairs.append(([], []))
        if pairs:
            pairs[-1][0 if is_question else 1].append(storable(message["content"]))
    return [Exchange("\n".join(asked), "\n".join(answered)) for asked, answered in pairs]


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
