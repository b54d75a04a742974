"""What the rest of SparkX needs from an embedding model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    """Vectors have length 1, so a dot product is a cosine. One on a server raises `ModelFailure`."""

    @property
    def model(self) -> str:
        """The model's id on its server, or the hub name or folder of a local one."""

    @property
    def identity(self) -> str:
        """Equal for two embedders only when their vectors can be compared."""

    @property
    def dimensions(self) -> int: ...

    @property
    def max_tokens(self) -> int:
        """The most tokens of one text that the model reads."""

    def count_tokens(self, text: str) -> int: ...

    async def embed_queries(self, texts: Sequence[str]) -> Vectors:
        """For someone who is waiting: goes ahead of all passages."""

    async def embed_passages(self, texts: Sequence[str]) -> Vectors:
        """For background indexing."""
