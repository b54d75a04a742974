"""Sentence boundaries in Chinese and English."""

import re

from sparkx.core.text import HAN

_LINE = re.compile(r"[^\n\r\v\f\x85\u2028\u2029]+")
_STOP = re.compile(r"(?P<marks>[。！？｡!?.…]+)(?P<closers>[”’」』）》】)\]\"']*)")
_NEXT_CHARACTER = re.compile(r"\s*(\S)")
_LAST_WORD = re.compile(r"[A-Za-z0-9.]*$")
_INITIALS = re.compile(r"(?:[A-Za-z]{1,2}\.)+[A-Za-z]|[A-Z]")
_LIST_NUMBER = re.compile(r"\s*(?:\d{1,3}(?:\.\d{1,3})*|[A-Za-z]|[ivxIVX]{2,4})")
_HAN = re.compile(f"[{HAN}]")
_LONGEST_WORD = 16

_NEVER_LAST = re.compile(r"mrs?|ms|dr|prof|st|mt|gen|sen|rev|hon|capt|lt|col|sgt|gov|messrs|vs?|cf|viz", re.I)
_BEFORE_A_NUMBER = re.compile(
    r"nos?|figs?|eqs?|vol|pp?|ch|sec|art|para|ref|approx|max|min|avg|ca?|tel|ext|al|inc|ltd|co|corp|etc|dept|jr|sr"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec",
    re.I,
)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence. Only white space lies between them, and a line break always ends one."""
    spans = []
    for line in _LINE.finditer(text):
        start = line.start()
        for end in (*(line.start() + end for end in _sentence_ends(line[0])), line.end()):
            sentence = text[start:end]
            if sentence.strip():
                spans.append((end - len(sentence.lstrip()), start + len(sentence.rstrip())))
            start = end
    return spans


def _sentence_ends(line: str) -> list[int]:
    ends = [0]
    straight_quotes = counted_to = 0
    for stop in _STOP.finditer(line):
        following = _NEXT_CHARACTER.match(line, stop.end())
        if not following or not _is_end(stop, following[1], ends[-1]):
            continue
        end = stop.end()
        straight_quotes += line.count('"', counted_to, end)
        counted_to = end
        # A straight quote after the stop may open the next sentence.
        opens_next = line[end - 1] == '"' and straight_quotes % 2 and not line[end].isspace()
        ends.append(end - 1 if opens_next else end)
    return ends[1:]


def _is_end(stop: re.Match[str], following: str, sentence_start: int) -> bool:
    line, marks = stop.string, stop["marks"]
    if following in "，、；,;" or (stop["closers"].endswith("》") and "。" not in marks):
        return False
    if any(mark in marks for mark in "。！？｡"):
        return True
    between_han = bool(_HAN.match(following) and _HAN.match(line[max(stop.start() - 1, 0)]))
    if not line[stop.end()].isspace():
        return between_han and (marks == "." or marks[-1] in "!?")
    if following.islower():
        return False
    if marks != "." or stop["closers"]:
        return True
    if _LIST_NUMBER.fullmatch(line, sentence_start, stop.start()):
        return False
    word = _LAST_WORD.findall(line[max(stop.start() - _LONGEST_WORD, 0) : stop.start()])[0]
    if _NEVER_LAST.fullmatch(word) or _INITIALS.fullmatch(word):
        return False
    return not (_BEFORE_A_NUMBER.fullmatch(word) and (following.isdigit() or following in "(["))
