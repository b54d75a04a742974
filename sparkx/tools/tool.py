"""A tool, what a call to it is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sparkx.access.principal import Principal
from sparkx.access.scope import Scope
from sparkx.core.text import Text
from sparkx.retrieval.found import Hit
from sparkx.retrieval.settings import RetrievalSettings

Arguments = Mapping[str, Any]

FLOWS, EXTENSIONS = "flows", "extensions"
# The first part of a built-in tool's name. No MCP server may be called so.
BUILT_IN = ("knowledge", "graph", "web", "tables", "person", "files", "sandbox", "skills", "tools", FLOWS, EXTENSIONS)


@dataclass(frozen=True)
class Context:
    """Nothing in it comes from the model. `scope` is what both the asking person and the agent may read.

    `key` is the same for every attempt at one call, and for no other call.
    """

    scope: Scope
    project_id: int
    key: str
    retrieval: RetrievalSettings


@dataclass(frozen=True)
class Output:
    """`text` goes to the model and is shown in the step. `is_uncertain` says that a failed call may have taken effect.

    `files` are paths that it wrote in the workspace, `hits` passages to be numbered as sources, and `documents` the ids
    of any others that `text` was made from, so that it can be withheld once they may no longer be read.
    """

    text: str
    is_error: bool = False
    is_uncertain: bool = False
    files: Sequence[str] = ()
    hits: Sequence[Hit] = ()
    documents: Collection[int] = ()


@dataclass(frozen=True)
class Tool:
    """`name` is SERVER.tool. `run` gets arguments that fit `parameters`, may raise a `SparkXError`, and is cancelled
    on Stop or after `seconds`.

    A `safe` one needs no approval, and an `idempotent` one may be called again after a crash. Calls to tools that are
    `in_order` never overlap. `searches` counts against that budget. `off` says why it cannot be used here.
    """

    name: str
    description: str
    parameters: Mapping[str, Any]
    run: Callable[[Context, Arguments], Awaitable[Output]]
    safe: bool = False
    idempotent: bool = False
    in_order: bool = False
    searches: bool = False
    seconds: float = 60
    off: Text | None = None
    summary: Text | None = None

    @property
    def server(self) -> str:
        return self.name.partition(".")[0]


class BuiltIn(Protocol):
    """The tools that share the first part of their name. Each has a `summary` for people."""

    async def tools(self) -> Sequence[Tool]: ...


class Personal(Protocol):
    """Built-in tools of which each person has their own."""

    async def tools(self, principal: Principal) -> Sequence[Tool]: ...


def parameters(required: Mapping[str, str], **optional: Mapping[str, Any]) -> dict[str, Any]:
    """A JSON schema. The required ones are texts, given with their descriptions."""
    properties = {name: {"type": "string", "description": about} for name, about in required.items()}
    return {"type": "object", "properties": properties | optional, "required": list(required)}
