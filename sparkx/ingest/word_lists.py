"""Lists of dictionary words and synonyms, as people type them or keep them in text and CSV files."""

import io
import re

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, joined, storable
from sparkx.ingest.parsers.decoding import unfenced
from sparkx.ingest.parsers.dialects import cell_reader, find_delimiter
from sparkx.knowledge import lexicon

_SEPARATOR = re.compile(r"[,，、;；|\t\n]|=>")
_PADDING = " \"'“”\u00a0\u3000\ufeff\u200b\x1a"
_COMMENT = re.compile(r"(?m)^[ \t]*#.*$")
_SYNONYM_HEADING = re.compile(r"(?i)(synonyms?|alias(es)?|同义词|近义词|别名)[ _]?\d*")
_HEADING = re.compile(rf"{_SYNONYM_HEADING.pattern}|words?|terms?|词|词语|词条|术语|标准词")
_MOST_TITLE_ROWS = 4
# jieba's dictionaries follow each word with a frequency and a part of speech, either of which may be missing.
_JIEBA_LINE = re.compile(r"(?m)^\S*[^\x00-\x7f][ \t]\d+[ \t][a-z]{1,4}[ \t]*$")
_JIEBA_NOTES = re.compile(r"(?m)([ \t]\d+)?([ \t][a-z]{1,4})?[ \t]*$")


def split(line: str) -> list[str]:
    return [word for part in _SEPARATOR.split(line) if (word := part.strip(_PADDING))]


def read(text: str) -> list[lexicon.Words]:
    """One entry for each row. A row that cannot be one stops the whole list."""
    delimiter, text = find_delimiter(_COMMENT.sub("", unfenced(storable(text).replace("\r\n", "\n"))))
    if _JIEBA_LINE.search(text):
        text = _JIEBA_NOTES.sub("", text)
    reader, entries = cell_reader(io.StringIO(text, newline=None), delimiter, strict=False), []
    rows = [(reader.line_num, row) for row in reader if any(map(split, row))]
    for line, words in _below_heading(rows):
        try:
            entries.append(lexicon.checked(words))
        except InvalidInput as error:
            where = Text(f"Nothing was added. Line {line}:", f"未添加任何词条。第 {line} 行：")
            raise InvalidInput(joined([where, error.message])) from error
    if not entries:
        raise InvalidInput(
            Text(
                "The list is empty. Write one word on a line, or several synonyms with commas between them.",
                "列表为空。请每行写一个词，或写几个用逗号分隔的同义词。",
            )
        )
    return entries


def _below_heading(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """The words of each row. A heading row rules out the title above it, and columns such as "Remarks"."""
    start, ignored = 0, set[int]()
    for place, (_, row) in enumerate(rows[: _MOST_TITLE_ROWS + 1]):
        cells = [cell.strip(_PADDING) for cell in row]
        unknown = {column for column, cell in enumerate(cells) if cell and not _HEADING.fullmatch(cell)}
        if any(map(_SYNONYM_HEADING.fullmatch, cells)) or (place == 0 and not unknown):
            # Whatever the column of the words themselves is called, it stands just before their synonyms.
            first = next((column for column, cell in enumerate(cells) if _HEADING.fullmatch(cell)), 0)
            start, ignored = place + 1, unknown - {first - 1} if _SYNONYM_HEADING.fullmatch(cells[first]) else unknown
            break
    kept = ((line, [cell for column, cell in enumerate(row) if column not in ignored]) for line, row in rows[start:])
    return [(line, words) for line, cells in kept if (words := split("\n".join(cells)))]
