"""Outcomes for the doors that programs use, which cannot show a card."""

from sparkx.commands.events import AskFiles, Confirm, Form, Outcome, Result
from sparkx.core.errors import Conflict, InvalidInput
from sparkx.core.text import Language, Text, joined, say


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
        case AskFiles():
            raise InvalidInput(
                Text(
                    "No file was given. Name a path in the shell, or upload to /api/v1/kbs/{kb}/documents.",
                    "未提供文件。请在终端中给出路径，或上传到 /api/v1/kbs/{kb}/documents。",
                )
            )
    return outcome


def as_text(result: Result, language: Language) -> str:
    """Everything but the secret."""
    lines = [say(result.title, language), say(result.text, language)]
    for table in result.tables:
        lines.append(say(table.title, language))
        lines += [" | ".join(say(cell, language) for cell in row.cells) for row in table.rows]
    return "\n".join(line for line in [*lines, result.body] if line)
