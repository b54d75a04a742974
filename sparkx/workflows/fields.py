"""Settings of nodes. Each carries what the editor needs to draw its field."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from sparkx.core.text import Text


class Source(str):
    """The text of a template, told from other texts so that its variables can be checked."""

    __slots__ = ()


Template = Annotated[str, Field(max_length=20_000, json_schema_extra={"template": True}), AfterValidator(Source)]
Name = Annotated[str, Field(min_length=1, max_length=80)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def sources(self) -> Iterator[tuple[str, Source]]:
        """Each template, with the name of the setting that holds it."""
        return ((name, source) for name, value in self for source in _sources_in(value))

    def lacking(self) -> Iterator[str]:
        """The settings that are needed and empty."""
        for name, field in type(self).model_fields.items():
            value, extra = getattr(self, name), field.json_schema_extra
            if (
                isinstance(extra, dict)
                and extra.get("needed")
                and not (value.strip() if isinstance(value, str) else value)
            ):
                yield name
            for inner in value if isinstance(value, list) else ():
                yield from (f"{name}.{each}" for each in inner.lacking()) if isinstance(inner, Settings) else ()


def setting(
    default: Any,
    label: Text,
    *,
    hint: Text | None = None,
    needed: bool = False,
    lines: int = 1,
    choices: str = "",
    labels: dict[str, Text] | None = None,
    folded: bool = False,
    **limits: Any,
) -> Any:
    """`choices` names a list that the editor is given, such as the agents. `labels` name the values of a Literal.

    Every setting has a default, so that a node with one bad setting can still be drawn and checked.
    """
    extra: dict[str, Any] = {
        "label": label.to_json(),
        "hint": hint and hint.to_json(),
        "labels": {value: each.to_json() for value, each in (labels or {}).items()},
        "needed": needed,
        "lines": lines > 1 and lines,
        "choices": choices,
        "folded": folded,
    }
    return Field(default, json_schema_extra={name: value for name, value in extra.items() if value}, **limits)


def _sources_in(value: object) -> Iterator[Source]:
    if isinstance(value, Source):
        yield value
    elif isinstance(value, Settings):
        yield from (source for _, source in value.sources())
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _sources_in(inner)
