"""What a change of settings does on the agent's test set, told before it is saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sparkx.access.scope import Scope
from sparkx.agents.settings import IDENTITY, KNOWLEDGE, AgentSettings, inherited, own_after
from sparkx.agents.store import Agent
from sparkx.commands.call import Call
from sparkx.commands.eval_figures import errors_note, measure_name, verdict_of
from sparkx.commands.events import Progress
from sparkx.core.text import Text, counted, joined
from sparkx.evaluation import sets
from sparkx.evaluation.measuring import Configuration
from sparkx.evaluation.runs import NothingToScore, Runner, before_and_after
from sparkx.evaluation.sets import EvalSet
from sparkx.retrieval.settings import RetrievalSettings

MEASURE = Text("Measure on the test set even if that calls paid models", "即使会调用付费模型，也在测试集上评估")
MEASURING = Progress(Text("Measuring the change on the test set", "正在测试集上评估此更改"))

_MOST_CASES = 100
_SEARCH = {*RetrievalSettings.model_fields, *KNOWLEDGE}
_SAVE = Text("Save the change?", "要保存此更改吗？")


async def set_of(call: Call, scope: Scope, agent: Agent) -> EvalSet | None:
    """Test sets are for editors."""
    return await sets.of_agent(call.db, scope, agent.name) if call.principal.has_role("editor") else None


@dataclass(frozen=True)
class Preview:
    call: Call
    scope: Scope
    set: EvalSet
    agent: Agent
    after: AgentSettings
    changed: frozenset[str]

    @classmethod
    async def of(cls, call: Call, agent: Agent, changes: Mapping[str, Any]) -> "Preview | None":
        """None without a test set, or when no answer could change."""
        scope, after = await call.scope(), inherited(own_after(agent.own, changes), agent.parent)
        changed = frozenset(name for name, value in after if value != getattr(agent.settings, name)) - set(IDENTITY)
        chosen = await set_of(call, scope, agent) if changed else None
        return cls(call, scope, chosen, agent, after, changed) if chosen else None

    async def question(self, may_pay: bool) -> Text | None:
        """None when the set has no case to score. Answers are judged only if the search cannot show the change."""
        services, name, before = self.call.services, self.agent.name, self.agent.settings
        sides, answers = [Configuration(name, before), Configuration(name, self.after)], not self.changed <= _SEARCH
        try:
            planned = await Runner.of(services, self.scope, self.set, sides, judges_answers=answers, limit=_MOST_CASES)
        except NothingToScore:
            return None
        if not may_pay and (calls := await planned.paid_calls()):
            return self._unmeasured(sum(calls.values()))
        comparison = await before_and_after(
            services, self.scope, name, before, self.after, judges_answers=answers, limit=_MOST_CASES
        )
        if comparison is None:
            return None
        count, k = len(planned.cases), planned.bench.k
        figures = [
            joined([measure_name(measure, k), f"{found.before:.3f} → {found.after:.3f}"], zh=" ")
            for measure, found in comparison.differences.items()
        ]
        where = Text(f"On {counted(count, 'case')} of “{self.set.name}”:", f"在“{self.set.name}”的 {count} 个用例上：")
        verdict = verdict_of(comparison, k, Text("The change", "更改后"))
        notes = errors_note(comparison.before.errors + comparison.after.errors)
        return joined([where, *figures, joined([verdict, *notes, _SAVE])], "\n", "\n")

    def _unmeasured(self, calls: int) -> Text:
        return Text(
            f"Measuring this on “{self.set.name}” takes about {counted(calls, 'model call')}, which may cost money, so "
            "it was not run. To see the figures, add --measure or tick its box in the form. Save without them?",
            f"在“{self.set.name}”上评估约需调用模型 {calls} 次，可能产生费用，因此未运行。"
            "如需查看指标，请加上 --measure 或在表单中勾选。要直接保存吗？",
        )
