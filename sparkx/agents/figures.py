"""The numbers and dates in a text, read alike however they are written: ten, 10 and 十, or 1.2 million and 120万."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from sparkx.agents import numerals
from sparkx.agents.numerals import SCALES

_MONTH = "calendar month"
_PERCENT = "percent"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# What a unit measures, and its size in the smallest unit of that kind.
_UNITS = {
    r"%|per ?cent\b|percentage points?\b|个?百分点": (_PERCENT, 1),
    r"seconds?\b|秒": ("time", 1),
    r"min(?:ute)?s?\b|分钟": ("time", 60),
    r"hours?\b|个?小时": ("time", 3600),
    r"(?:working |business |calendar )?days?\b|天|个?工作日": ("time", 86_400),
    r"weeks?\b|周(?![年岁])|个?星期": ("time", 604_800),
    r"months?\b|个月": ("months", 1),
    r"years?\b|年(?![级代])": ("months", 12),
    r"decades?\b": ("months", 120),
    r"km\b|kilomet(?:er|re)s?\b|公里|千米": ("length", 1000),
    r"met(?:er|re)s?\b|米": ("length", 1),
    r"kg\b|kilograms?\b|公斤|千克": ("mass", 1000),
    r"grams?\b|克": ("mass", 1),
}
_UNIT = re.compile(rf"[ -]?[多余]?(?:{'|'.join(f'({pattern})' for pattern in _UNITS)})", re.I | re.A)
_SCALE = (
    r"(?:\ ?[多余]?(?:[十百千]?[万亿萬億]+|千(?![米克瓦卡])|百(?!分))"
    r"|[ -]?(?:hundred|thousand|[mb]illion|trillion|bn)\b)"
)
_FIGURE = re.compile(
    rf"""
    (?<![\d.])(?P<iso>[12]\d{{3}}(?P<by>[-/.])(?:0?[1-9]|1[0-2])(?P=by)[0-3]?\d | [12]\d{{3}}[-/]0[1-9])(?!\d)
    | (?<![\d.])(?P<slashed>[0-3]?\d[-/.][0-3]?\d[-/.][12]\d{{3}})(?!\d)
    | (?P<clock>[0-2]?\d:[0-5]\d)(?![\d:])
    | (?P<century>\d\d|[一二]?十[一二三四五六七八九]?)\ ?世纪\ ?(?P<decade>\d0|[一二三四五六七八九]?十)\ ?年代
    | (?P<month>\b(?-i:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?
        |Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b)
    | (?P<percent>百分之)?(?:
        (?P<mixed>(?:\d+[万亿])+\d+[万千])
        | (?P<digits>\d{{1,3}}(?:,\d{{3}})+(?!\d)(?:\.\d+)? | \d{{1,30}}(?:\.\d{{1,30}})?)(?P<scale>{_SCALE}*)
        | (?P<chinese>{numerals.CHINESE})
        | (?P<english>{numerals.ENGLISH})
    )
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_SCALE_WORD = re.compile("|".join(SCALES), re.I)
_RANGE_END = re.compile(rf"\s?(?:[-–—~至到]|to|and|or)\s?\$?[\d.,]+(?P<scale>{_SCALE}+)", re.I | re.A)
_SHORT_SCALE = re.compile(r"[kKmMB]\b", re.A)
_YEAR_BEFORE = re.compile(r"([12]\d)\d\d ?[-–—/~至] ?$")
_HEDGE_BEFORE = re.compile(
    r"(?:about|around|roughly|approx\S*|nearly|almost|over|under|than|some|close to|[~约近逾]|超过?|大概|不到)\W{0,3}$",
    re.I,
)
_HEDGE_AFTER = re.compile(r"[多余]|\w{0,2}(?:左右|上下)")
_HOUR_AFTER = re.compile(r" ?(?:[ap]\.?m\b|o'clock|[点时])", re.I | re.A)
_COUNTED = re.compile("[个名位人次种项条件份张本座家所台辆岁元倍届层级章节页日号月点场部枚支首集季期世类度只艘站套笔]")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) not in "，"}
_LARGEST_ROUNDING, _LARGEST_HEDGED_ROUNDING = Decimal("0.05"), Decimal("0.15")


@dataclass(frozen=True, slots=True)
class Figure:
    """`values` are its readings, the plainest first. `step` is how far it may have been rounded, or 0.

    A loose one may be no number at all ("one of", 十分): it can support a claim, but needs no support itself.
    """

    start: int
    end: int
    values: tuple[Decimal, ...]
    kind: str = ""
    unit_size: int = 1
    step: Decimal = Decimal(0)
    is_hedged: bool = False
    is_loose: bool = False

    @property
    def is_date(self) -> bool:
        return self.kind == _MONTH or (not self.kind and _is_year(self.values[0]))

    def is_given_by(self, other: "Figure") -> bool:
        if self.kind != other.kind and (_MONTH in (self.kind, other.kind) or (self.kind and other.kind)):
            return False
        size, other_size = (self.unit_size, other.unit_size) if self.kind == other.kind else (1, 1)
        return any(self._rounds(mine, theirs * other_size / size) for mine in self.values for theirs in other.values)

    def is_like(self, other: "Figure") -> bool:
        """Whether one could stand in the other's place."""
        return self.kind == other.kind and _is_year(self.values[0]) == _is_year(other.values[0])

    def _rounds(self, mine: Decimal, exact: Decimal) -> bool:
        gap = abs(mine - exact)
        if self.is_hedged and gap < self.step:
            return gap <= exact * _LARGEST_HEDGED_ROUNDING
        return gap <= min(self.step / 2, exact * _LARGEST_ROUNDING)


def figures_in(text: str) -> list[Figure]:
    # Character for character, so that positions hold. A full-width comma parts clauses, not thousands.
    plain = text.translate(_FULL_WIDTH)
    return [figure for match in _FIGURE.finditer(plain) for figure in _read(match)]


def figures_in_row(row: str, header: str, caption: str = "") -> list[Figure]:
    """A cell is also read in the unit that its column, its row's label or the table's caption names."""
    cells, titles = row.split("|"), header.split("|")
    found = figures_in(header)
    for column, cell in enumerate(cells):
        title = titles[column] if column < len(titles) else ""
        label = unicodedata.normalize("NFKC", f"{title} {''.join(cells[:2])}")
        scale = numerals.scale_named(label) or numerals.scale_named(caption) or 1
        for figure in figures_in(cell):
            found.append(replace(figure, values=(*figure.values, figure.values[0] * scale)))
            if re.search(r"month|月份", title, re.I):
                found.append(replace(figure, kind=_MONTH))
    return found


def _read(match: re.Match[str]) -> Iterator[Figure]:
    def figure(*values: int, kind: str = "", is_loose: bool = False) -> Figure:
        return Figure(*match.span(), tuple(map(Decimal, values)), kind, is_loose=is_loose)

    parts = [int(part) for part in re.findall("[0-9]+", match[0])]
    if match["iso"]:
        yield from (figure(part, kind=_MONTH if place == 1 else "") for place, part in enumerate(parts))
    elif match["slashed"]:
        # Day and month come in either order.
        yield from (figure(*parts[:2], kind=_MONTH), figure(*parts[:2]), figure(parts[2]))
    elif match["clock"]:
        yield from (figure(parts[0], (parts[0] + 12) % 24), figure(parts[1], is_loose=not parts[1]))
    elif match["century"]:
        century, decade = (int(numerals.chinese(match[name]) or 0) for name in ("century", "decade"))
        yield from (figure((century - 1) * 100 + decade, decade), figure(century, is_loose=True))
    elif match["month"]:
        may_be_a_word = match[0] == "May" and not match.start() and not re.match(r"May \d", match.string)
        yield figure(_MONTHS.index(match[0][:3].lower()) + 1, kind=_MONTH, is_loose=may_be_a_word)
    elif match["digits"]:
        yield _with_unit(_in_digits(match), match)
    else:
        yield from (_with_unit(each, match) for each in _in_words(match))


def _in_digits(match: re.Match[str]) -> Figure:
    text, number = match.string, Decimal(match["digits"].replace(",", ""))
    scale = _scale_of(match["scale"])
    values = [number * scale]
    if scale == 1 and (end := _RANGE_END.match(text, match.end())):
        values.append(number * _scale_of(end["scale"]))
    elif scale == 1 and (short := _SHORT_SCALE.match(text, match.end())):
        values.append(number * {"k": 10**3, "m": 10**6, "b": 10**9}[short[0].lower()])
    if len(match[0]) == 2 and (year := _YEAR_BEFORE.search(text, max(0, match.start() - 7), match.start())):
        values.append(int(year[1]) * 100 + number)
    return Figure(*match.span(), tuple(values), step=Decimal(10) ** int(number.as_tuple().exponent) * scale)


def _in_words(match: re.Match[str]) -> Iterator[Figure]:
    if match["english"]:
        for value in numerals.english(match["english"]):
            is_loose = value <= 1 or numerals.is_idiom(match["english"])
            yield Figure(*match.span(), (value,), is_loose=is_loose)
        return
    written = match["chinese"] or match["mixed"]
    is_counting = match["percent"] or _COUNTED.match(match.string, match.end()) or len(written) > 2
    for value in numerals.chinese_readings(written):
        is_loose = (value <= 1 and not match["percent"]) or not (is_counting or value > 10)
        yield Figure(*match.span(), (value,), is_loose=is_loose or numerals.is_idiom(written))


def _with_unit(figure: Figure, match: re.Match[str]) -> Figure:
    text, value = match.string, figure.values[0]
    following = text[match.end() : match.end() + 3].lstrip()
    if match["percent"]:
        figure = replace(figure, kind=_PERCENT)
    elif (unit := _UNIT.match(text, match.end())) and unit.lastindex:
        kind, size = list(_UNITS.values())[unit.lastindex - 1]
        is_ordinal = text[max(0, match.start() - 1)] == "第" or numerals.is_idiom(match[0])
        figure = replace(figure, kind=kind, unit_size=size, is_loose=figure.is_loose and (is_ordinal or value <= 1))
    elif following.startswith("月") and 1 <= value <= 12:
        return replace(figure, kind=_MONTH, step=Decimal(0), is_loose=False)
    elif following.startswith(("成", "折")) and not following.startswith(("成员", "成为", "成立")) and value < 10:
        return replace(figure, values=(value * 10, 100 - value * 10, value))
    elif _HOUR_AFTER.match(text, match.end()) and value <= 24:
        return replace(figure, values=(value, (value + 12) % 24))
    if _is_year(value) and match[0].isalnum():
        return replace(figure, kind="", unit_size=1, step=Decimal(0))
    before = text[max(0, match.start() - 20) : match.start()]
    if _HEDGE_BEFORE.search(before) or _HEDGE_AFTER.match(text, match.end()) or re.search("[多余]", match[0]):
        return replace(figure, is_hedged=True, step=Decimal(10) ** int(value.normalize().as_tuple().exponent))
    return figure


def _scale_of(words: str) -> int:
    scale = 1
    for word in _SCALE_WORD.findall(words):
        scale *= SCALES[word.lower()]
    return scale


def _is_year(value: Decimal) -> bool:
    return 1000 < value <= 2100 and value == int(value)
