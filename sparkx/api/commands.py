"""Commands."""

from collections.abc import Mapping
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field

from sparkx.api.caller import Commander
from sparkx.commands.call import Call
from sparkx.commands.events import Progress, Result
from sparkx.commands.plain import as_text, result_or_error
from sparkx.commands.registry import Registry
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

router = APIRouter()


class CommandFailed(InvalidInput):
    code = "command_failed"


class CommandRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    line: str = Field(examples=["kb create hr"])
    values: dict[str, str | int | bool] = Field({}, description="Entries of the command's form, such as a model's key.")


class CommandReply(BaseModel):
    text: str
    data: dict[str, Any]


@router.post("/commands")
async def run_command(request: Request, call: Commander, body: CommandRequest) -> CommandReply:
    """Run one command as the key's user."""
    result = await result_of(request, call, body.line, body.values)
    if result.tone == "error":
        raise CommandFailed(Text(as_text(result, "en"), as_text(result, "zh")))
    return CommandReply(text=as_text(result, call.language), data=dict(result.data))


async def result_of(request: Request, call: Call, line: str, values: Mapping[str, Any] | None = None) -> Result:
    registry: Registry = request.app.state.registry
    async with aclosing(registry.run(call, line, values)) as events:
        return result_or_error(await anext(event async for event in events if not isinstance(event, Progress)))
