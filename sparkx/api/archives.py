"""Knowledge bases as files."""

from dataclasses import replace
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from sparkx.api.caller import Commander
from sparkx.api.commands import result_of
from sparkx.api.transfers import DOWNLOAD, UPLOAD, sent_file
from sparkx.commands import kb_download
from sparkx.commands.line import command_line

router = APIRouter(prefix="/kbs")


class ImportReply(BaseModel):
    kb: str
    documents: int
    chunks: int
    vectors: Literal["kept", "queued", "made", "none"] = Field(
        description="kept with the same embedder; queued, then made, with another; none while there is no embedder."
    )


@router.get("/{kb}/archive", response_class=Response, responses=DOWNLOAD)
async def export_base(call: Commander, kb: str) -> Response:
    """The whole knowledge base as one file. For its owners."""
    return await kb_download.download(call, kb)


@router.post("/import", openapi_extra=UPLOAD)
async def import_base(request: Request, call: Commander, name: str | None = None) -> ImportReply:
    """Make a knowledge base from an archive, under its own name unless `name` gives another."""
    async with sent_file(request) as sent:
        result = await result_of(request, replace(call, attachments=[sent]), command_line("kb import", name=name))
    return ImportReply(**result.data)
