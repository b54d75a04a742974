"""The one way that SparkX writes CSV: no cell can become a formula, and reading it back gives the original text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# An apostrophe goes where a spreadsheet program could find a formula, ahead of any that the text had there already.
_AT_THE_START = r"\A(?=['\s]*+[=+\-@＝＋－＠])"
# Where the list separator is a semicolon or a tab, a program ignores our quotes and starts cells inside ours. There, a
# sign counts only before something that can make a call, so that the dashes of a list stay as they are.
_INSIDE = r"""(?<=[;\t\r\n])(?=['" \xa0\u3000]*+(?:[=＝]|[+\-@＋－＠][^;\t\r\n(|!]*+[(|!]))"""
_DANGER = re.compile(f"{_AT_THE_START}|{_INSIDE}")
_NUMBER = re.compile(r"\s*[+\-][\d.,\s]*+(?:[eE][+\-]?\d+)?%?\s*")
_GUARD = re.compile(f"(?:{_DANGER.pattern})'")


def as_csv(rows: Iterable[Sequence[str]]) -> str:
    written = io.StringIO()
    writer = csv.writer(written, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerows([_DANGER.sub("'", cell) for cell in row] for row in rows)
    return written.getvalue()


def unguarded(cell: str) -> str:
    """A cell as it was given to `as_csv`."""
    return _GUARD.sub("", cell)


def defused(cell: str, delimiter: str) -> str:
    """For a file that a tool wrote and programs read again: numbers stay numbers, and no cell is guarded twice."""
    if _NUMBER.fullmatch(cell):
        return cell
    if delimiter != "," and "," in cell:
        return ",".join(defused(piece, ",") for piece in cell.split(","))
    return _DANGER.sub(lambda found: "" if cell.startswith("'", found.start()) else "'", cell)
