"""A turn's events as a chat completion, whole or in chunks."""

import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from sparkx.agents.markup import as_name
from sparkx.api.errors import openai_error_body
from sparkx.api.openai_chat.request import CompletionRequest
from sparkx.api.replies import CitationReply
from sparkx.core.errors import ModelFailure, SparkXError
from sparkx.core.events import Answer, Citation, Reasoning, Token, TurnEvent
from sparkx.core.text import Language, Text, language_of_text, say

_SOURCES = Text("Sources:", "来源：")


class AssistantMessage(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str
    reasoning_content: str | None = None
    refusal: None = None


class Choice(BaseModel):
    index: int = 0
    message: AssistantMessage
    logprobs: None = None
    finish_reason: Literal["stop", "length"]


class TokenUsage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[Choice]
    usage: TokenUsage
    citations: list[CitationReply]
    sparkx: dict[str, Any] = Field(description="The whole reply of /api/v1/ask.")


@dataclass(frozen=True)
class Writer:
    request: CompletionRequest
    language: Language
    message_id: UUID
    created: int = field(default_factory=lambda: int(time.time()))

    def whole(self, answer: Answer) -> Completion:
        if not answer.text and (failure := _failure(answer)):
            raise failure
        message = AssistantMessage(
            content=answer.text + self._ending(answer), reasoning_content=answer.reasoning or None
        )
        choice = Choice(message=message, finish_reason=_finish_reason(answer))
        return Completion(**self._envelope(), choices=[choice], usage=_usage(answer), **self._extras(answer))

    async def chunks(self, events: AsyncIterator[TurnEvent]) -> AsyncIterator[str]:
        yield self._delta({"role": "assistant", "content": ""})
        async for event in events:
            if isinstance(event, Token):
                yield self._delta({"content": event.text})
            elif isinstance(event, Reasoning):
                yield self._delta({"reasoning_content": event.text})
            elif isinstance(event, Answer):
                yield self._last_chunks(event)

    def error_chunk(self, error: SparkXError) -> str:
        return _frame(openai_error_body(error, self.language))

    def _last_chunks(self, answer: Answer) -> str:
        if (answer.status == "stopped" or not answer.text) and (failure := _failure(answer)):
            raise failure
        frames = [self._delta({"content": ending})] if (ending := self._ending(answer)) else []
        frames.append(self._delta({}, _finish_reason(answer), **self._extras(answer)))
        if self.request.stream_options and self.request.stream_options.include_usage:
            frames.append(self._chunk(choices=[], usage=_usage(answer).model_dump()))
        return "".join([*frames, "data: [DONE]\n\n"])

    def _ending(self, answer: Answer) -> str:
        """Most clients show nothing but the text, so where there is none the notices say why."""
        if not answer.text:
            return " ".join(say(notice.text, self.language) for notice in answer.notices)
        language = language_of_text(answer.text)
        left_out = (each.text for each in answer.notices if each.code == "connector_left_out")
        gaps = "".join(f"\n\n{say(text, language)}" for text in left_out)
        if not (self.request.list_sources and answer.citations):
            return gaps
        lines = (say(_source_line(citation), language) for citation in answer.citations)
        return gaps + "\n".join(["\n", say(_SOURCES, language), *lines])

    def _extras(self, answer: Answer) -> dict[str, Any]:
        data = answer.as_data(self.language)
        return {"citations": data["citations"], "sparkx": data}

    def _envelope(self) -> dict[str, Any]:
        return {"id": f"chatcmpl-{self.message_id.hex}", "created": self.created, "model": self.request.model}

    def _delta(self, delta: dict[str, str], finish_reason: str | None = None, **extras: Any) -> str:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}], **extras)

    def _chunk(self, **fields: Any) -> str:
        return _frame({**self._envelope(), "object": "chat.completion.chunk", **fields})


def _source_line(citation: Citation) -> Text:
    named = f"- [{citation.n}] {as_name(citation.document)}"
    return (
        Text(f"{named}, page {citation.page}", f"{named}，第 {citation.page} 页")
        if citation.page
        else Text(named, named)
    )


def _failure(answer: Answer) -> ModelFailure | None:
    if (cause := answer.failure) is None:
        return None
    failure = ModelFailure(cause.text)
    failure.code = cause.code
    return failure


def _finish_reason(answer: Answer) -> Literal["stop", "length"]:
    is_cut = answer.status == "stopped" or any(notice.code == "cut_short" for notice in answer.notices)
    return "length" if is_cut else "stop"


def _usage(answer: Answer) -> TokenUsage:
    read, written = answer.usage.input_tokens, answer.usage.output_tokens
    return TokenUsage(prompt_tokens=read, completion_tokens=written, total_tokens=read + written)


def _frame(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"
