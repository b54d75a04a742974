"""A knowledge base's archive. Rights are checked when the link is followed, as a card outlives them."""

from fastapi import APIRouter, Response

from sparkx.chat.login import reader
from sparkx.commands import kb_download
from sparkx.commands.call import Call
from sparkx.services import Services


def archive_routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/chat/kbs/{kb}/archive")
    async def archive(kb: str) -> Response:
        return await kb_download.download(Call(services, reader(), "chat"), kb)

    return router
