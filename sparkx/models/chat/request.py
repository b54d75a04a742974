"""A request to a chat model, and its body as one provider wants it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sparkx.core.tokens import estimate_tokens
from sparkx.models.endpoint import Endpoint
from sparkx.models.profiles import Profile, profile_named

Message = dict[str, Any]
"""In OpenAI's format. An assistant's message may also hold `reasoning_content`, and the `echo` of its reply."""


@dataclass(frozen=True)
class Request:
    """`schema` asks the server to enforce JSON. `options` go into the body as they are."""

    messages: Sequence[Message]
    max_tokens: int | None = None
    schema: Mapping[str, Any] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


def text_of(message: Message) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def tokens_in(messages: Sequence[Message]) -> int:
    """An estimate, which leaves pictures out."""
    return sum(estimate_tokens(text_of(message) + str(message.get("tool_calls", ""))) for message in messages)


def body_for(endpoint: Endpoint, request: Request) -> dict[str, Any]:
    profile = profile_named(endpoint.profile)
    messages = [_with_own_fields(message, endpoint, profile) for message in request.messages]
    body = {
        **request.options,
        "model": endpoint.model,
        "messages": _alternating(messages) if profile.one_system_message else messages,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if caps := [cap for cap in (request.max_tokens, endpoint.max_output_tokens) if cap]:
        body[profile.output_cap_field] = min(caps)
    if not profile.takes_tool_choice:
        body.pop("tool_choice", None)
    if request.schema is not None:
        body["response_format"] = {"type": profile.json_mode}
        if profile.json_mode == "json_schema":
            # Not strict: OpenAI then refuses any schema with an optional field.
            body["response_format"]["json_schema"] = {"name": "answer", "schema": request.schema}
    return body


def _with_own_fields(message: Message, endpoint: Endpoint, profile: Profile) -> Message:
    """A model gets back what it sent with its tool calls. Another model would refuse those fields."""
    sent = dict(message)
    reasoning, echo = sent.pop("reasoning_content", ""), sent.pop("echo", None)
    if calls := sent.get("tool_calls"):
        own: Message = echo if echo and echo["model"] == endpoint.name else {"calls": {}, "reasoning": False}
        sent["tool_calls"] = [call | own["calls"].get(str(place), {}) for place, call in enumerate(calls)]
        if profile.returns_reasoning or own["reasoning"]:
            sent["reasoning_content"] = reasoning
    return sent


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """System messages first, then neighbours of one role as one message."""
    merged: list[Message] = []
    for message in sorted(messages, key=lambda message: message["role"] != "system"):
        if merged and merged[-1]["role"] == message["role"] != "tool":
            earlier = merged.pop()
            message = earlier | message | {"content": _joined(earlier["content"], message["content"])}
        merged.append(message)
    return merged


def _joined(*contents: str | list[Any]) -> str | list[Any]:
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(str(content) for content in contents if content)
    parts = ([{"type": "text", "text": content}] if isinstance(content, str) else content for content in contents)
    return [part for group in parts for part in group]
