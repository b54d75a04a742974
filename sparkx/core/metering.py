"""What calls to models have used."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class ChatRequest:
    """Where a call went, and when by `time.perf_counter`."""

    provider: str
    model_id: str
    began: float
    ended: float


@dataclass(frozen=True, slots=True)
class ModelCall:
    """One request to one model, however it ended. `cost` is None where the model has no prices."""

    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    succeeded: bool = True
    request: ChatRequest | None = field(default=None, compare=False)


Meter = Callable[[ModelCall], None]
"""Told of each call as it ends, also of one that failed or was stopped."""
