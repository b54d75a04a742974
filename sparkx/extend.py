"""What another package can add to SparkX. It names one of these, or a list, in the entry points `sparkx.extensions`.

Their functions are not `async`. They take and give plain values, and may block: each is called on a thread, perhaps on
several at once, or in a parser's process.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal

__all__ = [
    "Channel",
    "FlowNode",
    "IngestStep",
    "Parser",
    "Passage",
    "PostProcessor",
    "Provider",
    "Source",
    "Tool",
    "TurnStage",
]


@dataclass(frozen=True)
class Source:
    """For an address that begins `name://`, `files` gives each file's name and bytes."""

    name: str
    files: Callable[[str], Iterable[tuple[str, bytes]]]


@dataclass(frozen=True)
class Parser:
    """`read` gives a file as Markdown, if its name ends in one of `extensions`, such as ".srt"."""

    name: str
    extensions: Sequence[str]
    read: Callable[[Path], str]


@dataclass(frozen=True)
class IngestStep:
    """`rewrite` is given each title, paragraph and cell between parsing and chunking."""

    name: str
    rewrite: Callable[[str], str]


@dataclass(frozen=True)
class TurnStage:
    """`reply` is given a message and its language, "en" or "zh", before any search. With None, the turn goes on."""

    name: str
    reply: Callable[[str, str], str | None]


@dataclass(frozen=True)
class Channel:
    """`find` scores documents by name for a question, from 0 to 1. Those that the asker may read move up."""

    name: str
    find: Callable[[str], Mapping[str, float]]
    _: KW_ONLY
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Passage:
    """`kb` is empty for a file of the conversation. `score` runs from 0 to 1, relative to the other passages."""

    kb: str
    document: str
    text: str
    score: float


@dataclass(frozen=True)
class PostProcessor:
    """`choose` is given a question and its passages, best first. It returns the very ones to keep, in order."""

    name: str
    choose: Callable[[str, Sequence[Passage]], Iterable[Passage]]


@dataclass(frozen=True)
class Tool:
    """`run` gets a text for each of `parameters`, which describes them by name. A `safe` one needs no approval."""

    name: str
    description: str
    parameters: Mapping[str, str]
    run: Callable[..., str]
    _: KW_ONLY
    safe: bool = False
    idempotent: bool = False


@dataclass(frozen=True)
class FlowNode:
    """`run` gets the value of each of `inputs`, and returns those of `outputs`. After a crash it may run again."""

    name: str
    description: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    run: Callable[..., Mapping[str, Any]]


@dataclass(frozen=True)
class Provider:
    """A preset for /model add, with the ways in which its server differs from a plain OpenAI-compatible one."""

    name: str
    base_url: str
    _: KW_ONLY
    output_cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    json_mode: Literal["json_schema", "json_object"] = "json_schema"
    takes_tool_choice: bool = True
    returns_reasoning: bool = False
