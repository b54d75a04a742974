"""The parts of a page that belong to its site. A part goes only on evidence, since lost text is worse than a menu."""

import re
from collections import Counter

from sparkx.ingest.parsers.html_blocks import UNSHOWN
from sparkx.ingest.parsers.packages import Element

_NAVIGATION_ROLES = ("navigation", "menu", "menubar", "search", "toolbar")
_EDGES = ("header", "footer", "aside", "banner", "contentinfo", "complementary")
_NAMES = re.compile(
    r"(?<![a-z])(?:nav(?:bar|box|igation)?|menu|sidebar|breadcrumbs?|footer|header|topbar|toolbar|toc|share|social"
    r"|pagination|pager|related|editsection|catlinks|dropdown|skip|jump|headerlink)(?![a-z])"
)
_CONSENT = re.compile(r"cookie[-_]?(?:banner|consent|notice|bar)|consent[-_]?banner")
_CONTAINERS = ("div", "ul", "section", "table")
_SHORT_NOTICE = 200


def furniture_of(root: Element) -> set[Element]:
    elements = list(root.iter())
    text: Counter[Element] = Counter()
    linked: Counter[Element] = Counter()
    holds_content: set[Element] = set()
    for element in reversed(elements):
        if element.tag in UNSHOWN:
            continue
        text[element] += sum(len((part or "").strip()) for part in (element.text, *(child.tail for child in element)))
        if (element.tag == "a" and element.get("href") is not None) or element.tag in ("button", "label"):
            linked[element] = text[element]
        if _is_main(element) or (element.tag in ("h1", "pre") and not linked[element]):
            holds_content.add(element)
        if (parent := element.getparent()) is not None:
            text[parent] += text[element]
            linked[parent] += linked[element]
            if element in holds_content:
                holds_content.add(parent)
    inside = {part for main in filter(_is_main, elements) for part in main.iter()}
    return {
        element
        for element in elements
        if text[element]
        and element not in holds_content
        and _is_furniture(element, text[element], linked[element], bool(inside) and element not in inside)
    }


def _is_main(element: Element) -> bool:
    return bool(element.tag in ("main", "article") or element.get("role") == "main")


def _is_furniture(element: Element, text: int, linked: int, outside_main: bool) -> bool:
    if element.tag in ("html", "body"):
        return False
    names = f"{element.get('class', '')} {element.get('id', '')}".lower()
    mostly_links = linked * 2 > text
    if element.tag == "nav" or element.get("role") in _NAVIGATION_ROLES or _CONSENT.search(names):
        return mostly_links or text - linked < _SHORT_NOTICE * 2
    if element.tag in _EDGES or element.get("role") in _EDGES or _NAMES.search(names):
        return mostly_links
    return outside_main and element.tag in _CONTAINERS and mostly_links and text - linked < _SHORT_NOTICE
