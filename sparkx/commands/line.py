"""A command line as people type it, with Chinese punctuation and no backslash escapes."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, storable

_CLOSERS = {'"': '"”', "“": '”"“', "”": "”“", "＂": "＂", "'": "'", "‘": "’'", "「": "」", "『": "』"}
# A first word with a second slash or a dot is a path, such as /etc/hosts, in an ordinary question.
_COMMAND = re.compile(r"\s*[/／]\s*(?:[^\W\d][\w-]*|[?？])?(?:[\s。，？！、：；]|[.,?!:;]*(?:\s|$))")
_SLASH = re.compile(r"^\s*[/／]")
_PUNCTUATED_NOUN = re.compile(r"^(\s*\w+)(?:[。，？！、：；]+|[.,?!:;]+(?!\S))")
# Keyboards and word processors turn two hyphens into other dashes.
_DASHES = re.compile(r"^(?:[-－]{2}|[—–]{1,2})(?=[A-Za-z])")
_WORD = re.compile(r"\S+")
_ASSIGNMENT = re.compile(rf"[-\w—–－.]+=(?=[{''.join(_CLOSERS)}])")


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    quoted: bool = False

    @property
    def keyword(self) -> str:
        """As it is compared with the names of commands."""
        return unicodedata.normalize("NFKC", self.text).lower()

    @property
    def is_option(self) -> bool:
        return not self.quoted and bool(_DASHES.match(self.text))


def is_command(text: str) -> bool:
    return bool(_COMMAND.match(text))


def split(line: str) -> list[Word]:
    """A quote opens only at the start of a word or after `name=`, and closes only at the end of one."""
    line = _PUNCTUATED_NOUN.sub(r"\1 ", _SLASH.sub("", storable(line)))
    words, position = [], 0
    while plain := _WORD.search(line, position):
        assignment = _ASSIGNMENT.match(line, plain.start())
        prefix = _DASHES.sub("--", assignment[0]) if assignment else ""
        quoted = _read_quoted(line, assignment.end() if assignment else plain.start())
        if quoted:
            words.append(Word(prefix + quoted[0], quoted=not prefix))
        else:
            words.append(Word(_DASHES.sub("--", plain[0])))
        position = quoted[1] if quoted else plain.end()
    return words


def quote(text: str) -> str:
    """`text` as one word that is never taken for an option."""
    if _WORD.fullmatch(text) and text[0] not in _CLOSERS and not _DASHES.match(text) and not _ASSIGNMENT.match(text):
        return text
    return '"' + re.sub('["”]', r"\g<0>\g<0>", text) + '"'


def command_line(command: str, *arguments: str | int, **options: str | int | bool | Iterable[str] | None) -> str:
    """Build a line in which names stay data, whatever characters they hold."""
    words = [command, *(quote(str(argument)) for argument in arguments)]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool) or value is None:
            words += [flag] if value else []
        else:
            words += [f"{flag} {quote(str(each))}" for each in ([value] if isinstance(value, str | int) else value)]
    return " ".join(words)


def _read_quoted(line: str, start: int) -> tuple[str, int] | None:
    """The text inside the quotes at `start`, and where they end. A doubled closing quote stands for itself."""
    closers = _CLOSERS.get(line[start])
    if not closers:
        return None
    inside = re.compile(rf"((?:[^{closers}]|([{closers}])\2|[{closers}](?=\S))*+)[{closers}]").match(line, start + 1)
    if inside:
        return re.sub(rf"([{closers}])\1", r"\1", inside[1]), inside.end()
    if line[start] in "'‘" or any(closer in line[start + 1 :] for closer in closers):
        return None  # An apostrophe, or a quotation inside unspaced text such as “年假”怎么算.
    raise InvalidInput(
        Text(
            f"The quote {line[start]} is never closed. Add its partner.", f"引号 {line[start]} 没有闭合，请补上另一半。"
        )
    )
