"""What can be set about a search."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

MOST_RESULTS = 100

Mode = Literal["hybrid", "vector", "keyword"]


class RetrievalSettings(BaseModel):
    """`depth` is how many candidates each channel brings, and `diversity` the weight that MMR gives to novelty.

    A passage must reach `vector_threshold` in cosine or `keyword_threshold` in its share of the question's terms,
    whichever are set. Any `rerank` acts as "off" until a rerank model is added.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    top_k: int = Field(5, ge=1, le=MOST_RESULTS)
    mode: Mode = "hybrid"
    depth: int = Field(50, ge=10, le=500)
    fusion: Literal["score", "rrf"] = "score"
    vector_weight: float = Field(0.5, ge=0, le=1)
    rrf_k: int = Field(20, ge=1, le=1000)
    vector_threshold: float = Field(0, ge=0, le=1)
    keyword_threshold: float = Field(0, ge=0, le=1)
    link_hops: int = Field(1, ge=0, le=2)
    graph: Literal["off", "local", "global", "hybrid"] = "hybrid"
    rerank: Literal["off", "auto", "always"] = "auto"
    rerank_depth: int = Field(10, ge=2, le=100)
    rerank_threshold: float = Field(0, ge=0, le=1)
    diversity: float = Field(0.1, ge=0, le=1)
    # Long enough for the first search of a process to open the local embedder on a busy machine.
    channel_seconds: float = Field(30, ge=0.05, le=120)
