"""Text to keyword terms. The index and the question are segmented alike."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import Stemmer

from sparkx.core.text import HAN
from sparkx.knowledge.folding import UNSPACED, folded

SEGMENTER = 3
"""Raise it whenever `terms`, `spelled` or `names` changes for any text: the worker then indexes older chunks again."""

_LONGEST_TERM = 64
_LETTERS = rf"[^\W_{HAN}{UNSPACED}]+"
_RUN = re.compile(rf"(?P<han>[{HAN}]+)|(?P<unspaced>[{UNSPACED}]+)|{_LETTERS}(?:[-_./]{_LETTERS})*(?:\+\+|#)?")
# GB/T 7714—2015 is printed with a long dash, and typed with a hyphen and often no space.
_STANDARD = re.compile(r"(gb|iso|iec|/[tz])(?<![a-z]gb)(?<![a-z]i..) ?(\d{3,}(?:\.\d+)?)(?:[-–—−:](\d{4})(?!\d))?")
_VERSION = re.compile(r"v(\d+(?:\.\d+)+)(?:[-_].+)?|(\d+(?:\.\d+){2,})[-_].+")
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_CONTRACTION = re.compile(r"(?<=[a-z])['’](?:s|t|re|ve|ll|d|m)\b")
_JOINER = re.compile(r"[-_./]")
_DECIMAL = re.compile(r"\d+\.\d+")
_ACCENT = re.compile("[\u0300-\u036f]")

_ENGLISH_STOP_WORDS = """
    a about an and are as at be been but by can could did do does for from had has have he her his how i if in into is
    it its me my of on or our she should so than that the their them then there these they this those to was we were
    what when where which who whom whose why will with would you your
"""
_CHINESE_STOP_WORDS = """
    的 了 是 在 和 与 及 或 吗 呢 吧 啊 呀 之 着 有 也 都 就 把 被 我 你 您 他 她 它 这 那 哪 几 谁 啥
    什么 怎么 怎样 怎么样 如何 哪些 哪个 哪里 哪儿 多少 为什么 为何 请问 是否 我们 你们 一下
"""
STOP_WORDS = frozenset((_ENGLISH_STOP_WORDS + _CHINESE_STOP_WORDS).split())

_per_thread = threading.local()


def terms(text: str) -> list[str]:
    """With repeats. A code such as `ERR_1042` or `v2.3.1` yields itself whole, and its parts."""
    plain = _STANDARD.sub(_standard_number, folded(text).replace("\u2010", "-"))
    found: list[str] = []
    for run in _RUN.finditer(_CONTRACTION.sub("", _THOUSANDS_COMMA.sub("", plain))):
        if run.lastgroup == "han":
            found.extend(_chinese_terms(run[0]))
        elif run.lastgroup == "unspaced":
            found.extend([left + right for left, right in pairwise(run[0])] or [run[0]])
        else:
            found.extend(_word_terms(run[0]))
    return found


def _standard_number(code: re.Match[str]) -> str:
    return f"{code[1]} {code[2]}" + (f"-{code[3]}" if code[3] else "")


def _chinese_terms(run: str) -> Iterator[str]:
    # Imported here because loading the dictionary takes a tenth of a second, which most commands need not pay.
    import rjieba

    previous = ""
    # Guessed words are off: the guess depends on the neighbours, so a question and a passage would disagree.
    for word in rjieba.cut_for_search(run, hmm=False):
        if word not in STOP_WORDS:
            yield word[:_LONGEST_TERM]
        # A word that the dictionary lacks, such as 年假, falls apart into characters. Their pair stands in for it.
        lone = word if len(word) == 1 and word not in STOP_WORDS else ""
        if previous and lone:
            yield previous + lone
        previous = lone


@lru_cache(maxsize=100_000)
def _word_terms(word: str) -> tuple[str, ...]:
    if not word.isascii():
        word = _ACCENT.sub("", unicodedata.normalize("NFD", word))
    if _DECIMAL.fullmatch(word):
        # 1500.00 is asked for as 1500, but version 3.10 is not version 3.1.
        whole, fraction = word[:_LONGEST_TERM].partition(".")[::2]
        return (word[:_LONGEST_TERM],) if fraction.strip("0") else (word[:_LONGEST_TERM], whole)
    parts = _JOINER.split(word)
    stems = tuple(_stem(part[:_LONGEST_TERM]) for part in parts if part not in STOP_WORDS)
    found = (word[:_LONGEST_TERM], *stems) if len(parts) > 1 else stems
    if version := _VERSION.fullmatch(word):
        return (*found, *(term for term in _word_terms(version[1] or version[2]) if term not in found))
    return found


def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    # A stemmer keeps state between calls, so threads cannot share one.
    if not hasattr(_per_thread, "stemmer"):
        _per_thread.stemmer = Stemmer.Stemmer("english")
    return str(_per_thread.stemmer.stemWord(word))
