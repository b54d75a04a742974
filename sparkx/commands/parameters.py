"""A command's parameters, read from its function's signature, and the binding of typed words to them.

A positional parameter is an argument and a keyword-only one an option. `list[str]` repeats, `bool` is a flag, and a
`Literal` offers choices. Each is annotated with an `Ask`.
"""

import inspect
import types
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from sparkx.commands.call import Call
from sparkx.commands.events import Choice, Field, FieldKind, Words
from sparkx.commands.line import Word
from sparkx.core.errors import InvalidInput
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined, storable

_LARGEST_NUMBER = 10**9


@dataclass(frozen=True, eq=False)
class Ask:
    """How to ask a person for a parameter.

    A `secret` comes only from a form. `rest` takes all the remaining words as one text. `choices` fills the form's
    list, and `labels` names the values of a `Literal`. Without `in_form`, a form leaves it out. A `long`
    text is content, which stays out of the audit log. `least` is the smallest number allowed. With `clears`, an
    emptied field is given as "", so that a form can take a setting away.
    """

    label: Text
    hint: Words = ""
    secret: bool = False
    rest: bool = False
    long: bool = False
    least: int = 1
    in_form: bool = True
    clears: bool = False
    choices: Callable[[Call], Awaitable[Sequence[str]]] | None = None
    labels: Mapping[Any, Text] = field(default_factory=dict)


Yes = Annotated[bool, Ask(Text("Do not ask first", "不再询问"), in_form=False)]


@dataclass(frozen=True)
class Parameter:
    name: str
    ask: Ask
    kind: type
    is_option: bool
    repeats: bool
    allowed: tuple[str, ...]
    default: Any

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def spelling(self) -> str:
        return "--" + self.name.replace("_", "-") if self.is_option else self.name.upper()

    @property
    def usage(self) -> str:
        value = "|".join(self.allowed) or ("N" if self.kind is int else self.name.upper())
        text = self.spelling if self.kind is bool else f"{self.spelling} {value}" if self.is_option else value
        return (text if self.required else f"[{text}]") + ("…" if self.repeats else "")

    def convert(self, text: str) -> Any:
        if self.kind is bool:
            return text.strip().lower() not in ("", "false", "no", "off", "0")
        if self.kind is int:
            if not text.strip().isdecimal() or len(text) > 20 or not self.ask.least <= int(text) <= _LARGEST_NUMBER:
                raise self._refusal(
                    text, Text(f"a whole number from {self.ask.least} up", f"从 {self.ask.least} 开始的整数")
                )
            return int(text)
        if self.allowed and text.lower() not in self.allowed:
            raise self._refusal(text, joined(self.allowed, " or ", " 或 "))
        return text.lower() if self.allowed else text

    async def as_field(self, call: Call, value: Any) -> Field:
        offered = self.allowed or (await self.ask.choices(call) if self.ask.choices else ())
        choices = [Choice(each, self.ask.labels.get(each, each)) for each in offered]
        value = self.default if value is None and not self.required else value
        if isinstance(value, list | tuple):
            value = value[0] if value else None
        shown = "" if self.ask.secret or value is None or value is False else "true" if value is True else str(value)
        return Field(self.name, self.ask.label, self._field_kind(choices), self.required, shown, choices, self.ask.hint)

    def _field_kind(self, choices: Sequence[Choice]) -> FieldKind:
        if self.ask.secret or self.ask.long:
            return "secret" if self.ask.secret else "lines"
        return "choice" if choices else "flag" if self.kind is bool else "number" if self.kind is int else "text"

    def _refusal(self, text: str, wanted: Text) -> InvalidInput:
        return InvalidInput(
            Text(
                f"{self.spelling} must be {wanted.en}, not “{text}”.",
                f"{self.spelling} 应为{wanted.zh}，而不是“{text}”。",
            )
        )


def parameters_of(handler: Callable[..., Any]) -> tuple[Parameter, ...]:
    """All but the first, which is the `Call`, and `**options`."""
    hints = get_type_hints(handler, include_extras=True)
    _, *declared = inspect.signature(handler).parameters.values()
    return tuple(_parameter(each, hints[each.name]) for each in declared if each.kind is not each.VAR_KEYWORD)


def text_option(name: str, ask: Ask) -> Parameter:
    """For a handler whose options come from a table, and which takes them as `**options`."""
    return Parameter(name, ask, str, is_option=True, repeats=False, allowed=(), default=None)


def bind(
    parameters: Sequence[Parameter], words: Sequence[Word], values: Mapping[str, Any], *, assigns: bool
) -> dict[str, Any]:
    """The arguments that were given, by name. `values` come from a form, where an empty field counts as not given.

    With `assigns`, an option may also be written as `name=value`.
    """
    given, loose = _read_options([each for each in parameters if each.is_option], words, assigns)
    given |= _read_arguments([each for each in parameters if not each.is_option], loose)
    by_name = {each.name: each for each in parameters}
    for name, value in values.items():
        if name not in by_name:
            raise InvalidInput(Text(f"This command has no field “{name}”.", f"此命令没有“{name}”字段。"))
        parameter, text = by_name[name], "" if value is None else storable(str(value))
        if text.strip() or parameter.ask.clears:
            converted = parameter.convert(text if parameter.ask.secret else text.strip())
            given[name] = [converted] if parameter.repeats else converted
    return given


def _parameter(signature: inspect.Parameter, hint: Any) -> Parameter:
    kind, ask = get_args(_without_none(hint))
    kind = _without_none(kind)
    repeats = get_origin(kind) in (list, Sequence)
    kind = get_args(kind)[0] if repeats else kind
    allowed = get_args(kind) if get_origin(kind) is Literal else ()
    is_option = signature.kind is inspect.Parameter.KEYWORD_ONLY
    return Parameter(signature.name, ask, str if allowed else kind, is_option, repeats, allowed, signature.default)


def _without_none(hint: Any) -> Any:
    if get_origin(hint) in (Union, types.UnionType):
        return next(each for each in get_args(hint) if each is not type(None))
    return hint


def _read_options(
    options: Sequence[Parameter], words: Sequence[Word], assigns: bool
) -> tuple[dict[str, Any], list[Word]]:
    given: dict[str, Any] = {}
    loose = []
    remaining = iter(words)
    for word in remaining:
        spelling, equals, text = word.text.partition("=")
        if assigns and equals and not word.is_option and not word.quoted:
            spelling = "--" + spelling.replace("_", "-")
        elif not word.is_option:
            loose.append(word)
            continue
        option = _option_named(options, spelling.lower())
        if not equals and option.kind is not bool:
            following = next(remaining, None)
            if following is None or following.is_option:
                raise InvalidInput(Text(f"Put a value after {spelling}.", f"请在 {spelling} 后面写上取值。"))
            text = following.text
        value = option.convert(text if equals or option.kind is not bool else "true")
        given[option.name] = [*given.get(option.name, ()), value] if option.repeats else value
    return given, loose


def _option_named(options: Sequence[Parameter], spelling: str) -> Parameter:
    by_spelling = {each.spelling: each for each in options}
    option = by_spelling.get(spelling)
    if option is None:
        unknown = Text(f"This command has no option {spelling}.", f"此命令没有 {spelling} 选项。")
        otherwise = Text("If it is part of your text, put it in quotes.", "如果它是文本的一部分，请加上引号。")
        raise InvalidInput(joined([unknown, did_you_mean(spelling, by_spelling, otherwise)]))
    if option.ask.secret:
        raise InvalidInput(
            Text(
                f"A secret in a command would stay in the history. Leave out {spelling}, and enter it in the form.",
                f"写在命令里的密钥会留在历史记录中。请去掉 {spelling}，改在表单中输入。",
            )
        )
    return option


def _read_arguments(arguments: Sequence[Parameter], words: list[Word]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for argument in arguments:
        if not words:
            break
        if argument.repeats:
            given[argument.name], words = [argument.convert(word.text) for word in words], []
        elif argument.ask.rest and len(words) > 1:
            given[argument.name], words = " ".join(f'"{w.text}"' if w.quoted else w.text for w in words), []
        else:
            given[argument.name], words = argument.convert(words[0].text), words[1:]
    if words:
        raise InvalidInput(
            Text(
                "There are more words than this command takes. Put a name that has spaces in quotes.",
                "参数过多。含空格的名称请加上引号。",
            )
        )
    return given
