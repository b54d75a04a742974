"""Test sets. One with a base is shared with the editors who read that base; one without is its owner's."""

from dataclasses import dataclass

from sparkx.access import grants
from sparkx.access.grants import Level
from sparkx.access.scope import Scope
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.names import checked_name, did_you_mean
from sparkx.core.text import Text, joined
from sparkx.storage.database import Database

_SELECT = """
    SELECT s.id, s.name, s.owner_id, s.kb_id, b.name AS kb, a.name AS agent
    FROM eval_sets s LEFT JOIN knowledge_bases b ON b.id = s.kb_id LEFT JOIN agents a ON a.id = s.agent_id
    WHERE s.kb_id = ANY(%(bases)s::int[]) OR s.kb_id IS NULL AND (%(admin)s OR s.owner_id = %(user)s)
    ORDER BY s.id DESC
"""


@dataclass(frozen=True, slots=True)
class EvalSet:
    id: int
    name: str
    owner_id: int | None
    kb_id: int | None
    kb: str | None
    agent: str | None

    @property
    def agent_name(self) -> str:
        return self.agent or DEFAULT_AGENT

    @property
    def kbs(self) -> list[str]:
        return [self.kb] if self.kb else []

    def searched(self, scope: Scope) -> Scope:
        return scope.narrowed_to({self.kb_id}) if self.kb_id else scope

    def level_of(self, scope: Scope) -> Level:
        """Its maker owns it, and others hold the role that they hold on its base."""
        if scope.principal.is_admin or scope.principal.id == self.owner_id:
            return Level.OWNER
        return scope.levels.get(self.kb_id or 0, Level.READER)


async def readable(db: Database, scope: Scope) -> list[EvalSet]:
    """Newest first."""
    viewer = {"bases": list(scope.levels), "admin": scope.principal.is_admin, "user": scope.principal.id}
    return await db.records(EvalSet, _SELECT, viewer)


async def find(db: Database, scope: Scope, name: str) -> EvalSet | None:
    wanted = checked_name(name).lower()
    return next((each for each in await readable(db, scope) if each.name.lower() == wanted), None)


async def get(db: Database, scope: Scope, name: str, needed: Level = Level.READER) -> EvalSet:
    found = await find(db, scope, name)
    if found is None:
        missing = Text(f"You have no test set named “{name}”.", f"您没有名为“{name}”的测试集。")
        listing = Text("/eval lists them.", "可用 /eval 查看测试集。")
        raise NotFound(joined([missing, did_you_mean(name, [s.name for s in await readable(db, scope)], listing)]))
    if found.level_of(scope) < needed:
        raise grants.lacking(needed, found.kb)
    return found


async def of_agent(db: Database, scope: Scope, agent: str) -> EvalSet | None:
    """The newest of those tied to the agent."""
    return next((each for each in await readable(db, scope) if each.agent == agent), None)


async def create(db: Database, scope: Scope, name: str, kb_id: int | None, agent: str | None) -> EvalSet:
    name = checked_name(name)
    if not await db.execute(
        "INSERT INTO eval_sets (name, owner_id, kb_id, agent_id)"
        " VALUES (%s, %s, %s, (SELECT id FROM agents WHERE name = %s)) ON CONFLICT DO NOTHING",
        [name, scope.principal.id, kb_id, agent],
    ):
        raise Conflict(
            Text(f"A test set named “{name}” exists. Choose another name.", f"已有名为“{name}”的测试集，请换一个名称。")
        )
    return await get(db, scope, name)


async def tie(db: Database, chosen: EvalSet, kb_id: int | None, agent: str | None) -> None:
    await db.execute(
        "UPDATE eval_sets SET kb_id = %s, agent_id = (SELECT id FROM agents WHERE name = %s) WHERE id = %s",
        [kb_id, agent, chosen.id],
    )


async def delete(db: Database, chosen: EvalSet) -> None:
    await db.execute("DELETE FROM eval_sets WHERE id = %s", [chosen.id])
