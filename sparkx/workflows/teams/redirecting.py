"""A person's word to one member of a team that is at work, or waits."""

from uuid import uuid4

from sparkx.access.principal import Principal
from sparkx.agents import flows
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.retrieval.search import checked_query
from sparkx.runs import calls, decisions, store
from sparkx.runs.decisions import Decision
from sparkx.runs.store import OPEN, Run
from sparkx.storage.database import Database
from sparkx.workflows import steps
from sparkx.workflows.steps import Step
from sparkx.workflows.teams import mail
from sparkx.workflows.teams.mail import PERSON, Message
from sparkx.workflows.teams.meeting import MEMBER, calls_of

_OVER = Text("That team has finished. Ask its flow again.", "该团队已经结束。请重新向其流程提问。")


def member_named(found: list[Step], name: str) -> tuple[Step, str]:
    """With its team's step. Of teams that share the name, the one that began last."""
    known = {
        member.casefold(): (step, member)
        for step in found
        if step.kind == "team" and step.input
        for member in step.input["members"]
    }
    if name.strip().casefold() not in known:
        missing = Text(f"This run has no member “{name[:80]}”.", f"此运行中没有成员“{name[:80]}”。")
        listing = Text("/run show draws its team, if it has one.", "若有团队，可用 /run show 查看。")
        raise NotFound(joined([missing, did_you_mean(name, [member for _, member in known.values()], listing)]))
    return known[name.strip().casefold()]


async def redirect(db: Database, principal: Principal, run: Run, name: str, text: str, door: str) -> Run:
    """A member that waits gets it in place of the reply or the approval. Any other reads it in its next turn."""
    text = checked_query(text)
    async with db.transaction() as tx:
        await tx.execute("SELECT FROM runs WHERE id = %s FOR NO KEY UPDATE", [run.id])
        run, found = await store.get(tx, principal, run.id), await steps.of_run(tx, run.id)
        team, member = member_named(found, name)
        if team.port or run.status not in OPEN or "ended" in (team.state or {}):
            raise Conflict(_OVER)
        turns = [step for step in found if step.kind == MEMBER and step.key.startswith(f"{team.key}/")]
        own = {each for step in turns if step.input and step.input["member"] == member for each in calls_of(step)}
        made = await calls.of_run(tx, run.id) if run.status == "needs_input" else []
        waiting = [call for call in made if call.id in own and call.status in ("waiting", "asking")]
        await mail.post(tx, run.id, Message(uuid4(), team.key, PERSON, [member], text, is_mail=not waiting))
        for call in waiting:
            if call.status == "asking":
                call.status, call.result = "done", text
                await calls.save(tx, call)
            else:
                decisions.apply(decision := Decision(call.id, "reject", door, note=text), call)
                await decisions.record(tx, principal, decision, call)
        return await flows.queued_unless_undecided(tx, principal, run) if waiting else run
