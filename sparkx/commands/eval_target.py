"""The test set that a command puts cases into."""

from dataclasses import dataclass

from sparkx.access.grants import Level
from sparkx.access.scope import Scope
from sparkx.agents.store import usable
from sparkx.commands.call import Call
from sparkx.evaluation import sets
from sparkx.evaluation.sets import EvalSet
from sparkx.knowledge import bases
from sparkx.storage.database import Database


@dataclass(frozen=True)
class Target:
    """A new set is made only when there is something to put in it."""

    scope: Scope
    name: str
    existing: EvalSet | None
    kb_id: int | None
    agent: str | None

    @classmethod
    async def of(cls, call: Call, name: str, kb: str | None = None, agent: str | None = None) -> "Target":
        """A set that exists keeps the base and the agent that are not given."""
        scope = await call.scope()
        kb_id = (await bases.get(call.db, scope, kb)).id if kb else None
        if agent:
            agent = (await usable(call.db, call.principal, agent)).name
        if not (found := await sets.find(call.db, scope, name)):
            return cls(scope, name, None, kb_id, agent)
        target = cls(scope, found.name, found, kb_id or found.kb_id, agent or found.agent)
        moves = (target.kb_id, target.agent) != (found.kb_id, found.agent)
        await sets.get(call.db, scope, name, Level.OWNER if moves else Level.EDITOR)
        return target

    @property
    def searched(self) -> Scope:
        return self.scope.narrowed_to({self.kb_id}) if self.kb_id else self.scope

    async def made(self, db: Database) -> EvalSet:
        if self.existing is None:
            return await sets.create(db, self.scope, self.name, self.kb_id, self.agent)
        await sets.tie(db, self.existing, self.kb_id, self.agent)
        return await sets.get(db, self.scope, self.name)
