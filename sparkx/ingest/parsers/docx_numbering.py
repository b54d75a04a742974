"""The numbers that Word shows before list items and headings. The file holds only the rules to count them by."""

import re
from collections import defaultdict

from sparkx.ingest.parsers.packages import Element

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"

_DIGITS = "零一二三四五六七八九"
_ROMAN = (("C", 100), ("XC", 90), ("L", 50), ("XL", 40), ("X", 10), ("IX", 9), ("V", 5), ("IV", 4), ("I", 1))


def value(element: Element | None, path: str, default: str = "") -> str:
    """The `val` of a descendant, such as "pPr/pStyle"."""
    found = None if element is None else element.find("/".join(W + step for step in path.split("/")))
    return default if found is None else str(found.get(W + "val", "true"))


def number(element: Element | None, path: str, default: int) -> int:
    found = value(element, path)
    return int(found) if found.isdecimal() else default


class Numbering:
    """Give it each numbered paragraph in reading order."""

    def __init__(self, root: Element | None) -> None:
        definitions = [] if root is None else list(root)
        self._schemes = {e.get(W + "abstractNumId"): e for e in definitions if e.tag == W + "abstractNum"}
        self._lists = {e.get(W + "numId"): e for e in definitions if e.tag == W + "num"}
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._started: set[tuple[str, int]] = set()

    def next_label(self, list_id: str, depth: int) -> str:
        rule = self._rule(list_id, depth)
        if rule is None:
            return ""
        if value(rule, "numFmt") == "bullet":
            return "-"
        # Lists of one scheme go on counting together, unless one asks for a restart.
        counts = self._counts[value(self._lists[list_id], "abstractNumId")]
        counts[depth] = counts[depth] + 1 if depth in counts else number(rule, "start", 1)
        if (list_id, depth) not in self._started:
            counts[depth] = number(self._override(list_id, depth), "startOverride", counts[depth])
            self._started.add((list_id, depth))
        for deeper in [level for level in counts if level > depth]:
            del counts[deeper]

        def shown(placeholder: re.Match[str]) -> str:
            level = int(placeholder[1]) - 1
            own = self._rule(list_id, level)
            style = "decimal" if value(rule, "isLgl") else value(own, "numFmt")
            return _written(counts.get(level, number(own, "start", 1)), style)

        return re.sub(r"%(\d)", shown, value(rule, "lvlText"))

    def _override(self, list_id: str, depth: int) -> Element | None:
        return self._lists[list_id].find(f"{W}lvlOverride[@{W}ilvl='{depth}']")

    def _rule(self, list_id: str, depth: int) -> Element | None:
        if list_id not in self._lists:
            return None
        for holder in (self._override(list_id, depth), self._schemes.get(value(self._lists[list_id], "abstractNumId"))):
            if holder is not None and (rule := holder.find(f"{W}lvl[@{W}ilvl='{depth}']")) is not None:
                return rule
        return None


def _written(count: int, style: str) -> str:
    if style == "none":
        return ""
    if not 0 < count < 1000:
        return str(count)
    if style.startswith(("chinese", "taiwanese", "japaneseCounting", "ideographDigital")):
        return _chinese(count)
    if style.endswith(("Letter", "Roman")):
        letters = _roman(count) if style.endswith("Roman") else chr(65 + (count - 1) % 26) * ((count + 25) // 26)
        return letters.lower() if style.startswith("lower") else letters
    if style.startswith("decimalEnclosedCircle") and count <= 20:
        return chr(ord("①") + count - 1)
    if style == "ideographTraditional" and count <= 10:
        return "甲乙丙丁戊己庚辛壬癸"[count - 1]
    return f"{count:02}" if style == "decimalZero" else str(count)


def _chinese(count: int) -> str:
    digits = zip(map(int, f"{count:03}"), ("百", "十", ""), strict=True)
    written = "".join(_DIGITS[digit] + unit if digit else "零" for digit, unit in digits).strip("零")
    return written[1:] if written.startswith("一十") else written


def _roman(count: int) -> str:
    letters = ""
    for symbol, worth in _ROMAN:
        times, count = divmod(count, worth)
        letters += symbol * times
    return letters
