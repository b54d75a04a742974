"""A question taken apart: what kind it is, and its words in order with the part that each plays."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from sparkx.agents.figures import figures_in
from sparkx.agents.samples import grammar
from sparkx.core.text import HAN
from sparkx.knowledge.folding import folded
from sparkx.knowledge.terms import terms

_TOKEN = re.compile(
    rf"(?P<han>[{HAN}]+)|'s\b|(?<![\w.-])-?\d+(?:[.:]\d+)*|\d+(?:[.:]\d+)*|[^\W\d_{HAN}]+(?:\+\+|#)?|[$€£¥%<>=+*,;?]"
)
_CAPITALISED = re.compile(r"(?<=\w )[A-Z][A-Za-z]*|\b[A-Za-z][a-z]*[A-Z][A-Za-z]*")
_LABEL = re.compile(rf"(?<=\w )A\b|(?<=[{HAN}])A(?![A-Za-z])|\bA(?=[{HAN}])|\b(?:IT|US|WHO|AM|IN|OR)\b")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[’‘]", "'"),
        (r"(?<=\d),(?=\d{3}(?!\d))", ""),
        (r"\b(?:can'?t|cannot)\b", "can not"),
        (r"\bwon't\b", "will not"),
        (r"\b(do|does|did|is|are|was|were|should|could|would|has|have|must|need)n'?t\b", r"\1 not"),
        (r"\b(what|who|where|when|how|it|that|there)'?s\b", r"\1 is"),
        (r"'(?:m|re|ve|ll|d)\b", ""),
        (r"^(?:(?:hi|hello|please)\W+)*(?:(?:can|could) you (?:please )?tell(?: me)? |do you know )?", ""),
        (r"\b(?:have|has|needs?|ought|required) to\b", "must"),
        (r"\b(?:able|allowed|permitted|possible) to\b", "can"),
        (r"\bmore than\b", "over"),
        (r"\b(?:less|fewer) than\b", "under"),
        # After these verbs the particle is half of the meaning.
        (r"\b(log|sign|check|clock|opt|turn|switch)(?:s|ed|ing)?[ -]?(in|on|out|off|up)\b", r"\1 \2ward"),
        (r"\b(turn|switch) ([\w ]+) (on|off)(?=\W*$)", r"\1 \3ward \2"),
        (r"可不可以", "是否可以"),
        (r"需不需要", "是否需要"),
        (rf"([{HAN}]{{1,2}})[不没]\1", r"是否\1"),
        (r"能否|可否", "是否能"),
        (r"不(能|可以|需要|用|要|会)", r"不 \1 "),
        (r"年年", "年 年"),
    )
]
_PASSIVE = re.compile(r"\b(?:be|been|being) \w+ed\b")
_PAUSE = ","
_LONGEST_ENDING = 5
_DERIVED = re.compile(r"(?<=\w{5})(?:ment|abl|ag)$")


@dataclass(frozen=True, slots=True)
class Word:
    """`key` is alike for all the forms of a word. `relation` is that of the last preposition before it.

    `is_joined` says that nothing stands between it and the content word before it.
    """

    key: str
    written: str
    relation: str = ""
    is_name: bool = False
    is_joined: bool = False

    @property
    def is_number(self) -> bool:
        return self.key[-1].isdigit()


@dataclass(frozen=True, slots=True)
class Reading:
    """`words` are the content words, and `order` their keys with the relations between them, as `<to>`."""

    kinds: frozenset[str]
    modals: frozenset[str]
    turns: tuple[str, ...]
    words: tuple[Word, ...]
    order: tuple[str, ...]
    is_past: bool
    is_passive: bool

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(word.key for word in self.words))


def wording_key(text: str) -> str:
    """Equal for two questions that differ only in case, width, spacing or their closing mark."""
    return re.sub(r"(?<![a-z0-9]) | (?![a-z0-9])", "", " ".join(folded(text).split())).rstrip("?!.。")


@lru_cache(maxsize=4096)
def read(question: str) -> Reading:
    text = _with_digits(unicodedata.normalize("NFKC", " ".join(question.split())))
    is_cased = not (text.istitle() or (text.isupper() and text.isascii()))
    names = {name.lower() for name in _CAPITALISED.findall(text)} if is_cased else set()
    # Plan A and the IT desk are not an article and a pronoun.
    kinds, text = _kinds(_plain(_LABEL.sub(r"\g<0>#", text) if is_cased else text))
    tokens = list(_tokens(text))
    words, order = _content(tokens, names)
    return Reading(
        kinds,
        frozenset(grammar.MODALS[token] for token in tokens if token in grammar.MODALS),
        tuple(sorted(grammar.TURNS[token] for token in tokens if token in grammar.TURNS)),
        tuple(words),
        tuple(order),
        not grammar.PAST.isdisjoint(tokens),
        bool(_PASSIVE.search(text)),
    )


def _with_digits(text: str) -> str:
    """Digits stay as they are written, since version 3.10 is not 3.1."""
    spans = {(each.start, each.end): each for each in figures_in(text) if not each.is_loose}
    for (start, end), figure in sorted(spans.items(), reverse=True):
        if re.search(r"[^\d\s.,:/-]", written := text[start:end]):
            unit = "%" if written.startswith("百分之") else "月" if figure.kind == "calendar month" else ""
            text = f"{text[:start]} {figure.values[0].normalize():f}{unit.strip(text[end : end + 1])} {text[end:]}"
    return text


def _plain(text: str) -> str:
    text = folded(text).strip()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def _kinds(text: str) -> tuple[frozenset[str], str]:
    kinds: set[str] = set()
    for kind, pattern in grammar.QUESTION_KINDS:
        if pattern.search(text) and not (kind == "whether" and kinds and text.startswith(" ")):
            kinds.add(kind)
            text = pattern.sub(" , ", text)
    return frozenset(kinds), text


def _tokens(text: str) -> Iterator[str]:
    for match in _TOKEN.finditer(text):
        if match["han"]:
            # Imported here because loading its dictionary takes a tenth of a second.
            import rjieba

            yield from rjieba.cut(match[0], hmm=False)
        else:
            yield _PAUSE if match[0] in ",;?" else match[0]


def _content(tokens: list[str], names: set[str]) -> tuple[list[Word], list[str]]:
    words: list[Word] = []
    order: list[str] = []
    relation, is_joined = "", False
    for token in tokens:
        is_content = False
        if token in grammar.RELATIONS:
            relation = relation if grammar.RELATIONS[token] == "owner" else grammar.RELATIONS[token]
            order.append(f"<{grammar.RELATIONS[token]}>")
        elif token in grammar.TURNS:
            order.append(f"<{grammar.TURNS[token]}>")
        elif token == _PAUSE:
            relation = ""
        elif token not in grammar.FILLERS and token not in grammar.MODALS:
            is_content, is_name = True, token in names or token.endswith("#")
            words.append(
                Word(
                    _key(token), token.removesuffix("#") if token[:-1] in names else token, relation, is_name, is_joined
                )
            )
            order.append(words[-1].key)
        is_joined = is_content
    return words, order


def _key(token: str) -> str:
    word = grammar.SYNONYMS.get(token, token)
    if not (word.isascii() and word.isalpha()):
        return word
    stem = next(iter(terms(word)), word)
    # Cutting much joins strangers, such as international and internal.
    if len(word.removesuffix("ly").removesuffix("s")) - len(stem) > _LONGEST_ENDING:
        return word[: len(stem) + 3]
    return _DERIVED.sub("", stem)
