"""A plan of research, which is what its person agrees to."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

PLAN = "research.plan"
MOST_QUESTIONS, LONGEST_QUESTION = 8, 400

_RULES = {
    "questions": Text(
        f"A plan has 1 to {MOST_QUESTIONS} questions, each of at most {LONGEST_QUESTION} characters.",
        f"计划须包含 1 到 {MOST_QUESTIONS} 个问题，每个不超过 {LONGEST_QUESTION} 个字符。",
    ),
    "kbs": Text("kbs must be a list of knowledge bases' names.", "kbs 须为知识库名称的列表。"),
    "web": Text("web must be true or false.", "web 须为 true 或 false。"),
    "max_model_calls": Text("max_model_calls must be a whole number from 0.", "max_model_calls 须为非负整数。"),
    "max_tokens": Text("max_tokens must be a whole number from 0.", "max_tokens 须为非负整数。"),
}
_UNKNOWN = Text(f"A plan has only these fields: {', '.join(_RULES)}.", f"计划只有以下字段：{'、'.join(_RULES)}。")


class Plan(BaseModel):
    """The limits are for what comes after the planning. With no `kbs`, all are searched."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    questions: list[str]
    kbs: list[str] = Field(max_length=100)
    web: bool
    max_model_calls: int = Field(ge=0)
    max_tokens: int = Field(ge=0)

    @field_validator("questions")
    @classmethod
    def _few_and_short(cls, written: list[str]) -> list[str]:
        questions = list(dict.fromkeys(" ".join(each.split()) for each in written if each))
        if not 0 < len(questions) <= MOST_QUESTIONS or max(map(len, questions)) > LONGEST_QUESTION:
            raise ValueError
        return questions


def edited(proposed: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """What is left out stays as it was proposed."""
    try:
        return Plan.model_validate({**proposed, **changes}).model_dump()
    except ValidationError as error:
        raise InvalidInput(_RULES.get(str(error.errors()[0]["loc"][0]), _UNKNOWN)) from None
