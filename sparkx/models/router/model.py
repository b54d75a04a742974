"""The router as a LangChain chat model."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from typing import Any, Self, cast

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage, UsageMetadata, convert_to_openai_messages
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, InstanceOf

from sparkx.core.metering import Meter
from sparkx.models.chat.reply import Piece
from sparkx.models.chat.request import Request
from sparkx.models.router.candidate import Candidate, Ending
from sparkx.models.router.chunks import ANSWERED_BY, ECHO, REASONING, RESET, is_reset, reasoning_of
from sparkx.models.router.failover import Reset, answer
from sparkx.models.router.plan import Plan
from sparkx.models.router.structured import NO_FALLBACK, Structured


class Router(BaseChatModel):
    """For async calls only. Options such as `max_tokens` and `temperature` are given with the call.

    `ainvoke` gives one whole answer, however many models it took, and shows a `watcher` each chunk as it comes. For a
    watcher that cannot take text back, set `may_reset` to False. Every failure is a `ModelFailure`.
    """

    candidates: Sequence[InstanceOf[Candidate]] = Field(exclude=True, repr=False)
    meter: Meter | None = Field(default=None, exclude=True, repr=False)
    watcher: Callable[[AIMessageChunk], None] | None = Field(default=None, exclude=True, repr=False)
    may_reset: bool = True
    bound_options: dict[str, Any] = Field(default_factory=dict, repr=False)
    output_version: str | None = "v0"

    @property
    def _llm_type(self) -> str:
        return "sparkx-router"

    async def astream(  # type: ignore[override]  # Runnable lets every keyword be None.
        self,
        input: LanguageModelInput,
        config: RunnableConfig | None = None,
        *,
        stop: list[str] | None = None,
        resettable: bool = False,
        **options: Any,
    ) -> AsyncGenerator[AIMessageChunk]:
        """A failure in mid-answer gives a reset chunk and a new answer if `resettable`, and otherwise raises."""
        # LangChain leaves the inner stream to the garbage collector, and a stop must close it at once.
        async with AsyncExitStack() as closing:
            stream = super().astream(input, config, stop=stop, closing=closing, resettable=resettable, **options)
            async with aclosing(cast(AsyncGenerator[AIMessageChunk], stream)):
                async for chunk in stream:
                    yield chunk

    def bind_tools(
        self,
        tools: Sequence[dict[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: str | dict[str, Any] | None = None,
        **options: Any,
    ) -> Self:
        strict = options.pop("strict", None)
        if tools:
            options["tools"] = [convert_to_openai_tool(tool, strict=strict) for tool in tools]
        if tools and tool_choice:
            options["tool_choice"] = _tool_choice(tool_choice)
        return self.model_copy(update={"bound_options": self.bound_options | options})

    def with_structured_output(
        self, schema: dict[str, Any] | type, *, include_raw: bool = False, fallback: Any = NO_FALLBACK, **options: Any
    ) -> Runnable[LanguageModelInput, Any]:
        """`schema` is a pydantic model, a dataclass, a TypedDict or a JSON schema.

        `fallback`, if given, is the result when no model answers, or none with a value that fits.
        """
        structured = Structured(self, schema, fallback, options)

        async def ask(prompt: LanguageModelInput, config: RunnableConfig) -> Any:
            outcome = await structured.ask(self._convert_input(prompt).to_messages(), config)
            return outcome if include_raw else structured.value_of(outcome)

        return RunnableLambda(ask, name="structured_output")

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **options: Any,
    ) -> ChatResult:
        raise TypeError("The router's connections belong to the event loop: use ainvoke or astream.")

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **options: Any,
    ) -> ChatResult:
        return generate_from_stream(iter(await self._whole(self._request(messages, stop, options))))

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        closing: AsyncExitStack | None = None,
        **options: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        request = self._request(messages, stop, options)
        if closing is None:
            # `ainvoke` comes this way when a callback listens for tokens, and must not be given two answers.
            for chunk in await self._whole(request):
                yield chunk
            return
        events = await closing.enter_async_context(aclosing(self._events(request, options["resettable"])))
        async for event in events:
            yield _chunk(event)

    async def _whole(self, request: Request) -> list[ChatGenerationChunk]:
        chunks: list[ChatGenerationChunk] = []
        async with aclosing(self._events(request, self.may_reset)) as events:
            async for event in events:
                chunks.append(_chunk(event))
                if self.watcher:
                    self.watcher(cast(AIMessageChunk, chunks[-1].message))
                if is_reset(chunks[-1].message):
                    chunks.clear()
        return chunks

    def _events(self, request: Request, resettable: bool) -> AsyncGenerator[Piece | Reset | Ending]:
        return answer(Plan(self.candidates, request), self.meter or (lambda _: None), resettable=resettable)

    def _request(self, messages: list[BaseMessage], stop: list[str] | None, given: dict[str, Any]) -> Request:
        options: dict[str, Any] = self.bound_options | given | ({"stop": stop} if stop else {})
        options.pop("resettable", None)
        sent = [
            convert_to_openai_messages(message)
            | {REASONING: reasoning_of(message), ECHO: message.additional_kwargs.get(ECHO)}
            for message in messages
        ]
        return Request(sent, options.pop("max_tokens", None), options.pop("json_schema", None), options)


def _tool_choice(choice: str | dict[str, Any]) -> str | dict[str, Any]:
    if isinstance(choice, dict) or choice in ("auto", "none", "required"):
        return choice
    return "required" if choice == "any" else {"type": "function", "function": {"name": choice}}


def _chunk(event: Piece | Reset | Ending) -> ChatGenerationChunk:
    if isinstance(event, Reset):
        return ChatGenerationChunk(message=AIMessageChunk(content="", additional_kwargs={RESET: True}))
    if isinstance(event, Piece):
        extra = {REASONING: event.reasoning} if event.reasoning else {}
        message = AIMessageChunk(content=event.text, additional_kwargs=extra, tool_call_chunks=list(event.tool_calls))
        return ChatGenerationChunk(message=message)
    call = event.call
    total = call.input_tokens + call.output_tokens
    usage = UsageMetadata(input_tokens=call.input_tokens, output_tokens=call.output_tokens, total_tokens=total)
    echo = {ECHO: event.echo} if event.echo else {}
    return ChatGenerationChunk(
        message=AIMessageChunk(content="", additional_kwargs=echo, usage_metadata=usage, chunk_position="last"),
        generation_info={"finish_reason": event.finish_reason, ANSWERED_BY: call.model},
    )
