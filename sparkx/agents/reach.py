"""Whether someone can see a document, and by which ways."""

from collections.abc import Mapping
from dataclasses import dataclass

from sparkx.access import grants, groups, publications
from sparkx.access.grants import Holder, Level, Resource
from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, load_scope
from sparkx.access.users import User
from sparkx.agents import store
from sparkx.storage.database import Database


@dataclass(frozen=True, slots=True)
class Reach:
    """`own` is what they read anywhere. `through` has what they read with each agent that a base is published by."""

    own: Scope
    through: Mapping[str, Scope]

    @property
    def scopes(self) -> list[Scope]:
        return [self.own, *self.through.values()]


@dataclass(frozen=True, slots=True)
class Held:
    """`chain` leads from a group of the person's own up to the holder. It is empty for a grant by name."""

    holder: Holder
    level: Level
    chain: list[str]


async def reach_of(db: Database, principal: Principal) -> Reach:
    """The very scopes that their searches and turns get."""
    through = {}
    for agent in await store.usable_agents(db, principal):
        if published := await publications.bases_of(db, agent.id):
            scope = await store.scope_of(db, await load_scope(db, principal, agent=agent.name), agent.settings)
            through[agent.name] = scope.narrowed_to(published)
    return Reach(await load_scope(db, principal), through)


async def held_by(db: Database, user: User, resource: Resource) -> list[Held]:
    """The grants on the resource that count for this person, highest first. Each has its shortest chain."""
    tree = await groups.tree(db)
    upwards = [tree.names(group.id)[::-1] for group in tree.groups.values() if group.name in user.groups]
    found = []
    for holder, level in (await grants.held_on(db, resource)).items():
        if holder.kind == "user":
            chains: list[list[str]] = [[]] * (holder.id == user.id)
        else:
            chains = [each[: each.index(holder.name) + 1] for each in upwards if holder.name in each]
        if chains:
            found.append(Held(holder, level, min(chains, key=len)))
    return found
