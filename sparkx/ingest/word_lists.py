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
_HEADING = re.compile(r"(?i)(words?|terms?|synonyms?|alias(es)?|词|词语|词条|术语|标准词|同义词|近义词|别名)[ _]?\d*")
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
    rows, entries = cell_reader(io.StringIO(text, newline=None), delimiter, strict=False), []
    for row in rows:
        words = [word for cell in row for word in split(cell)]
        if all(map(_HEADING.fullmatch, words)):
            continue
        try:
            entries.append(lexicon.checked(words))
        except InvalidInput as error:
            where = Text(f"Nothing was added. Line {rows.line_num}:", f"未添加任何词条。第 {rows.line_num} 行：")
            raise InvalidInput(joined([where, error.message])) from error
    if not entries:
        raise InvalidInput(
            Text(
                "The list is empty. Write one word on a line, or several synonyms with commas between them.",
                "列表为空。请每行写一个词，或写几个用逗号分隔的同义词。",
            )
        )
    return entries
