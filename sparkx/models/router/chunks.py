"""Read what the router's chunks carry besides text."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

RESET = "reset"
REASONING = "reasoning_content"
ECHO = "echo"
ANSWERED_BY = "model_name"
CUT_SHORT = ("length", "content_filter")


def is_reset(chunk: "BaseMessage") -> bool:
    """Everything before this chunk is void, reasoning included: the answer starts again."""
    return bool(chunk.additional_kwargs.get(RESET))


def reasoning_of(chunk: "BaseMessage") -> str:
    return str(chunk.additional_kwargs.get(REASONING, ""))


def answered_by(chunk: "BaseMessage") -> str | None:
    """The name of the model that answered, on the last chunk and on a whole reply."""
    return chunk.response_metadata.get(ANSWERED_BY)


def was_cut_short(chunk: "BaseMessage") -> bool:
    """True on the last chunk, and on a whole reply, if the output limit or a content filter ended the answer."""
    return chunk.response_metadata.get("finish_reason") in CUT_SHORT
