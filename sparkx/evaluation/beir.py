"""Cases from BEIR's layout: queries.jsonl, and qrels.tsv or qrels/test.tsv."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sparkx.core.errors import InvalidInput, UnreadableFile
from sparkx.core.text import Text, storable
from sparkx.evaluation.cases import Case
from sparkx.evaluation.labels import history_in
from sparkx.evaluation.spreadsheet import is_answerable
from sparkx.ingest.intake import document_name
from sparkx.ingest.named_table import bad_row, json_lines
from sparkx.ingest.parsers.cleaning import one_line
from sparkx.ingest.parsers.decoding import decode_text

QUERIES, CORPUS = "queries.jsonl", "corpus.jsonl"
QRELS = ("qrels.tsv", "test.tsv", "dev.tsv")
"""In order of preference. The last two stand in the folder qrels, which attaching a file leaves behind."""

_GRADE = re.compile(r"-?\d{1,6}(?:\.0+)?")
_BAD_QREL = Text(
    "this is not a query id, a document id and a whole number. Separate the three with tabs.",
    "应依次为问题编号、文档编号和一个整数，并用制表符分隔。",
)


def grades_in(path: Path) -> dict[str, dict[str, int]]:
    """By query id. TREC's form, with a fourth column and no header, is read too."""
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    lines = [(n, line) for n, line in enumerate(decode_text(path.read_bytes()).split("\n"), 1) if one_line(line)]
    for number, line in lines:
        cells = [one_line(cell).strip('"') for cell in (line.strip().split("\t") if "\t" in line else line.split())]
        if len(cells) in (3, 4) and all(cells) and _GRADE.fullmatch(cells[-1]):
            if (grade := int(float(cells[-1]))) > 0:
                grades[cells[0]][document_name(cells[-2])] = grade
        elif number != lines[0][0] or len(cells) not in (3, 4):
            raise bad_row(number, _BAD_QREL)
    return grades


def cases_in(path: Path, grades: Mapping[str, Mapping[str, int]]) -> list[Case]:
    """A query that is neither judged nor unanswerable belongs to another split, and is left out."""
    found, ids = [], set()
    for number, query in json_lines(decode_text(path.read_bytes())):
        query_id = one_line(str(query.get("_id", query.get("id", ""))))
        try:
            if not query_id or query_id in ids:
                raise InvalidInput(Text("_id is missing or repeated. Give each its own.", "_id 缺失或重复，请更正。"))
            ids.add(query_id)
            answerable = query.get("answerable") is None or is_answerable(str(query["answerable"]))
            if query_id in grades or not answerable:
                found.append(_case(query, grades.get(query_id, {}), answerable))
        except InvalidInput as error:
            raise bad_row(number, error.message) from error
    if unknown := next((each for each in grades if each not in ids), None):
        raise UnreadableFile(
            Text(
                f"It lacks the query “{unknown}”, which the qrels judge. Check that the files belong together.",
                f"缺少 qrels 中的问题“{unknown}”。请确认这些文件属于同一个数据集。",
            )
        )
    if not found:
        raise UnreadableFile(Text("The qrels judge none of its queries. Check them.", "qrels 未标注任何问题，请检查。"))
    return found


def _case(query: Mapping[str, Any], grades: Mapping[str, int], answerable: bool) -> Case:
    text, answers = query.get("text"), query.get("answers") or []
    answers = [answers] if isinstance(answers, str) else answers
    if not isinstance(answers, list) or not all(isinstance(each, str) for each in (text, *answers)):
        raise InvalidInput(
            Text("text must be a string, and answers a list of strings.", "text 应为字符串，answers 应为字符串列表。")
        )
    # The answer to an unanswerable query only words a refusal.
    kept = [storable(each).strip() for each in answers if answerable and each.strip()]
    return Case(
        str(text), grades, list(dict.fromkeys(kept)), answerable, history_in(query.get("history") or [])
    ).checked()
