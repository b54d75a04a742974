"""Separate a model's inline reasoning from its streamed reply."""

import re

_OPEN, _CLOSE = "<think>", "</think>"
_ANY_TAG = re.compile(f"{_OPEN}|{_CLOSE}")
_CLOSING_TAG = re.compile(_CLOSE)
# After one of these, a closing tag is being talked about.
_QUOTING = (" ", "`", '"', "“")


class ThinkingFilter:
    """Gives the same text however the reply is cut into pieces.

    When `saw_lone_closing_tag` turns true, the text that earlier calls gave was reasoning, and is given again as such.
    """

    def __init__(self, starts_thinking: bool = False) -> None:
        self.saw_lone_closing_tag = False
        self._thinking = self._has_thought = starts_thinking
        self._shown = ""
        self._held = ""
        self._reasoning = ""
        self._reported = 0

    def feed(self, piece: str) -> str:
        self._held += piece
        shown = ""
        while tag := (_CLOSING_TAG if self._thinking else _ANY_TAG).search(self._held):
            before, after = self._held[: tag.start()], self._held[tag.end() :]
            if self._thinking:
                self._report(before)
                self._thinking, self._reported, self._held = False, 0, after
            elif tag[0] == _OPEN:
                shown += self._show(before)
                self._thinking, self._has_thought, self._held = True, True, _OPEN + after
            elif (self._shown + before).endswith(_QUOTING):
                shown += self._show(before + _CLOSE)
                self._held = after
            elif self._has_thought:
                shown += self._show(before)
                self._held = after
            else:
                self._reasoning += self._shown + before
                self.saw_lone_closing_tag = self._has_thought = True
                self._shown, shown, self._held = "", "", after
        ready = self._before_possible_tag()
        if self._thinking:
            # In mid-answer, only its closing tag shows that a <think> opened reasoning.
            if not self._shown:
                self._report(ready)
            return shown
        self._held = self._held[len(ready) :]
        return shown + self._show(ready)

    def take_reasoning(self) -> str:
        """What has come since the last call."""
        reasoning, self._reasoning = self._reasoning, ""
        return reasoning

    def finish(self, *, cut_short: bool = False) -> str:
        """A reply that opens with reasoning and never ends it has no answer. Any other unclosed text is answer.

        With `starts_thinking`, a reply without tags is an answer only if the model itself ended it.
        """
        held, self._held = self._held, ""
        is_reasoning = held.lstrip().startswith(_OPEN) or (cut_short and self._thinking)
        return "" if is_reasoning and not self._shown else self._show(held)

    def _before_possible_tag(self) -> str:
        start = self._held.rfind("<")
        may_become_tag = start >= 0 and any(whole.startswith(self._held[start:]) for whole in (_OPEN, _CLOSE))
        return self._held[:start] if may_become_tag else self._held

    def _report(self, so_far: str) -> None:
        thought = so_far.lstrip().removeprefix(_OPEN).lstrip()
        self._reasoning += thought[self._reported :]
        self._reported = len(thought)

    def _show(self, text: str) -> str:
        text = text if self._shown else text.lstrip()
        self._shown += text
        return text
