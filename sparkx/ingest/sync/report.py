"""How one sync went."""

from dataclasses import dataclass, field
from typing import Any

from sparkx.core.text import Text, storable

_PROBLEMS_KEPT = 100


@dataclass
class Report:
    """With an `error` the listing was incomplete, and nothing was deleted. A problem concerns one file."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    skipped: int = 0
    error: Text | None = None
    problems: list[tuple[str, Text]] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("added", "updated", "unchanged", "deleted", "skipped")}

    def skip(self, name: str, reason: Text) -> None:
        self.skipped += 1
        if len(self.problems) < _PROBLEMS_KEPT:
            self.problems.append((storable(name), reason))

    def to_json(self) -> dict[str, Any]:
        problems = [[name, reason.to_json()] for name, reason in self.problems]
        return {"counts": self.counts, "error": self.error and self.error.to_json(), "problems": problems}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Report":
        return cls(
            **stored.get("counts", {}),
            error=Text.from_json(stored["error"]) if stored.get("error") else None,
            problems=[(name, Text.from_json(reason)) for name, reason in stored.get("problems", [])],
        )
