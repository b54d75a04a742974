"""Whether someone can see a document, and by which ways."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from sparkx.access import grants, groups, publications
from sparkx.access.grants import Holder, Level, Resource
from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, history_scope, load_scope, visible
from sparkx.access.users import User
from sparkx.agents import store
from sparkx.conversations.cited import was_cited
from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.knowledge.sources import Source, open_source
from sparkx.storage.database import Database

_UNAVAILABLE = Text("This source is no longer available.", "该来源已不再提供。")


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
    for agent in await store.askable(db, principal):
        if published := await publications.bases_of(db, agent.id):
            scope = await store.scope_of(db, await load_scope(db, principal, agent=agent.name), agent.settings)
            through[agent.name] = scope.narrowed_to(published)
    return Reach(await load_scope(db, principal), through)


async def findable(db: Database, principal: Principal, conversation_id: UUID | None) -> Scope:
    """All that one search or another can give them: of a published base, only what its agent searches."""
    own = await load_scope(db, principal, conversation_id)
    if not await publications.has_base_beyond(db, own.levels):
        return own
    through = (await reach_of(db, principal)).through.values()
    lent = {base for scope in through for base in scope.levels} - set(own.levels)
    left_out = set(await db.column("SELECT id FROM documents WHERE kb_id = ANY(%s::int[])", [list(lent)]))
    for scope in through:
        left_out -= set(await db.column(f"SELECT id FROM documents WHERE {visible('kb_id', 'id')}", scope.params))
    return Scope(principal, {**dict.fromkeys(lent, Level.READER), **own.levels}, own.hidden_documents | left_out)


async def source_for(db: Database, principal: Principal, conversation_id: UUID | None, chunk_id: int) -> Source:
    """Chunks are numbered in order, so someone with no grant must not count through a base and its old versions."""
    if await was_cited(db, principal, chunk_id):
        with suppress(NotFound):
            return await open_source(db, await history_scope(db, principal, conversation_id), chunk_id)
    if principal.is_guest:
        raise NotFound(_UNAVAILABLE)
    with suppress(NotFound):
        return await open_source(db, await load_scope(db, principal, conversation_id), chunk_id)
    source = await open_source(db, await findable(db, principal, conversation_id), chunk_id)
    if not (source.is_current and source.is_enabled):
        raise NotFound(_UNAVAILABLE)
    return source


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
