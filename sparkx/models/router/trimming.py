"""Shorten a prompt that a model cannot take. The system messages and the question are never touched."""

import re
from collections.abc import Sequence

from sparkx.core.tokens import estimate_tokens
from sparkx.models.chat.request import Message, tokens_in
from sparkx.models.endpoint import Endpoint

_SOURCE = re.compile(r"<source\b.*?</source>\s*", re.DOTALL)
_GAP = "\n…\n"
_LEAST_KEPT_CHARACTERS = 80
_REPLY_TOKENS = 1024
# Many chat models spend more tokens than the estimate does.
_ESTIMATE_MARGIN = 1.4


def room_in(endpoint: Endpoint) -> int:
    """The estimated tokens that a prompt may have."""
    reply = min(endpoint.max_output_tokens or _REPLY_TOKENS, endpoint.context_tokens // 4)
    return int((endpoint.context_tokens - reply) / _ESTIMATE_MARGIN)


def trim(messages: Sequence[Message], tokens: int) -> list[Message]:
    """Drops the oldest history, then sources from the end, then the middle of what is left, until `tokens` remain."""
    kept = list(messages)
    excess = tokens_in(kept) - tokens
    while excess > 0 and len(users := [i for i, message in enumerate(kept) if message["role"] == "user"]) > 1:
        # Up to the next user message, so that no tool call is parted from its result.
        kept[: users[1]] = [message for message in kept[: users[1]] if message["role"] == "system"]
        excess = tokens_in(kept) - tokens
    for role, shorten in (("user", _shorter_material), ("tool", _without_middle)):
        for i, message in enumerate(kept):
            if excess > 0 and message["role"] == role and isinstance(message["content"], str):
                kept[i] = message | {"content": shorten(message["content"], excess)}
                excess = tokens_in(kept) - tokens
    return kept


def _shorter_material(text: str, excess: int) -> str:
    """The question is what follows the last source or, without sources, the last paragraph."""
    sources = list(_SOURCE.finditer(text))
    question_start = sources[-1].end() if sources else max(text.rstrip().rfind("\n\n"), 0)
    end = question_start
    # The first source stays: without it there is nothing to answer from.
    while excess > 0 and len(sources) > 1:
        start = sources.pop().start()
        excess -= estimate_tokens(text[start:end])
        end = start
    return _without_middle(text[:end], excess) + text[question_start:]


def _without_middle(text: str, excess: int) -> str:
    if excess <= 0:
        return text
    share = 1 - (excess + estimate_tokens(_GAP) + 1) / max(estimate_tokens(text), 1)
    half = max(int(len(text) * share), _LEAST_KEPT_CHARACTERS) // 2
    return text[:half] + _GAP + text[-half:] if 2 * half + len(_GAP) < len(text) else text
