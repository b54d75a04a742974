"""What a command yields. Each door shows these its own way, and all their text is plain text.

A command yields any number of `Progress` events and then one of the others. None of them waits for a reply: the door
runs a command again with the person's answer, so a form or a question still works after a reload or a restart.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import UUID

from sparkx.core.text import Text

Words = Text | str
FieldKind = Literal["text", "lines", "secret", "number", "choice", "open choice", "flag", "hidden"]
Tone = Literal["plain", "success", "warning", "error"]


@dataclass(frozen=True)
class Button:
    """Runs the command `line` as whoever presses it."""

    label: Words
    line: str
    style: Literal["plain", "primary", "danger"] = "plain"


@dataclass(frozen=True)
class Suggestion:
    """Sends `question` to the agent."""

    question: Words


@dataclass(frozen=True)
class Download:
    """A link that saves a file. Only the chat draws it, and `address` is one of the chat's own."""

    address: str


@dataclass(frozen=True)
class Link:
    """Opens one of the chat's own pages in another tab. Only the chat draws it."""

    label: Words
    address: str


@dataclass(frozen=True)
class Picture:
    """Only the chat draws it, and `address` is one of the chat's own."""

    address: str
    description: Words


@dataclass(frozen=True)
class Row:
    """`chunk_id` makes the row open as a source. A stored row is hidden once that, or any of `rests_on`, is lost."""

    cells: Sequence[Words]
    buttons: Sequence[Button] = ()
    tone: Tone = "plain"
    chunk_id: int | None = None
    download: Download | None = None
    rests_on: Sequence[int] = ()


@dataclass(frozen=True)
class Table:
    """Without `columns`, the rows are pairs of a label and its value.

    A `listed` table is too wide for a grid. Each row is an entry: its first cell is the heading, its last the text, and
    those between that are not empty stand under them with their columns' names. A `folded` one opens on request.
    """

    columns: Sequence[Words]
    rows: Sequence[Row]
    title: Words = ""
    listed: bool = False
    folded: bool = False


@dataclass(frozen=True)
class Interval:
    """A bar of a waterfall, in milliseconds from its start. It opens to its `tables`, and `depth` indents it."""

    label: Words
    start: float
    milliseconds: float
    depth: int = 0
    summary: Words = ""
    tone: Tone = "plain"
    tables: Sequence[Table] = ()
    is_open: bool = False


@dataclass(frozen=True)
class Bar:
    """`parts` are stacked, one for each of the chart's series. `text` is their sum as a person reads it."""

    label: Words
    parts: Sequence[float]
    text: Words


@dataclass(frozen=True)
class Chart:
    """Only the chat draws it, so a result gives the same numbers in a table. `upright` suits a series in time.

    `grouped` puts a bar's parts side by side instead of stacking them. Its `text` should then name each part.
    """

    series: Sequence[Words]
    bars: Sequence[Bar]
    upright: bool = False
    grouped: bool = False


@dataclass(frozen=True)
class Branch:
    """A node of a tree. `badge` says what kind of node it is."""

    label: Words
    badge: Words = ""
    summary: Words = ""
    buttons: Sequence[Button] = ()
    children: Sequence["Branch"] = ()


@dataclass(frozen=True)
class Matrix:
    """A confusion chart: `counts[i][j]` is how often `labels[i]` was taken for `labels[j]`. Only the chat draws it."""

    labels: Sequence[str]
    counts: Sequence[Sequence[int]]
    caption: Words = ""


@dataclass(frozen=True)
class Graph:
    """Only the chat draws it. The card keeps what was asked, and the page fetches the rest each time it is shown."""

    name: str
    kbs: Sequence[str] = ()
    node: str | None = None


@dataclass(frozen=True)
class Asks:
    """Only for the chat, which puts `question` to this agent or flow once the card is shown."""

    agent: str
    question: str


@dataclass(frozen=True)
class Progress:
    """Replaces the previous one. `total` is None while the size of the work is unknown."""

    text: Words
    done: float = 0
    total: float | None = None


@dataclass(frozen=True)
class Result:
    """`data` is for programs and the rest for people.

    `body` is long text shown as it is. `secret` is shown once, and neither it nor `data` is ever stored. A result
    whose tone is "error" is a failure, wholly or in part. A `snippet` is a line to copy, and no secret. With
    `save_as`, the chat offers the body as that CSV file. `audited_as` takes the line's place in the audit log.
    The chat draws the messages of the run `sequence_of`.
    """

    text: Words
    data: Mapping[str, Any] = field(default_factory=dict)
    title: Words = ""
    tone: Tone = "plain"
    tables: Sequence[Table] = ()
    body: str = ""
    buttons: Sequence[Button] = ()
    suggestions: Sequence[Suggestion] = ()
    secret: str | None = None
    snippet: str = ""
    chart: Chart | None = None
    waterfall: Sequence[Interval] = ()
    tree: Sequence[Branch] = ()
    matrix: Matrix | None = None
    graph: Graph | None = None
    picture: Picture | None = None
    download: Download | None = None
    link: Link | None = None
    sequence_of: UUID | None = None
    asks: Asks | None = None
    save_as: str = ""
    audited_as: str = ""


@dataclass(frozen=True)
class Choice:
    """Choosing it puts `fills` into the form's other fields."""

    value: str
    label: Words
    fills: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Field:
    """An "open choice" also takes a typed value, and a "text" suggests its `choices` as one types.

    A `folded` field is out of sight until the person asks for more.
    """

    name: str
    label: Words
    kind: FieldKind = "text"
    required: bool = False
    value: str = ""
    choices: Sequence[Choice] = ()
    hint: Words = ""
    folded: bool = False
    placeholder: str = ""


@dataclass(frozen=True)
class Form:
    """The door runs `line` again with the entered `values`, which it never stores. `text` says what is missing."""

    title: Words
    line: str
    fields: Sequence[Field]
    text: Words = ""
    submit: Words = ""


@dataclass(frozen=True)
class Confirm:
    """If the person agrees, the door runs `line`, which ends in `--yes`."""

    text: Words
    line: str


@dataclass(frozen=True)
class AskFiles:
    """The door runs `line` again with the chosen files attached."""

    text: Words
    line: str


Outcome = Result | Form | Confirm | AskFiles
CommandEvent = Progress | Outcome
