"""Flows, their drafts and versions. Each is also a row of `agents`, which gives it a name, grants and a profile."""

from dataclasses import dataclass
from datetime import datetime

from psycopg.types.json import Jsonb

from sparkx.access.grants import Level
from sparkx.access.principal import Principal
from sparkx.agents import store as agents
from sparkx.agents.store import Agent
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sparkx.core.names import checked_name, did_you_mean
from sparkx.core.text import Text, joined, storable
from sparkx.storage.database import Database
from sparkx.workflows import definition
from sparkx.workflows.references import Author

RESEARCH = "research"
"""The flow that /research runs."""

BLANK = """\
format: 1
nodes:
  start:
    kind: start
    at: [60, 200]
"""
_MOST_FAULTS_NAMED = 8


class Faulty(InvalidInput):
    code = "faulty_flow"

    def __init__(self, faults: list[definition.Fault]) -> None:
        lead = Text("Mend the flow's faults first.", "请先修正流程中的问题。")
        super().__init__(joined([lead, *(each.named for each in faults[:_MOST_FAULTS_NAMED])], "\n", "\n"))


@dataclass(frozen=True, slots=True)
class Draft:
    """`revision` rises with each save. `published` is the number of the version in use."""

    text: str
    revision: int
    published: int | None
    is_changed: bool
    is_example: bool


@dataclass(frozen=True, slots=True)
class Published:
    number: int
    text: str
    author: str | None
    created_at: datetime


async def get(db: Database, principal: Principal, name: str, needed: Level = Level.READER) -> Agent:
    held = await agents.held_flows(db, principal)
    flow = next((each for each in held if each.name.lower() == storable(name).strip().lower()), None)
    if flow is None:
        missing = Text(f"You have no flow named “{name[:80]}”.", f"您没有名为“{name[:80]}”的流程。")
        hint = did_you_mean(name, [each.name for each in held], Text("/flow lists yours.", "可用 /flow 查看。"))
        raise NotFound(joined([missing, hint]))
    if flow.level < needed:
        raise Forbidden(
            Text(f"You may only run “{flow.name}”. Ask its owner.", f"您只能运行“{flow.name}”。请联系其所有者。")
        )
    return flow


async def draft_of(db: Database, flow: Agent) -> Draft:
    [draft] = await db.records(
        Draft,
        "SELECT draft AS text, revision, published, draft IS DISTINCT FROM v.text AS is_changed, is_example"
        " FROM flows f JOIN agents a ON a.id = f.id LEFT JOIN flow_versions v ON flow_id = f.id AND number = published"
        " WHERE f.id = %s",
        [flow.id],
    )
    return draft


async def readable_text(db: Database, principal: Principal, name: str) -> str:
    """The draft for its editors. An example's published version is there for all to learn from."""
    flow = await get(db, principal, name)
    draft = await draft_of(db, flow)
    if flow.level == Level.READER and draft.is_example:
        return next(each.text for each in await versions(db, flow) if each.number == draft.published)
    await get(db, principal, name, Level.EDITOR)
    return draft.text


async def create(db: Database, owner: Principal, name: str, text: str) -> Agent:
    name = checked_name(name)
    definition.data_of(text)
    async with db.transaction() as tx:
        add = "INSERT INTO agents (name, owner_id) VALUES (%s, %s) ON CONFLICT DO NOTHING RETURNING id"
        if (flow_id := await tx.value(add, [name, owner.id])) is None:
            raise name_taken(name)
        await tx.execute("INSERT INTO flows (id, draft) VALUES (%s, %s)", [flow_id, storable(text)])
        return await get(tx, owner, name)


def name_taken(name: str) -> Conflict:
    return Conflict(
        Text(
            f"A flow or an agent named “{name}” exists. Choose another name.",
            f"已有名为“{name}”的流程或智能体，请换一个名称。",
        )
    )


async def save(db: Database, flow: Agent, text: str, revision: int | None = None) -> None:
    """A draft may have faults. With `revision`, it is refused if somebody has saved since."""
    definition.data_of(text)
    if not await db.execute(
        "UPDATE flows SET draft = %(text)s, revision = revision + (draft <> %(text)s)::int"
        " WHERE id = %(id)s AND revision = coalesce(%(revision)s, revision)",
        {"id": flow.id, "text": storable(text), "revision": revision},
    ):
        raise changed_elsewhere()


def changed_elsewhere() -> Conflict:
    return Conflict(
        Text(
            "The draft was changed elsewhere. Reload to get that version, or save yours over it.",
            "草稿已在别处被修改。请刷新以获取该版本，或用您的版本覆盖。",
        )
    )


async def publish(author: Author, revision: int | None = None) -> int:
    """The number of the version that is now in use."""
    db, flow, principal = author.runtime.db, author.flow, author.principal
    assert flow
    draft = await draft_of(db, flow)
    if revision not in (None, draft.revision):
        raise changed_elsewhere()
    if faults := await author.faults(draft.text):
        raise Faulty(faults)
    settings = definition.read(draft.text).heading.model_dump()
    async with db.transaction() as tx:
        await tx.execute("UPDATE agents SET settings = %s WHERE id = %s", [Jsonb(settings), flow.id])
        number: int = await tx.value(
            "INSERT INTO flow_versions (flow_id, number, text, author_id, is_trusted)"
            " SELECT %s, coalesce(max(number), 0) + 1, %s, %s, %s FROM flow_versions WHERE flow_id = %s"
            " RETURNING number",
            [flow.id, draft.text, principal.id, principal.is_admin, flow.id],
        )
        await tx.execute("UPDATE flows SET published = %s WHERE id = %s", [number, flow.id])
    return number


async def unpublish(db: Database, flow: Agent) -> None:
    await db.execute("UPDATE flows SET published = NULL WHERE id = %s", [flow.id])


async def versions(db: Database, flow: Agent) -> list[Published]:
    """Newest first."""
    return await db.records(
        Published,
        "SELECT number, text, u.name AS author, v.created_at FROM flow_versions v LEFT JOIN users u ON u.id = author_id"
        " WHERE flow_id = %s ORDER BY number DESC",
        [flow.id],
    )
