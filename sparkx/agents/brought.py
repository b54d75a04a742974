"""What a program that keeps the conversation itself sends along with a question."""

from collections.abc import Sequence
from dataclasses import dataclass

from sparkx.agents.history import Exchange
from sparkx.agents.settings import AgentSettings


@dataclass(frozen=True)
class Brought:
    """It changes how the answer is written, and never what may be read or run."""

    history: Sequence[Exchange] = ()
    instructions: str = ""
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None

    def window(self, settings: AgentSettings) -> Sequence[Exchange]:
        return self.history[-settings.history_turns :] if settings.history_turns else ()

    def over(self, settings: AgentSettings) -> AgentSettings:
        """The instructions follow the agent's prompt, and the agent's `max_tokens` stays the most."""
        changes = {
            "prompt": "\n\n".join(filter(None, [settings.prompt, self.instructions])),
            "temperature": self.temperature,
            "top_p": self.top_p,
            "max_tokens": min(filter(None, [settings.max_tokens, self.max_tokens]), default=None),
        }
        return settings.model_copy(update={name: value for name, value in changes.items() if value is not None})
