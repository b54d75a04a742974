"""Cases to and from a table."""

import json
from collections.abc import Mapping, Sequence

from sparkx.core.csv_cells import as_csv
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.evaluation.cases import Case, messages_of
from sparkx.evaluation.labels import DocumentNames, answers_in, history_in, written_answers
from sparkx.ingest.named_table import ITEM_SEPARATOR, Column, NamedRow, bad_row
from sparkx.runs.decisions import arguments_from

COLUMNS = (
    Column("question", ("问题", "問題", "提问", "题目", "questions", "query", "text"), required=True),
    Column(
        "documents", ("文档", "文檔", "正确文档", "相关文档", "文件", "来源", "document", "docs", "source", "sources")
    ),
    Column("answer", ("答案", "回答", "参考答案", "标准答案", "正确答案", "answers", "expectedanswer", "groundtruth")),
    Column("answerable", ("可回答", "是否可回答")),
    Column("history", ("历史", "对话历史")),
    Column("label", ("标注",)),
    Column("tool", ("工具",)),
    Column("arguments", ("参数",)),
)

_MODEL_LABELS = ("model-labelled", "模型标注")
_YES = ("", "yes", "y", "true", "1", "1.0", "是", "可以", "真")
_NO = ("no", "n", "false", "0", "0.0", "否", "不", "不可以", "假")


def cases_in(rows: Sequence[NamedRow], documents: DocumentNames) -> list[Case]:
    found = []
    for row in rows:
        try:
            found.append(_case(row.cells, documents))
        except InvalidInput as error:
            raise bad_row(row.number, error.message) from error
    return found


def exported(cases: Sequence[Case]) -> str:
    rows = [
        [
            case.question,
            ITEM_SEPARATOR.join(case.grades),
            written_answers(case.answers),
            "yes" if case.answerable else "no",
            json.dumps(messages_of(case.history), ensure_ascii=False) if case.history else "",
            _MODEL_LABELS[0] if case.model_labelled else "",
            case.tool,
            json.dumps(case.arguments, ensure_ascii=False) if case.arguments else "",
        ]
        for case in cases
    ]
    return as_csv([[column.name for column in COLUMNS], *rows])


def is_answerable(written: str) -> bool:
    if written.casefold() not in (*_YES, *_NO):
        raise InvalidInput(
            Text(f"answerable is “{written[:40]}”. Write yes or no.", f"“可回答”的值是“{written[:40]}”。请写是或否。")
        )
    return written.casefold() in _YES


def _case(cells: Mapping[str, str], documents: DocumentNames) -> Case:
    try:
        messages = json.loads(cells["history"] or "[]")
    except (ValueError, RecursionError):
        messages = None
    return Case(
        cells["question"],
        dict.fromkeys(documents.named_in(cells["documents"]), 1),
        answers_in(cells["answer"]),
        is_answerable(cells["answerable"]),
        history_in(messages),
        cells["label"].casefold() in _MODEL_LABELS,
        tool=cells["tool"],
        arguments=arguments_from(cells["arguments"]),
    ).checked()
