"""Read the chunks of a streamed reply into text, reasoning and tool calls."""

import json
import uuid
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolCallChunk
from langchain_core.messages.tool import tool_call_chunk

from sparkx.core.text import storable
from sparkx.models.chat.thinking import ThinkingFilter
from sparkx.models.endpoint import Endpoint
from sparkx.models.profiles import profile_named

_CALL_FIELDS = ("index", "id", "type", "function")


@dataclass(frozen=True, slots=True)
class Piece:
    """`retracts` says that the text before this piece turned out to be reasoning, and is now in `reasoning`."""

    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCallChunk, ...] = ()
    retracts: bool = False

    def __bool__(self) -> bool:
        return bool(self.text or self.reasoning or self.tool_calls)


@dataclass
class _ToolCall:
    index: int
    name: str = ""
    arguments: str = ""

    def is_whole(self) -> bool:
        try:
            json.loads(self.arguments)
        except ValueError:
            return False
        return True


class Reply:
    """One reply so far. `usage` is the input and output tokens, if the server gave them."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.thinking = ThinkingFilter(endpoint.starts_thinking)
        self.generated: list[str] = []
        self.usage: tuple[int, int] | None = None
        self.finish_reason: str | None = None
        self.answered = False
        self._profile = profile_named(endpoint.profile)
        self._call_count = 0
        self._call_fields: dict[str, dict[str, Any]] = {}
        self._reasons_in_content_field = False
        self._model = endpoint.name
        self._latest_calls: dict[int | None, _ToolCall] = {}
        self._calls_by_id: dict[tuple[int | None, str], _ToolCall] = {}

    def read(self, chunk: dict[str, Any]) -> Piece | None:
        """None for a chunk with no token in it. The piece is empty while its text is held back."""
        usage = chunk.get("usage") or {}
        if usage.get("prompt_tokens"):  # Some servers repeat running totals, so the last one counts.
            self.usage = int(usage["prompt_tokens"]), int(usage.get("completion_tokens") or 0)
        choice = (chunk.get("choices") or [{}])[0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice.get("delta") or {}
        content = storable(delta.get("content") or delta.get("refusal") or "")
        reasoning = storable(next(filter(None, map(delta.get, self._profile.reasoning_fields)), ""))
        self._reasons_in_content_field |= bool(delta.get("reasoning_content"))
        calls = tuple(map(self._read_call, delta.get("tool_calls") or ()))
        if not (content or reasoning or calls):
            return None
        self.generated += [content, reasoning, *(call["args"] or "" for call in calls)]
        was_misread = self.thinking.saw_lone_closing_tag
        text = self.thinking.feed(content)
        retracts = self.thinking.saw_lone_closing_tag and not was_misread
        self.answered = bool(text or self._call_count) or (self.answered and not retracts)
        return Piece(text, reasoning + self.thinking.take_reasoning(), calls, retracts)

    def echo(self) -> dict[str, Any] | None:
        """What this model must be sent again with its tool calls, such as Gemini's signatures, by the call's place."""
        if not self._call_count:
            return None
        return {"model": self._model, "calls": self._call_fields, "reasoning": self._reasons_in_content_field}

    def finish(self, *, cut_short: bool = False) -> Piece:
        rest = self.thinking.finish(cut_short=cut_short)
        self.answered |= bool(rest)
        return Piece(rest)

    def _read_call(self, delta: dict[str, Any]) -> ToolCallChunk:
        """Numbers the calls afresh, and gives each id and name once: LangChain joins whatever shares an index."""
        function = delta.get("function") or {}
        index, given_id, name = delta.get("index"), delta.get("id") or "", function.get("name") or ""
        arguments = function.get("arguments") or ""
        arguments = storable(arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False))
        call, new_id = self._continued_call(index, given_id, name), None
        if call is None:
            call, new_id = _ToolCall(self._call_count), given_id or f"call_{uuid.uuid4().hex[:24]}"
            self._call_count += 1
            self._calls_by_id[index, new_id] = call
        self._latest_calls[index] = call
        if unknown := {key: value for key, value in delta.items() if key not in _CALL_FIELDS and value is not None}:
            self._call_fields.setdefault(str(call.index), {}).update(unknown)
        new_name = None if call.name else name or None
        call.name, call.arguments = call.name or name, call.arguments + arguments
        return tool_call_chunk(name=new_name, args=arguments, id=new_id, index=call.index)

    def _continued_call(self, index: int | None, given_id: str, name: str) -> _ToolCall | None:
        latest = self._latest_calls.get(index)
        if self._profile.numbers_tool_calls or latest is None:
            return latest
        if known := self._calls_by_id.get((index, given_id)):
            return known
        return None if name and (given_id or name != latest.name or latest.is_whole()) else latest
