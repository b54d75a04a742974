"""The options that narrow /search and ask to some documents."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Annotated

from sparkx.commands.common import DOCUMENT, metadata_from
from sparkx.commands.parameters import Ask
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.retrieval.filters import Filters

_DATE = re.compile(r"(\d{4})(?:[-/.年](\d{1,2})(?:[-/.月](\d{1,2})[日号]?|月)?|年)?")
_UNSEPARATED_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)")

Documents = Annotated[Sequence[str], Ask(DOCUMENT, in_form=False)]
Where = Annotated[Sequence[str], Ask(Text("Metadata, as key=value", "元数据（键=值）"), in_form=False)]
After = Annotated[str | None, Ask(Text("Dated from", "起始日期"), in_form=False)]
Before = Annotated[str | None, Ask(Text("Dated before", "早于此日期"), in_form=False)]


def filters_from(documents: Sequence[str], where: Sequence[str], after: str | None, before: str | None) -> Filters:
    days = [None if text is None else first_day(text) for text in (after, before)]
    return Filters(tuple(documents), metadata_from(where), *days)


def first_day(text: str) -> date:
    """A year or a month stands for its first day, so `--after 2024 --before 2025` is the year 2024."""
    written = "".join(unicodedata.normalize("NFKC", text).split())
    if match := _DATE.fullmatch(written) or _UNSEPARATED_DATE.fullmatch(written):
        with suppress(ValueError):
            return date(*(int(part or 1) for part in match.groups()))
    raise InvalidInput(
        Text(
            f"“{text}” is not a date. Write the year first, as in 2024, 2024-03 or 2024-03-05.",
            f"“{text}”不是有效的日期。请以年份开头，如 2024、2024-03 或 2024年3月5日。",
        )
    )


def as_typed(filters: Filters) -> list[str]:
    """For people to read, with no quoting."""
    days = {"after": filters.after, "before": filters.before}
    return [
        *(f"--document {name}" for name in filters.documents),
        *(f"--where {key}={value}" for key, value in filters.metadata.items()),
        *(f"--{end} {day}" for end, day in days.items() if day),
    ]
