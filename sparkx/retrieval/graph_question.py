"""What a question asks of the graph, read by rule in both languages. Everything here is pure."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sparkx.core.text import HAN, storable
from sparkx.graph import types as entity_types
from sparkx.knowledge.names import LONGEST_KEY, key_of
from sparkx.knowledge.terms import STOP_WORDS, terms

_MOST_UNITS = 120
# In Chinese characters, each of which has a space beside it in a key. Official titles are that long.
_LONGEST_NAME = LONGEST_KEY // 2
_MOST_NAMES = 4
_HAN = re.compile(f"[{HAN}]")

# The types to try, in order, for the words of one that the graph does not have.
_WIDER = {"team": ("organization",), "system": ("product",), "product": ("system",)}
# In "公司有哪些系统" it means "here".
_OURSELVES = ("公 司", "company")


def _phrases(english: str, chinese: str) -> re.Pattern[str]:
    """For a key, which has a space between any two Chinese characters. The longest phrase is tried first."""
    keys = sorted([*english.split(", "), *map(key_of, chinese.split())], key=len, reverse=True)
    return re.compile(rf"(?<!\S)(?:{'|'.join(keys)})(?!\S)")


_LIST = _phrases(
    "list, every, all, each, how many, enumerate, who are",
    "哪些 哪几个 哪几位 列出 列举 列一下 所有 全部 多少个 多少 几个 几位 有谁 都是谁 清单 名单 列表",
)
_ONE = _phrases("which, what, who, whom", "哪个 哪一个 哪位 哪项 哪份 哪家 什么 谁")
_WHO = _phrases("who, whom", "谁")
_RELATION = _phrases(
    "related, relate, relates, relation, relations, relationship, connected, connection, connects, linked, link,"
    " between, to do with",
    "关系 联系 关联 有关 相关 之间 交集",
)
_INDIRECT = _phrases("indirect, indirectly, affect, affects, affected, impacted", "间接 影响 波及 牵连")
_BROAD = _phrases(
    "themes, topics, overall, overview, big picture, main areas, as a whole, landscape",
    "主题 话题 整体 总体 全局 概况 概览 全貌 哪些方面 哪些领域 板块",
)
_FILLER = _phrases(
    "please, tell, show, give, name, us, exist, know, known, mentioned, here, currently, now, total, company, main,"
    " major, key, documents, knowledge base, cover, covered, other, s, any, directly",
    "请问 请 告诉我 帮我 一下 我们 咱们 公司 目前 现在 当前 一共 总共 分别 主要 这些 文档 资料 知识库 提到 涉及"
    " 涵盖 情况 介绍 怎么样 怎样 怎么 如何 直接 存在 哪 里 中 由 跟 会 到 个 所 共 下 啥 名",
)


@dataclass(frozen=True, slots=True)
class Asked:
    """`wanted` are the types of its answer, and `passing` any others that it names. `words` is what else it says."""

    names: Sequence[str] = ()
    wanted: frozenset[str] = frozenset()
    passing: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    is_list: bool = False
    is_relation: bool = False
    is_indirect: bool = False


def opening(question: str) -> str:
    return storable(question[: 10 * _MOST_UNITS])


def opening_key(question: str) -> str:
    return " ".join(key_of(opening(question)).split()[:_MOST_UNITS])


def possible_names(key: str) -> set[str]:
    """Every run of its words and characters. One Chinese character alone is too often part of another word."""
    units = key.split()
    runs = {" ".join(units[start : start + 1 + more]) for start in range(len(units)) for more in range(_LONGEST_NAME)}
    return {run for run in runs if 1 < len(run) <= LONGEST_KEY and run not in STOP_WORDS}


@lru_cache(64)
def type_words(present: frozenset[str]) -> Mapping[str, frozenset[str]]:
    """The types that each word stands for, by its key."""
    found: dict[str, set[str]] = {}
    for kind in present:
        for word in entity_types.words_for(kind):
            found.setdefault(word, set()).add(kind)
    for kind in _WIDER.keys() - present:
        found = {word: set(present) & set(_WIDER[kind]) for word in entity_types.words_for(kind)} | found
    return {word: frozenset(kinds) for word, kinds in found.items() if word and kinds}


def read(key: str, known: Collection[str], types: Mapping[str, frozenset[str]]) -> Asked:
    """`known` are the entities' keys that it holds, and `types` comes from `type_words`."""
    names, rest = _taken(key, [each for each in known if each not in types])
    kinds, rest = _taken(rest, types)
    listing = _LIST.search(rest)
    cue = listing or _ONE.search(rest)
    word = None
    if cue and (who := _WHO.search(rest)) and (cue is not listing or cue.start() <= who.start() < cue.end()):
        word = "person"
    elif cue and kinds:
        # "哪些系统…" and "which systems…" name the type after the cue, and "…的系统有哪些" before it.
        word = next((each for place, each in kinds if place > cue.start()), kinds[-1][1])
    is_plural = bool(word) and str(word).endswith(("s", "people", "staff"))
    return Asked(
        [name for _, name in names][:_MOST_NAMES],
        types.get(word or "", frozenset()),
        frozenset(kind for _, each in kinds if each not in (word, *_OURSELVES) for kind in types[each]),
        words_of(_without_cues(rest)),
        bool(listing) or is_plural,
        bool(_RELATION.search(rest)),
        bool(_INDIRECT.search(rest)),
    )


def is_broad(key: str) -> bool:
    return bool(_BROAD.search(key))


def has_subject(key: str) -> bool:
    """As "an overview of payments" has, and "what are the main themes?" has not."""
    return bool(words_of(_without_cues(_BROAD.sub("", key))))


def words_of(text: str) -> frozenset[str]:
    """English stems and Chinese characters, so that 负责人 meets 负责 however either is segmented."""
    units = [unit for unit in key_of(text).split() if unit not in STOP_WORDS]
    return frozenset(word for unit in units for word in ([unit] if _HAN.match(unit) else terms(unit)))


def weight_of(words: Collection[str]) -> float:
    """In words, most of which have two characters in Chinese."""
    return sum(0.5 if _HAN.match(word) else 1.0 for word in words)


def _without_cues(key: str) -> str:
    for pattern in (_LIST, _ONE, _RELATION, _INDIRECT, _FILLER):
        key = pattern.sub("", key)
    return key


def _taken(key: str, phrases: Collection[str]) -> tuple[list[tuple[int, str]], str]:
    """The phrases with their places, the longer winning an overlap, and the key with blanks where they were."""
    found, rest = [], f" {key} "
    for phrase in sorted(sorted(phrases), key=len, reverse=True):
        if (place := rest.find(f" {phrase} ")) >= 0:
            found.append((place, phrase))
            rest = rest.replace(f" {phrase} ", " " * (len(phrase) + 2))
    return sorted(found), rest[1:-1]
