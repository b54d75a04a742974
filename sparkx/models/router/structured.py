"""Get a value that fits a schema: the provider's JSON mode, tolerant parsing, then repairs."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypedDict

import jsonschema
import pydantic
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig

from sparkx.core.errors import ModelFailure
from sparkx.core.text import Text
from sparkx.models.router.chunks import answered_by

NO_FALLBACK: Any = object()
REPAIRS = 2
# DeepSeek and DashScope refuse their JSON mode unless the prompt has the word.
_INSTRUCTION = "Reply with one JSON value and nothing else. It must fit this JSON schema:\n{schema}"
_REPAIR = "That reply cannot be used: {problem}. Send the corrected JSON alone."

_STRING = r'"(?:[^"\\]|\\.)*"'
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|[\[\]{{}}]", re.DOTALL)
_STRING_OR_SLIP = re.compile(rf"({_STRING})|,(?=(?:\s|//[^\n]*+)*+[\]}}])|//[^\n]*", re.DOTALL)
_OPENING = re.compile(r"[\[{]")


class Outcome(TypedDict):
    """As LangChain's `include_raw` gives it."""

    raw: AIMessage | None
    parsed: Any
    parsing_error: ModelFailure | None


class Structured:
    def __init__(
        self, llm: BaseChatModel, schema: dict[str, Any] | type, fallback: Any, options: dict[str, Any]
    ) -> None:
        self._llm = llm
        self._fallback = fallback
        # The provider's profile chooses the method.
        self._options = {name: value for name, value in options.items() if name not in ("method", "strict")}
        self._adapter: pydantic.TypeAdapter[Any] | None = None
        if not isinstance(schema, dict):
            self._adapter = pydantic.TypeAdapter(schema)
            schema = self._adapter.json_schema()
        self._schema = schema

    async def ask(self, messages: list[BaseMessage], config: RunnableConfig) -> Outcome:
        instruction = SystemMessage(_INSTRUCTION.format(schema=json.dumps(self._schema, ensure_ascii=False)))
        systems = [message for message in messages if message.type == "system"]
        asked = [*systems, instruction, *(message for message in messages if message.type != "system")]
        repair: list[BaseMessage] = []
        for _ in range(1 + REPAIRS):
            try:
                reply = await self._llm.ainvoke(asked + repair, config, json_schema=self._schema, **self._options)
            except ModelFailure as error:
                if self._fallback is NO_FALLBACK:
                    raise
                return Outcome(raw=None, parsed=self._fallback, parsing_error=error)
            try:
                return Outcome(raw=reply, parsed=self._parse(reply.text), parsing_error=None)
            except ValueError as error:
                repair = [AIMessage(reply.text or "(nothing)"), HumanMessage(_REPAIR.format(problem=error))]
        parsed = None if self._fallback is NO_FALLBACK else self._fallback
        return Outcome(raw=reply, parsed=parsed, parsing_error=_misfit(answered_by(reply)))

    def value_of(self, outcome: Outcome) -> Any:
        if outcome["parsing_error"] and self._fallback is NO_FALLBACK:
            raise outcome["parsing_error"]
        return outcome["parsed"]

    def _parse(self, text: str) -> Any:
        """The last value that fits, because a model may quote the schema or draft before it answers."""
        problems = []
        for value in reversed(list(values_in(text))):
            try:
                if self._adapter:
                    return self._adapter.validate_python(value)
                jsonschema.validate(value, self._schema)
                return value
            except pydantic.ValidationError as error:
                found = (f"{'.'.join(map(str, each['loc'])) or 'value'}: {each['msg']}" for each in error.errors()[:5])
                problems.append("; ".join(found))
            except jsonschema.ValidationError as error:
                problems.append(f"{error.json_path}: {error.message[:200]}")
        raise ValueError(problems[0] if problems else "it holds no complete JSON value")


def values_in(text: str) -> Iterator[Any]:
    """The JSON in a reply, whatever prose or fences surround it. A value that was cut off is never completed."""
    with suppress(ValueError, RecursionError):
        yield json.loads(text, strict=False)
        return
    position = 0
    while (opening := _OPENING.search(text, position)) and (end := _end_of_value(text, opening.start())):
        yield from _leniently(text[opening.start() : end])
        position = end


def _end_of_value(text: str, start: int) -> int | None:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth == 0:
            return token.end()
    return None


def _leniently(text: str) -> Iterator[Any]:
    """Allows trailing commas, comments, line breaks in strings, and Python's spelling."""
    try:
        yield json.loads(_STRING_OR_SLIP.sub(lambda match: match[1] or "", text), strict=False)
    except (ValueError, RecursionError):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            yield ast.literal_eval(text)


def _misfit(name: str | None) -> ModelFailure:
    return ModelFailure(
        Text(
            f"The model {name} did not answer in the form that was asked for. Try again, or use a stronger model.",
            f"模型 {name} 未按要求的格式作答。请重试，或换用更强的模型。",
        )
    )
