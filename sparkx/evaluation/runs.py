"""Runs. Each result is stored as it comes, so a run that is stopped or killed keeps what it has."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.access.scope import Scope
from sparkx.agents.settings import IDENTITY, AgentSettings
from sparkx.core.errors import InvalidInput
from sparkx.core.events import Usage
from sparkx.core.text import Text
from sparkx.evaluation import cases, sets
from sparkx.evaluation.cases import Case
from sparkx.evaluation.figures import Comparison, compared
from sparkx.evaluation.measuring import Bench, Configuration, Outcome
from sparkx.evaluation.sets import EvalSet
from sparkx.services import Services
from sparkx.storage.database import Database

# A run is read by everyone who reads its set, and they may have no access to its agent.
_UNRECORDED = {*IDENTITY, "prompt", "kbs", "documents"}


@dataclass(frozen=True, slots=True)
class Run:
    id: int
    set_id: int
    agent: str
    changes: Mapping[str, Any]
    settings: Mapping[str, Any]
    judges_answers: bool
    k: int
    finished: bool
    created_at: datetime


class Runner:
    """Runs the same cases under one or more configurations. `runs` and `outcomes` are in their order."""

    def __init__(self, bench: Bench, chosen: Sequence[Case], configurations: Sequence[Configuration]) -> None:
        self.bench, self.cases, self.configurations = bench, chosen, configurations
        self.runs: list[Run] = []
        self.outcomes: list[list[Outcome]] = [[] for _ in configurations]

    @classmethod
    async def of(
        cls,
        services: Services,
        scope: Scope,
        chosen: EvalSet,
        configurations: Sequence[Configuration],
        *,
        judges_answers: bool,
        limit: int | None = None,
    ) -> "Runner":
        """With a `limit`, the cases are taken at even steps through the set. A flow is always judged by answers."""
        judges_answers |= any(each.is_flow for each in configurations)
        bench = Bench(services, scope, chosen, judges_answers, max(each.settings.top_k for each in configurations))
        usable = [case for case in await cases.of_set(services.db, scope, chosen) if bench.can_score(case)]
        if not usable:
            raise NothingToScore(chosen)
        count = min(limit or len(usable), len(usable))
        return cls(bench, [usable[n * len(usable) // count] for n in range(count)], configurations)

    async def paid_calls(self) -> dict[str, int]:
        return await self.bench.paid_calls(len(self.cases), self.configurations)

    async def steps(self) -> AsyncGenerator[int, None]:
        """Yields the number of cases done. A case goes to every configuration at once, so it is embedded once."""
        db = self.bench.services.db
        self.runs = [await _start(db, self.bench, each) for each in self.configurations]
        sides = list(zip(self.runs, self.configurations, self.outcomes, strict=True))
        for done, case in enumerate(self.cases):
            yield done
            # They take turns to go first, because the second finds the database's caches warm.
            for run, configuration, outcomes in sides[:: -1 if done % 2 else 1]:
                outcomes.append(await self.bench.measure(case, configuration))
                await _save(db, run, case, outcomes[-1])
        await db.execute("UPDATE eval_runs SET finished = true WHERE id = ANY(%s)", [[run.id for run in self.runs]])

    async def comparison(self) -> Comparison:
        return await asyncio.to_thread(compared, *self.outcomes)


class NothingToScore(InvalidInput):
    def __init__(self, chosen: EvalSet) -> None:
        super().__init__(
            Text(
                f"No case of “{chosen.name}” names a right document. Add some in /eval show, or run with --answers.",
                f"“{chosen.name}”中没有标明正确文档的用例。请在 /eval show 中补充，或加上 --answers 运行。",
            )
        )


async def before_and_after(
    services: Services,
    scope: Scope,
    agent: str,
    before: AgentSettings,
    after: AgentSettings,
    *,
    judges_answers: bool = False,
    limit: int | None = None,
) -> Comparison | None:
    """What a change of settings does on the agent's test set, or None if the scope has no usable set tied to it.

    It asks nobody before it calls a model. Use `Runner` to show progress or the number of calls.
    """
    if not (chosen := await sets.of_agent(services.db, scope, agent)):
        return None
    changes = {
        name: value for name, value in after.model_dump(exclude=_UNRECORDED).items() if value != getattr(before, name)
    }
    sides = [Configuration(agent, before), Configuration(agent, after, changes)]
    try:
        runner = await Runner.of(services, scope, chosen, sides, judges_answers=judges_answers, limit=limit)
    except NothingToScore:
        return None
    async for _ in runner.steps():
        pass
    return await runner.comparison()


async def of_set(db: Database, chosen: EvalSet) -> list[Run]:
    """Newest first."""
    return await db.records(Run, "SELECT * FROM eval_runs WHERE set_id = %s ORDER BY id DESC", [chosen.id])


async def results(db: Database, run: Run, shown: Sequence[Case]) -> list[tuple[Case, Outcome]]:
    """Only those of the cases given, so that no figure tells of a case that the reader may not see."""
    rows = await db.rows("SELECT case_id, outcome FROM eval_results WHERE run_id = %s", [run.id])
    stored = {row["case_id"]: row["outcome"] for row in rows}
    return [(case, _restored(stored[case.id])) for case in shown if case.id in stored]


async def _start(db: Database, bench: Bench, configuration: Configuration) -> Run:
    settings = Jsonb(configuration.settings.model_dump(mode="json", exclude=_UNRECORDED))
    [run] = await db.records(
        Run,
        "INSERT INTO eval_runs (set_id, agent, changes, settings, judges_answers, k)"
        " VALUES (%s, %s, %s, %s, %s, %s) RETURNING *",
        [bench.set.id, configuration.agent, Jsonb(configuration.changes), settings, bench.judges_answers, bench.k],
    )
    return run


async def _save(db: Database, run: Run, case: Case, outcome: Outcome) -> None:
    # The case or the whole set may have been deleted meanwhile.
    await db.execute(
        "INSERT INTO eval_results SELECT %s, id, %s FROM eval_cases WHERE id = %s FOR KEY SHARE",
        [run.id, Jsonb(asdict(outcome)), case.id],
    )


def _restored(stored: dict[str, Any]) -> Outcome:
    usage, error = Usage(**stored.pop("usage")), stored.pop("error")
    return Outcome(usage=usage, error=error and Text.from_json(error), **stored)
