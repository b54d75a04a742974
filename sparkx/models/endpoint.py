"""How to reach one model on one server."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

# Ollama's smallest default. It drops what does not fit without a word, so guessing high is worse than guessing low.
DEFAULT_CONTEXT_TOKENS = 4096


@dataclass(frozen=True)
class Endpoint:
    """The fields after `is_saved` are a model's stored `options`."""

    name: str
    base_url: str
    model: str
    key: str | None = field(default=None, repr=False)
    # False while it is being added, when no command can name it yet.
    is_saved: bool = True
    # A key of `PROFILES`.
    profile: str = "compatible"
    context_tokens: int = DEFAULT_CONTEXT_TOKENS
    max_output_tokens: int | None = None
    # The longest wait for the next token of a reply. A small machine reads a long prompt for a minute or more.
    timeout_seconds: float = 120
    # The longest wait for the first token. None leaves it to the router, which waits less when it has a backup.
    first_token_seconds: float | None = None
    # Some chat templates put <think> in the prompt, so the reply has only the closing tag.
    starts_thinking: bool = False

    failures_to_open: int = 2
    open_seconds: float = 30
    # Start the next model as well when this one is slower than usual.
    hedge: bool = False
    # How many calls run at once, and how many more may wait.
    concurrency: int = 64
    queue: int = 128

    # For a million tokens, in any one currency.
    input_price: float | None = None
    output_price: float | None = None

    # For embedding and rerank models. None means the default of the profile or the dialect.
    dialect: str | None = None
    dimensions: int | None = None
    batch_size: int | None = None
    max_input_tokens: int | None = None

    @property
    def host(self) -> str:
        """Safe to show: the rest of an address can hold a secret."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    def cost(self, input_tokens: int, output_tokens: int = 0) -> float | None:
        """None where no price is set."""
        if self.input_price is None and self.output_price is None:
            return None
        return (input_tokens * (self.input_price or 0) + output_tokens * (self.output_price or 0)) / 1_000_000
