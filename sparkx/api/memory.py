"""What agents remember of the caller. An end user has no commands, so this is their way to see and erase it."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel

from sparkx.agents.memory import facts
from sparkx.api.caller import Asker
from sparkx.core.errors import NotFound
from sparkx.core.text import Text

router = APIRouter(prefix="/memory")


class FactReply(BaseModel):
    id: int
    agent: str
    part: facts.Part
    text: str


class Facts(BaseModel):
    facts: list[FactReply]


@router.get("")
async def list_facts(call: Asker) -> Facts:
    """The long-term facts about the caller."""
    return Facts(facts=[FactReply(**asdict(fact)) for fact in await facts.of_user(call.db, call.principal.id)])


@router.delete("", status_code=204)
async def forget_all_facts(call: Asker) -> None:
    """Forget them all. Conversations stay."""
    await facts.forget(call.db, call.principal.id)


@router.delete("/{fact_id}", status_code=204)
async def forget_fact(call: Asker, fact_id: Annotated[int, Path(ge=1, lt=2**31)]) -> None:
    """Forget one."""
    if not await facts.forget(call.db, call.principal.id, fact_id):
        raise NotFound(
            Text(
                f"You have no fact {fact_id}. /api/v1/memory lists yours.",
                f"没有编号为 {fact_id} 的记忆。可通过 /api/v1/memory 查看。",
            )
        )
