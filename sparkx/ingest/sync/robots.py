"""robots.txt as RFC 9309 defines it. The standard library's reader knows neither wildcards nor the longest match."""

import fnmatch
import re
from collections import defaultdict
from contextlib import suppress
from urllib.parse import unquote

_LONGEST_DELAY = 10.0


class Robots:
    def __init__(self, text: str, agent: str) -> None:
        groups = _groups(text)
        self.delay = 0.0
        rules = []
        for field, value in groups.get(agent.lower(), groups["*"]):
            if field == "crawl-delay":
                with suppress(ValueError):
                    self.delay = min(_LONGEST_DELAY, max(0.0, float(value)))
            elif value:
                rules.append((len(value), field == "allow", _pattern(value)))
        self._rules = sorted(rules, key=lambda rule: rule[:2], reverse=True)

    def allows(self, path_and_query: str) -> bool:
        path = unquote(path_and_query)
        return next((is_allowed for _, is_allowed, pattern in self._rules if pattern.match(path)), True)


def _groups(text: str) -> dict[str, list[tuple[str, str]]]:
    groups: dict[str, list[tuple[str, str]]] = defaultdict(list)
    agents: set[str] = set()
    has_rules = False
    for line in text.splitlines():
        field, _, value = (part.strip() for part in line.partition("#")[0].partition(":"))
        field = field.lower()
        if field == "user-agent":
            if has_rules:
                agents, has_rules = set(), False
            agents.add(value.lower().partition("/")[0])
        elif field in ("allow", "disallow", "crawl-delay"):
            has_rules = True
            for agent in agents:
                groups[agent].append((field, value))
    return groups


def _pattern(rule: str) -> re.Pattern[str]:
    """fnmatch's translation does not backtrack without end on many stars."""
    glob = re.sub(r"[\[?]", r"[\g<0>]", unquote(rule))
    return re.compile(fnmatch.translate(glob.removesuffix("$") if rule.endswith("$") else f"{glob}*"))
