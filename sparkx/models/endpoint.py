"""How to reach one model on one server."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

# Ollama's smallest default. It drops what does not fit without a word, so guessing high is worse than guessing low.
DEFAULT_CONTEXT_TOKENS = 4096


@dataclass(frozen=True)
class Endpoint:
    """The fields after `key` are a model's stored `options`."""

    name: str
    base_url: str
    model: str
    key: str | None = field(default=None, repr=False)
    context_tokens: int = DEFAULT_CONTEXT_TOKENS
    # The longest wait for the next piece of a reply. A small machine reads a long prompt for a minute or more.
    timeout_seconds: float = 120
    # Some chat templates put <think> in the prompt, so the reply has only the closing tag.
    starts_thinking: bool = False

    @property
    def host(self) -> str:
        """Safe to show: the rest of an address can hold a secret."""
        return urlsplit(self.base_url).netloc.rpartition("@")[2]
