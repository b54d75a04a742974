"""A hard limit on what one node's model calls may use. The most that a call can cost is set aside before it is made."""

from collections.abc import Sequence
from dataclasses import dataclass

from sparkx.agents.prompts import ESTIMATE_MARGIN
from sparkx.conversations import usage
from sparkx.core.errors import Unavailable
from sparkx.core.metering import ModelCall
from sparkx.core.text import storable
from sparkx.core.tokens import estimate_tokens
from sparkx.runs.budget import BudgetSpent
from sparkx.workflows.actions.models import NO_MODEL
from sparkx.workflows.execution import Visit

_TOKENS_OF_A_CHAT_TEMPLATE = 60


def most_for(prompt_tokens: int, reply_tokens: int) -> int:
    return int(prompt_tokens * ESTIMATE_MARGIN) + _TOKENS_OF_A_CHAT_TEMPLATE + reply_tokens


@dataclass(frozen=True)
class Allowance:
    """What is used stands under `name` in the state of the `owner`'s step, so a call lost in a crash stays counted."""

    owner: Visit
    name: str
    calls: int
    tokens: int
    model: str | None

    async def ask(self, visit: Visit, system: str, prompt: str, reply_tokens: int) -> str:
        """Raises `BudgetSpent`, for this allowance or the run's budget, without making the call."""
        turn, messages = visit.turn, [("system", system), ("user", prompt)]
        held, made = most_for(estimate_tokens(system + prompt), reply_tokens), list[ModelCall]()

        def meter(call: ModelCall) -> None:
            visit.count(call)
            made.append(call)

        if not (chat := await turn.models.chats.get(self.model, meter=meter)):
            raise Unavailable(NO_MODEL)
        await usage.check_quota(turn.db, turn.scope.principal)
        self._set_aside(held)
        await visit.run.save(self.owner.step)
        await visit.run.before_acting()
        try:
            # A reply that breaks off has been paid for, so no other model may begin it again.
            once = chat.llm.model_copy(update={"may_reset": False})
            return storable((await once.ainvoke(messages, max_tokens=reply_tokens, temperature=0)).text).strip()
        finally:
            self._spend(0, _tokens_of(made) - held)

    @property
    def _used(self) -> list[int]:
        step = self.owner.step
        step.state = step.state or {}
        used: list[int] = step.state.setdefault(self.name, [0, 0])
        return used

    def _set_aside(self, tokens: int) -> None:
        budget = self.owner.run.lease.budget
        if self._used[0] >= self.calls:
            raise BudgetSpent("model_calls", self.calls)
        if self._used[1] + tokens > self.tokens:
            raise BudgetSpent("tokens", self.tokens)
        budget.require("model_calls")
        budget.require("tokens", tokens)
        self._spend(1, tokens)

    def _spend(self, calls: int, tokens: int) -> None:
        self._used[:] = self._used[0] + calls, self._used[1] + tokens
        self.owner.run.lease.budget.spend("model_calls", calls)
        self.owner.run.lease.budget.spend("tokens", tokens)


def _tokens_of(made: Sequence[ModelCall]) -> int:
    return sum(call.input_tokens + call.output_tokens for call in made)
