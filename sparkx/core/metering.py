"""What calls to models have used."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ModelCall:
    """One request to one model, however it ended. `cost` is None where the model has no prices."""

    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    succeeded: bool = True


Meter = Callable[[ModelCall], None]
"""Told of each call as it ends, also of one that failed or was stopped."""
