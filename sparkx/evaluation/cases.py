"""The cases of a test set, read under the reader's present rights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from sparkx.access.scope import Scope, visible
from sparkx.agents.history import Exchange
from sparkx.conversations import feedback
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.text import Text
from sparkx.evaluation.sets import EvalSet
from sparkx.retrieval.search import checked_query
from sparkx.storage.database import Database

# A name that some other base also uses hides nothing, as long as the reader has a document of that name here.
_SELECT = f"""
    WITH unseen AS MATERIALIZED (
        SELECT name FROM documents d WHERE (%(kb)s::int IS NULL OR kb_id = %(kb)s)
        GROUP BY name HAVING NOT bool_or({visible("d.kb_id", "d.id")})
    )
    SELECT e.id, question, grades, answers, answerable, history, model_labelled, document_id, message_id, tool,
           arguments
    FROM eval_cases e
    WHERE set_id = %(set)s
      AND NOT EXISTS (SELECT FROM jsonb_object_keys(grades) named WHERE named IN (SELECT name FROM unseen))
      AND (document_id IS NULL
           OR EXISTS (SELECT FROM documents d WHERE d.id = document_id AND {visible("d.kb_id", "d.id")}))
      AND (message_id IS NULL OR EXISTS (SELECT FROM messages m WHERE m.id = e.message_id AND {feedback.REVIEWABLE}))
    ORDER BY e.id
"""
_CONTRADICTION = Text(
    "A question that should be refused cannot have a right document or answer. Remove them, or mark it answerable.",
    "应当拒答的问题不能有正确文档或答案。请删去它们，或改为可回答。",
)


@dataclass(frozen=True, slots=True)
class Case:
    """`grades` names the right documents. `document_id` or `message_id` is what the case was drawn from, if any."""

    question: str
    grades: Mapping[str, int] = field(default_factory=dict)
    answers: Sequence[str] = ()
    answerable: bool = True
    history: Sequence[Exchange] = ()
    model_labelled: bool = False
    document_id: int | None = None
    message_id: UUID | None = None
    id: int = 0
    # The call that a right answer makes, with at least these arguments.
    tool: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> tuple[str, tuple[Exchange, ...]]:
        """Equal for two cases that ask the same."""
        return " ".join(self.question.casefold().split()), tuple(self.history)

    def checked(self) -> "Case":
        if not self.answerable and (self.grades or self.answers):
            raise InvalidInput(_CONTRADICTION)
        if self.arguments and not self.tool:
            raise InvalidInput(
                Text(
                    "Arguments need their tool. Name it, or remove them.",
                    "参数须对应一个工具。请填写工具，或删去参数。",
                )
            )
        return replace(self, question=checked_query(self.question))

    def as_data(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "question": self.question,
            "documents": dict(self.grades),
            "answers": list(self.answers),
            "answerable": self.answerable,
            "history": messages_of(self.history),
            "model_labelled": self.model_labelled,
            "tool": self.tool,
            "arguments": dict(self.arguments),
        }


def messages_of(history: Sequence[Exchange]) -> list[dict[str, str]]:
    return [
        {"role": role, "content": content}
        for exchange in history
        for role, content in zip(("user", "assistant"), exchange, strict=True)
    ]


async def of_set(db: Database, scope: Scope, chosen: EvalSet) -> list[Case]:
    """Without those that name, or were drawn from, something that the scope may not see."""
    rows = await db.rows(_SELECT, {"set": chosen.id, "kb": chosen.kb_id, **feedback.reviewer(scope)})
    return [Case(history=[Exchange(*pair) for pair in row.pop("history")], **row) for row in rows]


async def get(db: Database, scope: Scope, chosen: EvalSet, case_id: int) -> Case:
    if found := next((case for case in await of_set(db, scope, chosen) if case.id == case_id), None):
        return found
    raise NotFound(
        Text(
            f"“{chosen.name}” has no case {case_id}. /eval show lists the cases.",
            f"“{chosen.name}”中没有用例 {case_id}。可用 /eval show 查看用例。",
        )
    )


async def add(db: Database, chosen: EvalSet, cases: Sequence[Case]) -> None:
    await db.copy(
        "COPY eval_cases (question, grades, answers, answerable, history, model_labelled, tool, arguments, set_id,"
        " document_id, message_id) FROM STDIN",
        ([*_labels(case), chosen.id, case.document_id, case.message_id] for case in cases),
    )


async def merge(db: Database, scope: Scope, chosen: EvalSet, cases: Sequence[Case]) -> int:
    """A question that the set has already takes the new labels. Returns how many cases are new."""
    async with db.transaction() as tx:
        known: dict[object, list[Case]] = {}
        for case in await of_set(tx, scope, chosen):
            known.setdefault(case.key, []).append(case)
        new = []
        for case in cases:
            if same := known.get(case.key):
                old = same.pop(0)
                # A table names documents without their grades.
                ungraded = set(case.grades.values()) == {1}
                grades = {name: old.grades.get(name, 1) for name in case.grades} if ungraded else case.grades
                await update(tx, replace(case, id=old.id, grades=grades))
            else:
                new.append(case)
        await add(tx, chosen, new)
    return len(new)


async def update(db: Database, case: Case) -> None:
    await db.execute(
        "UPDATE eval_cases SET question = %s, grades = %s, answers = %s, answerable = %s, history = %s,"
        " model_labelled = %s, tool = %s, arguments = %s WHERE id = %s",
        [*_labels(case), case.id],
    )


async def remove(db: Database, case: Case) -> None:
    await db.execute("DELETE FROM eval_cases WHERE id = %s", [case.id])


def _labels(case: Case) -> list[Any]:
    history = Jsonb([list(exchange) for exchange in case.history])
    expected = [Jsonb(dict(case.grades)), list(case.answers), case.answerable]
    return [case.question, *expected, history, case.model_labelled, case.tool, Jsonb(dict(case.arguments))]
