"""The names in a text, found by rule: cited titles, codes, defined terms and proper names, in both languages.

The rules prefer a false name to a missed one. A false name links only the few chunks that share it, and a search
follows a link only as far as the question bears it out. Raise `terms.SEGMENTER` when a change here alters any result.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import PurePosixPath

from sparkx.core.text import HAN
from sparkx.knowledge.folding import UNSPACED, folded
from sparkx.knowledge.terms import STOP_WORDS

MOST_NAMES = 64
LONGEST_KEY = 160

_UNIT = re.compile(rf"[^\W\d_{HAN}{UNSPACED}]+|\d+|[{HAN}{UNSPACED}]")
_ACCENT = re.compile("[\u0300-\u036f]")
_SPACE_BY_HAN = re.compile(f"(?<=[{HAN}]) | (?=[{HAN}])")
_HAS_HAN = re.compile(f"[{HAN}]")

_CITED = re.compile(rf"《([^《》\n]{{2,60}})》|[“「\"] ?([A-Z{HAN}][^“”「」\"\n，。；]{{1,50}})[”」\"]")
_CODE = re.compile(
    r"(?<![A-Za-z0-9])[A-Z][A-Z/]*(?:[-_][A-Z]+)*(?:[-_]?\d|(?<=[A-Z/]{2}) \d{3})[A-Za-z0-9]*(?:[-_.][A-Z0-9]+)*"
    rf"|[{HAN}]{{0,2}}[〔\[【]\d{{4}}[〕\]】] ?\d+ ?号"
)
_CAPITALS = "".join(letter for letter in map(chr, range(0x1F00)) if letter.isupper())
_CAPITALISED = rf"(?:[{_CAPITALS}]\.|[{_CAPITALS}][^\W_{HAN}]*(?:-[^\W_{HAN}]+|['’](?!s\b)[^\W_{HAN}]+)*)"
_LINKING = r"(?: (?:of|the|for|and|&|de|del|da|di|du|la|le|van|von|der|al|bin))+ "
_PROPER = re.compile(rf"(?<![^\W{HAN}]){_CAPITALISED}(?:(?:{_LINKING}| ){_CAPITALISED})*")
_LINK = re.compile(_LINKING)
_SENTENCE_START = re.compile(r"(?:^|[.!?:|*•#>-]|\n)[\s\"“(]*$")
_OPENERS = (
    "after all also although any because before both during each however many most no not one other see since some "
    "such under until while mr mrs ms dr"
)
_DATES = (
    "january february march april may june july august september october november december "
    "monday tuesday wednesday thursday friday saturday sunday"
)
_NO_NAMES = STOP_WORDS | frozenset(_OPENERS.split() + _DATES.split())

_PROPER_TAGS = ("nr", "ns", "nt", "nz")
_KIND_OF_THING = re.compile(
    "(?:[部组处科室局厅]|中心|委员会|团队|公司|集团|银行|大学|学院|医院|系统|平台|网关|引擎|项目|计划|工程|办法|制度|规定|规范|条例)$"
)
_CHINESE_RUN = re.compile(f"[{HAN}]{{2,}}")

_DEFINED = re.compile(
    rf"(?:简称|下称|又称|统称)为?[：:]?[“「\"]?([{HAN}\w -]{{2,20}}?)[”」\"）)，。]"
    rf"|(?:^|[。；\n]|所称)的?[“「\"]?((?:(?!所称)\w){{2,16}}?)[”」\"]?[，,]?(?:是指|系指|指的是)"
    r"|\((?:the |hereinafter (?:referred to as )?(?:the )?)[\"“]([^\"”\n]{2,40})[\"”]\)"
    r"|[\"“]([^\"”\n]{2,40})[\"”] (?:means|shall mean|refers to)\b"
    r"|(?<=[a-z]) \(([A-Z]{3,8})\)"
)
_OWN_CODE = re.compile(
    rf"(?:编号|文号|(?i:\b(?:document|policy|doc\.?) (?:no|number|id|code)\.?))[\s:：|*]*({_CODE.pattern})"
)
_OPENING_SUBJECT = re.compile(rf"({_PROPER.pattern}) ?(?:\(|(?:is|was|are|were) (?:an?|the)\b)")
_QUALIFIER = re.compile(
    r"\s*[(（][^()（）]*[)）]|^\d{1,3}[-_.、 ]+|[-_ ]+(?:v\d[\d.]*|final|draft|copy)$"
    r"|[-_ ]*(?:\d{4}年?|最终|修订|试行)版$",
    re.IGNORECASE,
)
# A short line of its own, or a heading that runs into its paragraph.
_TITLE_LINE = re.compile(rf"([^\n|]{{2,100}})(?<![。；;:：])\n|({_PROPER.pattern}(?: \([^()]{{1,40}}\))?)[.:] ")
_HEAD = 400


def key_of(text: str) -> str:
    """Folded words and Chinese characters with spaces between. Two spellings of a name have one key."""
    plain = folded(text)
    if not plain.isascii():
        plain = _ACCENT.sub("", unicodedata.normalize("NFD", plain))
    return " ".join(_UNIT.findall(plain)).removeprefix("the ")


def shown(key: str) -> str:
    """For a person, where the name's own spelling is not at hand."""
    return _SPACE_BY_HAN.sub("", key.title())


def anchors_in(key: str) -> set[str]:
    """Each pair of neighbours. A text can hold a name only if it has that name's anchor."""
    return set(map(" ".join, pairwise(key.split())))


def anchor_of(key: str) -> str:
    """Its middle pair, as titles tend to begin and end alike. Empty for one word, which is found only as a name."""
    units = key.split()
    middle = (len(units) - 1) // 2
    return " ".join(units[middle : middle + 2]) if len(units) > 1 else ""


def mentioned(text: str) -> dict[str, str]:
    """By key, as first written. The surest kinds come first."""
    cited = (found[1] or found[2] for found in _CITED.finditer(text))
    written = [*cited, *_CODE.findall(text), *_defined(text), *_proper(text)]
    return _keyed([*written, *_chinese(text)] if _HAS_HAN.search(text) else written)


def defined(text: str) -> dict[str, str]:
    """The terms that this text gives a meaning to."""
    return _keyed(list(_defined(text)))


def headed(heading: str) -> dict[str, str]:
    """What a section is about, where its heading is a name and nothing more, as in a staff directory."""
    key = key_of(_QUALIFIER.sub("", heading))
    return {key: found[key]} if key in (found := mentioned(heading)) else {}


def titles(file_name: str, title: str, opening: str) -> dict[str, str]:
    """What others may call a document. Many files are named by an id, so its opening lines count too.

    `file_name` is empty where it is only an id, and `title` may start with its stem.
    """
    stem = PurePosixPath(file_name).stem
    given = [stem, title.removeprefix(f"{stem} ") if stem else title]
    opening = opening[:_HEAD].strip()
    codes = [*_CODE.findall(stem), *_OWN_CODE.findall(opening)]
    if given[1] in ("", stem) and (line := _TITLE_LINE.match(opening)):
        given.append(line[1] or line[2])
        opening = opening[line.end() :]
    shorter = [_QUALIFIER.sub("", each) for each in given]
    inside = [found[1] for each in given for found in _CITED.finditer(each) if found[1]]
    uncoded = [_CODE.sub("", each, count=1) for each in shorter if codes and _CODE.match(each)]
    subject = _OPENING_SUBJECT.match(opening.lstrip())
    return _keyed([*given, *shorter, *inside, *codes, *uncoded, *([subject[1]] if subject else [])])


def _keyed(written: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for name in dict.fromkeys(written):
        key = key_of(name)
        if 2 < len(key) <= LONGEST_KEY and key not in _NO_NAMES and not key.replace(" ", "").isdecimal():
            names.setdefault(key, name.strip())
    return dict(islice(names.items(), MOST_NAMES))


def _defined(text: str) -> Iterator[str]:
    return (found[found.lastindex or 0] for found in _DEFINED.finditer(text))


def _proper(text: str) -> Iterator[str]:
    """A run of capitalised words, and its parts: "Bank of Kenya and Uganda" may be one name or three."""
    for found in _PROPER.finditer(text):
        first, _, rest = found[0].partition(" ")
        if first.lower() in _NO_NAMES:
            name = rest
        elif rest or first.isupper() or not _SENTENCE_START.search(text, max(0, found.start() - 4), found.start()):
            name = found[0]
        else:
            continue
        yield name
        if len(parts := _LINK.split(name)) > 1:
            yield from name.split(" and ")
            yield from parts


def _chinese(text: str) -> Iterator[str]:
    """The tagger splits names that it does not know, so neighbours are joined, and several readings are given."""
    import rjieba

    for run in _CHINESE_RUN.findall(folded(text)):
        words, name = rjieba.tag(run), ""
        for place, (word, tag) in enumerate(words):
            if tag.startswith(_PROPER_TAGS):
                name += word
                yield from (word, name)
            else:
                if name and len(name + word) == 3 and _may_be_in_a_name(word, tag):
                    yield name + word
                name = ""
            if _KIND_OF_THING.search(word):
                for before, its_tag in reversed(words[max(0, place - 2) : place]):
                    if not _may_be_in_a_name(before, its_tag):
                        break
                    yield (word := before + word)


def _may_be_in_a_name(word: str, tag: str) -> bool:
    return word not in STOP_WORDS and not tag.startswith(("p", "c", "u", "r", "d", "m", "q", "f")) and tag != "v"
