"""One turn of a member: its agent reads its mail, with its own earlier turns and nobody else's."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from sparkx.agents import fallback
from sparkx.agents.acting.answering import answer_with_tools
from sparkx.agents.acting.runs import LIMITS
from sparkx.agents.generating import write_answer
from sparkx.agents.history import Exchange
from sparkx.agents.markers import WRITTEN_MARKER
from sparkx.agents.memory.clipping import clipped
from sparkx.agents.turn_state import Events, Turn
from sparkx.conversations import usage
from sparkx.core.tracing import Trace
from sparkx.knowledge import sources
from sparkx.retrieval.found import Found, Hit
from sparkx.retrieval.search import search
from sparkx.runs.budget import BudgetSpent, Kind
from sparkx.tools.person import ASK
from sparkx.workflows.actions import agent
from sparkx.workflows.execution import NodeFailed, Visit
from sparkx.workflows.kinds import Member, Team
from sparkx.workflows.teams import addressing
from sparkx.workflows.teams.mail import Message

_TOKENS_OF_A_MESSAGE, _TOKENS_OF_A_QUERY = 1500, 100


@dataclass(frozen=True, slots=True)
class Share:
    """What a turn may still use of `limit`, which is the team's or the flow's."""

    kind: Kind
    left: int
    limit: int


def as_read(messages: Sequence[Message]) -> str:
    """Without markers, since each member numbers its own sources."""
    return "\n\n".join(
        f"From {each.sender}:\n{clipped(WRITTEN_MARKER.sub('', each.text), _TOKENS_OF_A_MESSAGE)}" for each in messages
    )


async def take_turn(
    team: Team,
    member: Member,
    mail: Sequence[Message],
    earlier: Sequence[Exchange],
    shares: Sequence[Share],
    visit: Visit,
) -> dict[str, Any]:
    visit.step.input = {"member": member.name, "read": [str(each.id) for each in mail]}
    turn = await agent.turn_of(visit, member.agent, as_read(mail))
    spent = (visit.step.state or {}).get("spent", {})
    most = {each: each.left + int(spent.get(each.kind, 0)) for each in shares}
    binding = [each for each in shares if most[each] <= getattr(turn.agent, LIMITS[each.kind])]
    own = {
        "prompt": "\n\n".join(filter(None, [turn.agent.prompt, addressing.instructions(team, member)])),
        "tools": tuple(dict.fromkeys([*turn.agent.tools, ASK, *["files"] * team.files])),
        **{LIMITS[each.kind]: most[each] for each in binding},
    }
    turn.agent, turn.history = turn.agent.model_copy(update=own), earlier
    try:
        return {"text": await agent.run_turn(visit, turn, lambda: _reply(visit, turn, mail))}
    except NodeFailed:
        for each in binding:
            if any(notice.code == f"budget_{each.kind}" for notice in turn.notices):
                raise BudgetSpent(each.kind, each.limit) from None
        raise


async def _reply(visit: Visit, turn: Turn, mail: Sequence[Message]) -> Events:
    found = await _passages(visit, turn, mail)
    async with aclosing(answer_with_tools(turn, found)) as events:
        async for event in events:
            yield event
    if not turn.was_written and turn.status == "answered":
        async with aclosing(
            write_answer(turn, found.hits) if found.hits else fallback.from_own_knowledge(turn)
        ) as plain:
            async for event in plain:
                yield event


async def _passages(visit: Visit, turn: Turn, mail: Sequence[Message]) -> Found:
    """Those that its mail cites come first, if its agent may read them, so that it can check them and cite them on."""
    if not turn.scope.levels:
        return Found()
    numbers = dict.fromkeys(int(n) for each in mail for n in WRITTEN_MARKER.findall(each.text))
    named = [visit.turn.prompted[n - 1].source.chunk_id for n in numbers if 0 < n <= len(visit.turn.prompted)]
    cited = list((await sources.of_chunks(turn.db, turn.scope, named)).values())
    query = clipped(" ".join(WRITTEN_MARKER.sub("", each.text) for each in mail[::-1]), _TOKENS_OF_A_QUERY)
    with usage.charged_to(turn.scope.principal, visit.turn.agent_name, turn.trace.id):
        found = await search(turn.db, turn.models, turn.scope, query, turn.agent, Trace(), turn.filters)
    turn.embedder = found.embedder
    if not cited:
        return found
    turn.agent = turn.agent.model_copy(update={"evidence": "off"})
    others = (hit for hit in found.hits if hit.source.parent_id not in {each.parent_id for each in cited})
    return replace(found, hits=[*(Hit(each, 1.0, None) for each in cited), *others])
