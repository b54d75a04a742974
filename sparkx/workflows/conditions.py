"""The comparisons of a switch and of a loop."""

import operator
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any, Literal

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.workflows import templates
from sparkx.workflows.fields import Settings, Template, setting
from sparkx.workflows.values import as_number, as_text

Test = Literal[
    "is", "is_not", "contains", "lacks", "starts_with", "ends_with", "is_empty", "is_not_empty",
    "longer_than", "shorter_than", "length_is",
    "equals", "differs", "above", "at_least", "below", "at_most",
]  # fmt: skip
Comparison = Callable[[Any, Any], bool]


def folded(value: object) -> str:
    """Case, width and spaces at the ends make no difference."""
    return unicodedata.normalize("NFKC", as_text(value)).strip().casefold()


def _length(value: object) -> int:
    return len(value) if isinstance(value, list | dict) else len(as_text(value).strip())


def _contains(value: object, other: object) -> bool:
    return folded(other) in (list(map(folded, value)) if isinstance(value, list) else folded(value))


def _texts(compare: Comparison) -> Comparison:
    return lambda value, other: compare(folded(value), folded(other))


def _lengths(compare: Comparison) -> Comparison:
    return lambda value, other: compare(_length(value), as_number(other))


def _numbers(compare: Comparison) -> Comparison:
    return lambda value, other: compare(as_number(value), as_number(other))


_TESTS: dict[str, tuple[Text, Comparison]] = {
    "is": (Text("is", "是"), _texts(operator.eq)),
    "is_not": (Text("is not", "不是"), _texts(operator.ne)),
    "contains": (Text("contains", "包含"), _contains),
    "lacks": (Text("does not contain", "不包含"), lambda value, other: not _contains(value, other)),
    "starts_with": (Text("starts with", "开头是"), _texts(str.startswith)),
    "ends_with": (Text("ends with", "结尾是"), _texts(str.endswith)),
    "is_empty": (Text("is empty", "为空"), lambda value, _: not _length(value)),
    "is_not_empty": (Text("is not empty", "不为空"), lambda value, _: bool(_length(value))),
    "longer_than": (Text("is longer than", "长度大于"), _lengths(operator.gt)),
    "shorter_than": (Text("is shorter than", "长度小于"), _lengths(operator.lt)),
    "length_is": (Text("has the length", "长度等于"), _lengths(operator.eq)),
    "equals": (Text("=", "="), _numbers(operator.eq)),
    "differs": (Text("≠", "≠"), _numbers(operator.ne)),
    "above": (Text(">", ">"), _numbers(operator.gt)),
    "at_least": (Text("≥", "≥"), _numbers(operator.ge)),
    "below": (Text("<", "<"), _numbers(operator.lt)),
    "at_most": (Text("≤", "≤"), _numbers(operator.le)),
}
_WITH_A_NUMBER = {
    *("longer_than", "shorter_than", "length_is"),
    *("equals", "differs", "above", "at_least", "below", "at_most"),
}
TEST_LABELS = {name: label for name, (label, _) in _TESTS.items()}


def passes(test: Test, value: object, other: object) -> bool:
    return _TESTS[test][1](value, other)


class Condition(Settings):
    value: Template = setting("", Text("Value", "值"), needed=True)
    test: Test = setting("is", Text("Test", "判断"), labels=TEST_LABELS)
    to: Template = setting("", Text("Compared with", "比较对象"))

    @property
    def lacks_a_number(self) -> bool:
        """Then it would fail in every run."""
        try:
            if self.test in _WITH_A_NUMBER and "{" not in self.to:
                as_number(self.to)
        except InvalidInput:
            return True
        return False

    def operands(self, variables: Mapping[str, Any]) -> tuple[Any, Any]:
        return templates.value(self.value, variables), templates.value(self.to, variables)

    def holds(self, variables: Mapping[str, Any]) -> bool:
        return passes(self.test, *self.operands(variables))
