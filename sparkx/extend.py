"""What another package can add to SparkX. It names one of these, or a list, in the entry points `sparkx.extensions`.

Their functions take and give plain values, and may block: each is called on a thread, or in a parser's process.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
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
    """`read` gives a file with one of these extensions as Markdown."""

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
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Passage:
    kb: str
    document: str
    text: str
    score: float


@dataclass(frozen=True)
class PostProcessor:
    """`choose` is given a question and its passages, best first. It returns those to keep, in their new order."""

    name: str
    choose: Callable[[str, Sequence[Passage]], Iterable[Passage]]


@dataclass(frozen=True)
class Tool:
    """`run` gets a text for each of `parameters`, which describes them by name. A `safe` one needs no approval."""

    name: str
    description: str
    parameters: Mapping[str, str]
    run: Callable[..., str]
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
    needs_key: bool = field(default=True, kw_only=True)
    output_cap_field: Literal["max_tokens", "max_completion_tokens"] = field(default="max_tokens", kw_only=True)
    json_mode: Literal["json_schema", "json_object"] = field(default="json_schema", kw_only=True)
    takes_tool_choice: bool = field(default=True, kw_only=True)
    returns_reasoning: bool = field(default=False, kw_only=True)
