"""What a run may spend. Time counts while it works, and not while it waits for a person."""

import time
from collections.abc import Mapping
from typing import Literal

from sparkx.core.errors import SparkXError
from sparkx.core.text import Text, counted

Kind = Literal["model_calls", "tool_calls", "tokens", "searches", "seconds"]

UNITS: Mapping[Kind, Text] = {
    "model_calls": Text("model call", "次模型调用"),
    "tool_calls": Text("tool call", "次工具调用"),
    "tokens": Text("token", "个词元"),
    "searches": Text("search", "次搜索"),
    "seconds": Text("second", "秒"),
}


def amount(kind: Kind, number: int) -> Text:
    english = counted(number, UNITS[kind].en).replace("searchs", "searches")
    return Text(english, f"{number:,} {UNITS[kind].zh}")


class BudgetSpent(SparkXError):
    code = "budget_spent"
    status = 429

    def __init__(self, kind: Kind, limit: int) -> None:
        allowed = amount(kind, limit)
        super().__init__(Text(f"Stopped at the limit of {allowed.en}.", f"已达到 {allowed.zh}的上限，因此停止。"))
        self.kind = kind


class Budget:
    def __init__(self, limits: Mapping[Kind, int], spent: Mapping[Kind, float] | None = None) -> None:
        self.limits = limits
        self._spent = dict.fromkeys(UNITS, 0.0) | dict(spent or {})
        self._since = time.monotonic()

    @property
    def spent(self) -> dict[Kind, float]:
        return self._spent | {"seconds": round(self._spent["seconds"] + time.monotonic() - self._since, 3)}

    def left(self, kind: Kind) -> float:
        return self.limits[kind] - self.spent[kind]

    def spend(self, kind: Kind, number: float = 1) -> None:
        self._spent[kind] += number

    def require(self, kind: Kind, number: float = 1) -> None:
        if self.left(kind) < number:
            raise self.error(kind)

    def take(self, kind: Kind, number: float = 1) -> None:
        self.require(kind, number)
        self.spend(kind, number)

    def error(self, kind: Kind) -> BudgetSpent:
        return BudgetSpent(kind, self.limits[kind])
