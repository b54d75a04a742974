"""Citation markers in a model's reply. The prompt and the display share one numbering, from 1."""

import re

_NUMBER = r"(?:(?:source|来源|资料)\s*)?\^?\d{1,3}"
_MARKER = rf"[\[【［]\s*(?P<numbers>{_NUMBER}(?:\s*[-–~,，、;]\s*{_NUMBER})*)\s*[\]】］](?!\(https?:)"
_TICKS_OR_MARKER = re.compile(rf"(?P<ticks>`+)|(?P<blank>\n\n)|(?P<space>[ \t]*)(?<!\\){_MARKER}", re.IGNORECASE)
# An ending that the next piece may turn into a marker, a link, a longer run of backticks or a blank line.
_UNDECIDED = re.compile(r"(?:[ \t]*(?:[\[【［][^\[\]【】［］\n]{0,40}(?:[\]】］](?:\(\w{0,5})?)?)?|`+|\\|\n+)\Z")
_RANGE = re.compile(r"(\d+)(?:\s*[-–~]\D*(\d+))?")
_LONGEST_UNDECIDED = 64
_FENCE = 3

WRITTEN_MARKER = re.compile(r"[ \t]*(?<!\\)\[(\d{1,3})\]")
"""A marker as `MarkerFilter` writes it."""


class MarkerFilter:
    """Rewrites markers as `[1][2]` and drops those with no source, however the stream is cut. Code is left alone."""

    def __init__(self, source_count: int) -> None:
        self.cited: list[int] = []
        self._source_count = source_count
        self._held = ""
        self._open_ticks = 0

    def feed(self, piece: str) -> str:
        text = self._held + piece
        undecided = _UNDECIDED.search(text, max(0, len(text) - _LONGEST_UNDECIDED))
        cut = undecided.start() if undecided else len(text)
        cut -= text[:cut].endswith("\\")
        self._held = text[cut:]
        return _TICKS_OR_MARKER.sub(self._rewrite, text[:cut])

    def flush(self) -> str:
        held, self._held = self._held, ""
        return _TICKS_OR_MARKER.sub(self._rewrite, held)

    def _rewrite(self, match: re.Match[str]) -> str:
        if ticks := len(match["ticks"] or ""):
            self._open_ticks = 0 if ticks == self._open_ticks else self._open_ticks or ticks
        elif match["blank"] and self._open_ticks < _FENCE:
            self._open_ticks = 0
        if not match["numbers"] or self._open_ticks:
            return match[0]
        named = (
            n for first, last in _RANGE.findall(match["numbers"]) for n in range(int(first), int(last or first) + 1)
        )
        known = list(dict.fromkeys(n for n in named if 1 <= n <= self._source_count))
        self.cited += [n for n in known if n not in self.cited]
        return match["space"] + "".join(f"[{n}]" for n in known) if known else ""
