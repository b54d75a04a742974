"""Knowledge bases and their documents. Adding and deleting are commands, so they have the same checks and audit."""

import asyncio
import hashlib
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from sparkx.access.grants import Level
from sparkx.api.caller import DocumentKeeper
from sparkx.api.commands import result_of
from sparkx.api.retries import REPLAYED, RetryKey, claimed
from sparkx.api.transfers import DOWNLOAD, UPLOAD, sent_file
from sparkx.commands import doc, states
from sparkx.commands.call import Call
from sparkx.commands.common import named_document
from sparkx.commands.events import Result
from sparkx.commands.line import command_line
from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Language, joined, say, storable
from sparkx.knowledge import bases, documents
from sparkx.knowledge.documents import Document, Filter
from sparkx.tools.workspace import serving

router = APIRouter(prefix="/kbs")


class BaseReply(BaseModel):
    name: str
    description: str
    role: str = Field(description="reader, editor or owner.")
    documents: int
    chunks: int
    indexing: int
    failed: int


class Bases(BaseModel):
    kbs: list[BaseReply]


class DocumentReply(BaseModel):
    kb: str
    document: str
    status: Literal["queued", "reading", "embedding", "ready", "partial", "disabled", "failed", "cancelled", "replaced"]
    error: str | None
    warnings: list[str]
    version: int
    size: int = Field(description="In bytes.")
    added_at: datetime
    pages: int | None
    unread_pages: list[int]
    chunks: int
    restricted: bool
    metadata: dict[str, str]


class Documents(BaseModel):
    documents: list[DocumentReply]
    total: int


class DocumentText(BaseModel):
    text: str = Field(description="Markdown.")


class UploadReply(BaseModel):
    document: str
    status: str = Field(description="queued, reading, embedding, then ready; or partial if some pages were unreadable.")
    warnings: list[str] = []


@router.get("")
async def list_bases(call: DocumentKeeper) -> Bases:
    """The knowledge bases that the caller may read."""
    scope = await call.scope()
    contents = await bases.contents(call.db, scope)
    return Bases(
        kbs=[
            BaseReply(**asdict(base), **asdict(contents[base.id]), role=scope.levels[base.id].name.lower())
            for base in await bases.readable(call.db, scope)
        ]
    )


@router.get("/{kb}/documents")
async def list_documents(
    call: DocumentKeeper,
    kb: str,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    only: Filter | None = None,
) -> Documents:
    """Newest first."""
    scope = await bases.narrow(call.db, await call.scope(), [kb])
    found = await documents.in_scope(call.db, scope, only=only, limit=limit, offset=offset)
    total = await documents.count(call.db, scope, only)
    return Documents(documents=[_described(each, call.language) for each in found], total=total)


@router.post("/{kb}/documents", openapi_extra=UPLOAD)
async def upload(
    request: Request,
    response: Response,
    call: DocumentKeeper,
    kb: str,
    wait: bool = False,
    records: bool = False,
    key: RetryKey = None,
) -> UploadReply:
    """Add a file. With `records`, each row of a JSON Lines or CSV file becomes a document."""
    line = command_line("doc add", kb, wait=wait, records=records)
    async with (
        sent_file(request) as sent,
        claimed(call, key, line, sent.name, key and await asyncio.to_thread(_digest, sent.path)) as claim,
    ):
        if claim and claim.earlier:
            response.headers.update(REPLAYED)
            return UploadReply(**claim.earlier)
        reply = _added(await result_of(request, replace(call, attachments=[sent]), line), sent.name, records)
        if claim:
            await claim.note(reply.model_dump())
        return reply


@router.get("/{kb}/documents/{name:path}")
async def show_document(call: DocumentKeeper, kb: str, name: str) -> DocumentReply:
    """The state of its latest version."""
    return _described(await _readable(call, kb, name), call.language)


@router.delete("/{kb}/documents/{name:path}", status_code=204)
async def delete_document(request: Request, call: DocumentKeeper, kb: str, name: str) -> None:
    """Delete it with all its versions."""
    await result_of(request, call, command_line("doc delete", kb, name, yes=True))


# A name may hold slashes, so what is wanted of the document comes before it.
@router.get("/{kb}/texts/{name:path}")
async def read_text(call: DocumentKeeper, kb: str, name: str) -> DocumentText:
    """The version that answers, as SparkX read it. 409 until there is one."""
    return DocumentText(**(await doc.text(call, kb, storable(name))).data)


@router.get("/{kb}/originals/{name:path}", response_class=FileResponse, responses=DOWNLOAD)
async def download_original(call: DocumentKeeper, kb: str, name: str) -> FileResponse:
    """The file that was added last."""
    document = await _readable(call, kb, name)
    return serving.response(document.name, await call.services.blobs.fetch(document.blob), download=True)


async def _readable(call: Call, kb: str, name: str) -> Document:
    return await named_document(call, kb, storable(name), Level.READER)


def _described(document: Document, language: Language) -> DocumentReply:
    worded = {
        "error": document.error and say(document.error, language),
        "warnings": [say(warning, language) for warning in document.warnings],
    }
    return DocumentReply(**states.as_data(document) | worded, size=document.size, added_at=document.added_at)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _added(result: Result, name: str, records: bool) -> UploadReply:
    if failed := next((row for table in result.tables for row in table.rows if row.tone == "error"), None):
        raise UnreadableFile(joined([failed.cells[0], failed.cells[-1]], ": ", "："))
    added = result.data["documents"]
    status = next((each["status"] for each in added if each["status"] != "ready"), "ready")
    warnings = [warning for each in added for warning in each["warnings"]]
    return UploadReply(
        document=name if records or not added else added[0]["document"], status=status, warnings=warnings
    )
