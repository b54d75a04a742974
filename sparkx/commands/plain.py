"""Outcomes for the doors that programs use, which cannot show a card."""

from collections.abc import Iterator, Sequence

from sparkx.commands.events import AskFiles, Branch, Confirm, Form, Interval, Outcome, Result, Row, Table
from sparkx.core.errors import Conflict, InvalidInput
from sparkx.core.text import Language, Text, joined, say
from sparkx.core.tracing import duration

_BAR_CHARACTERS = 24


class ConfirmationNeeded(Conflict):
    code = "confirmation_needed"


def result_or_error(outcome: Outcome) -> Result:
    """What would be a question to a person is an error that says what to send."""
    match outcome:
        case Confirm():
            raise ConfirmationNeeded(joined([outcome.text, Text("Add --yes to go ahead.", "确认请加上 --yes。")]))
        case Form():
            names = ", ".join(field.name for field in outcome.fields)
            wanted = Text(f"This command needs values for: {names}.", f"此命令需要以下字段：{names}。")
            raise InvalidInput(joined([outcome.text, wanted]) if outcome.text else wanted)
        case AskFiles() if outcome.line.startswith("doc add"):
            raise InvalidInput(
                Text(
                    "No file was given. Name a path in the shell, or upload to /api/v1/kbs/{kb}/documents.",
                    "未提供文件。请在终端中给出路径，或上传到 /api/v1/kbs/{kb}/documents。",
                )
            )
        case AskFiles():
            raise InvalidInput(
                Text(
                    "No file was given. Name a path in the shell, or attach the file in the chat.",
                    "未提供文件。请在终端中给出路径，或在对话中添加附件。",
                )
            )
    return outcome


def next_steps(result: Result, prefix: str) -> list[Text]:
    """The buttons of an empty list, as lines to type. With nothing listed, they are all the advice there is."""
    lists = [each for each in result.data.values() if isinstance(each, list)]
    if not lists or any(lists):
        return []
    return [joined([each.label, f"{prefix}{each.line}"], ": ", "：") for each in result.buttons]


def as_text(result: Result, language: Language) -> str:
    """Everything but the secret."""
    lines = [say(result.title, language), say(result.text, language)]
    for table in tables_of(result):
        lines.append(say(table.title, language))
        for row in table.rows:
            cells = (say(cell, language) for cell in row.cells)
            lines += entry_lines(table, row, language) if table.listed else [" | ".join(cells)]
    lines += [result.body, result.snippet, *(say(each, language) for each in next_steps(result, "/"))]
    return "\n".join(filter(None, lines))


def tables_of(result: Result) -> list[Table]:
    """A waterfall comes first, with bars made of characters, and after it what each bar opens to."""
    opened = [
        Table(table.columns, table.rows, table.title if index else each.label)
        for each in result.waterfall
        for index, table in enumerate(each.tables)
    ]
    tree = [Table([], list(_tree_rows(result.tree)))] if result.tree else []
    return [*([_text_bars(result.waterfall)] if result.waterfall else []), *opened, *tree, *result.tables]


def entry_lines(table: Table, row: Row, language: Language) -> list[str]:
    """A row of a listed table."""
    heading, *values, text = (say(cell, language) for cell in row.cells)
    named = zip(table.columns[1:-1], values, strict=True)
    facts = " | ".join(f"{say(column, language)} {value}" for column, value in named if value)
    return [heading, *(f"   {line}" for line in (text, facts) if line)]


def _tree_rows(branches: Sequence[Branch], indent: str = "") -> Iterator[Row]:
    for number, branch in enumerate(branches, 1):
        joint, below = ("└ ", "  ") if number == len(branches) else ("├ ", "│ ")
        yield Row([joined([indent, joint, branch.label], ""), branch.badge, branch.summary])
        yield from _tree_rows(branch.children, indent + below)


def _text_bars(intervals: Sequence[Interval]) -> Table:
    scale = _BAR_CHARACTERS / (max(each.start + each.milliseconds for each in intervals) or 1)
    rows = []
    for each in intervals:
        offset = min(int(each.start * scale), _BAR_CHARACTERS - 1)
        length = max(1, round((each.start + each.milliseconds) * scale) - offset)
        bar = ("·" * offset + "█" * length).ljust(_BAR_CHARACTERS, "·")
        rows.append(
            Row(
                [joined(["  " * each.depth, each.label], ""), bar, duration(each.milliseconds), each.summary],
                tone=each.tone,
            )
        )
    return Table([], rows)
