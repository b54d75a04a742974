"""Runs one command as the operator, and shows its events in the terminal."""

import json
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn
from rich.progress import Progress as ProgressBar
from rich.prompt import Confirm as ConfirmPrompt
from rich.prompt import Prompt
from rich.table import Table as RichTable
from rich.text import Text as RichText

from sparkx.access import users
from sparkx.commands.call import Call
from sparkx.commands.events import Confirm, Field, Form, Outcome, Progress, Result, Table, Words
from sparkx.commands.line import quote
from sparkx.commands.plain import entry_lines, next_steps, result_or_error, tables_of
from sparkx.commands.registry import Registry
from sparkx.core.text import Language, say
from sparkx.services import Services

_STYLES = {"plain": "", "success": "", "warning": "yellow", "error": "red"}
# A document's text must not be able to drive the terminal.
_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)])


def line_from(arguments: Sequence[str]) -> str:
    """The shell has split the words already, so each stays one word."""
    words: list[str] = []
    for argument in arguments:
        name, equals, value = argument.partition("=")
        is_option = name.startswith("--") and name[2:3].isalpha() and " " not in name
        is_option |= bool(equals) and words[1:2] == ["set"] and name.replace("-", "_").isidentifier()
        words.append((f"{name}={quote(value)}" if equals else name) if is_option else quote(argument))
    return " ".join(words)


def printable(words: Words, language: Language) -> str:
    return say(words, language).translate(_CONTROLS)


@contextmanager
def _interruptible() -> Iterator[None]:
    """On Ctrl-C asyncio only cancels its task, which a blocking prompt would not notice."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


class Terminal:
    """With `as_json`, standard output holds the command's data and nothing else."""

    def __init__(self, language: Language, *, as_json: bool) -> None:
        self._language = language
        self._as_json = as_json
        self._out = Console(highlight=False, width=None if sys.stdout.isatty() else 10_000)
        self._err = Console(highlight=False, stderr=True, width=None if sys.stderr.isatty() else 10_000)

    async def run(self, registry: Registry, services: Services, line: str) -> int:
        """Returns the exit status."""
        call = Call(services, await users.operator(services.db), "shell", self._language)
        outcome = await self._follow(registry, call, line, {})
        while sys.stdin.isatty() and isinstance(outcome, Confirm | Form):
            if (values := self._ask(outcome)) is None:
                return 1
            outcome = await self._follow(registry, call, outcome.line, values)
        result = result_or_error(outcome)
        self.show(result)
        return int(result.tone == "error")

    def show(self, result: Result) -> None:
        if self._as_json:
            print(json.dumps(result.data, ensure_ascii=False, default=str))
        if result.tone == "error":
            self._draw(self._err, result)
        elif not self._as_json:
            self._draw(self._out, result)

    async def _follow(self, registry: Registry, call: Call, line: str, values: Mapping[str, str]) -> Outcome:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
        )
        bar = ProgressBar(*columns, console=self._err, transient=True, disable=not self._err.is_terminal)
        task = bar.add_task("", total=None, visible=False)
        with bar:
            async with aclosing(registry.run(call, line, values)) as events:
                # Read to its end, so that a worker which the command started is stopped while the database is open.
                async for event in events:
                    if isinstance(event, Progress):
                        text = self._text(event.text).plain
                        bar.update(task, description=text, completed=event.done, total=event.total, visible=True)
                    else:
                        outcome = event
        return outcome

    def _ask(self, asked: Confirm | Form) -> dict[str, str] | None:
        """None if the person says no, or ends the input with Ctrl-D."""
        try:
            with _interruptible():
                if isinstance(asked, Confirm):
                    return {} if ConfirmPrompt.ask(self._text(asked.text), console=self._err) else None
                self._err.print(self._text(asked.text or asked.title))
                return {field.name: self._entry(field) for field in asked.fields}
        except EOFError:
            self._err.print()
            return None

    def _entry(self, field: Field) -> str:
        offered = "/".join(choice.value for choice in field.choices if choice.value) if field.kind == "choice" else ""
        return Prompt.ask(
            self._text(field.label) + self._text(offered and f" [{offered}]"),
            console=self._err,
            password=field.kind == "secret",
            default=field.value,
            show_default=bool(field.value),
        )

    def _draw(self, console: Console, result: Result) -> None:
        if result.title and not result.body:
            console.print(self._text(result.title, "bold"))
        for part in (result.text, result.body, result.secret, result.snippet):
            if part:
                console.print(self._text(part), soft_wrap=True)
        for table in tables_of(result):
            if table.title:
                console.print(self._text(table.title, "bold"))
            console.print(self._entries(table) if table.listed else self._grid(table))
        for step in next_steps(result, "sparkx "):
            console.print(self._text(step), soft_wrap=True)

    def _grid(self, table: Table) -> RichTable:
        drawn = RichTable(box=box.SIMPLE_HEAD, show_header=bool(table.columns), show_edge=False, pad_edge=False)
        for column in table.columns:
            drawn.add_column(self._text(column), overflow="fold")
        for row in table.rows:
            drawn.add_row(*map(self._text, row.cells), style=_STYLES[row.tone])
        return drawn

    def _entries(self, table: Table) -> RichText:
        lines = [
            self._text(line, _STYLES[row.tone] if index else "bold")
            for row in table.rows
            for index, line in enumerate(entry_lines(table, row, self._language))
        ]
        return RichText("\n").join(lines)

    def _text(self, words: Words, style: str = "") -> RichText:
        return RichText(printable(words, self._language), style)
