"""Take a model's inline reasoning out of its streamed reply."""

import re

_OPEN, _CLOSE = "<think>", "</think>"
_ANY_TAG = re.compile(f"{_OPEN}|{_CLOSE}")
_CLOSING_TAG = re.compile(_CLOSE)


class ThinkingFilter:
    """Gives the same text however the reply is cut into pieces."""

    def __init__(self, starts_thinking: bool = False) -> None:
        self.saw_lone_closing_tag = False
        self._thinking = starts_thinking
        self._answering = False
        self._held = ""

    def feed(self, piece: str) -> str:
        self._held += piece
        shown = ""
        while tag := (_CLOSING_TAG if self._thinking else _ANY_TAG).search(self._held):
            if not self._thinking:
                shown += self._show(self._held[: tag.start()])
                self.saw_lone_closing_tag |= tag[0] == _CLOSE
            self._thinking = tag[0] == _OPEN
            self._held = self._held[tag.start() if self._thinking else tag.end() :]
        if self._thinking:
            return shown
        start = self._held.rfind("<")
        may_become_tag = start >= 0 and any(whole.startswith(self._held[start:]) for whole in (_OPEN, _CLOSE))
        ready, self._held = (self._held[:start], self._held[start:]) if may_become_tag else (self._held, "")
        return shown + self._show(ready)

    def finish(self) -> str:
        """A reply that opens with reasoning and never ends it has no answer. Any other unclosed text is answer."""
        held, self._held = self._held, ""
        return "" if not self._answering and held.lstrip().startswith(_OPEN) else self._show(held)

    def _show(self, text: str) -> str:
        text = text if self._answering else text.lstrip()
        self._answering |= bool(text)
        return text
