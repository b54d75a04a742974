"""MCP over streamable HTTP, without sessions: the key is checked anew on every request."""

from http import HTTPStatus

from fastapi import APIRouter, HTTPException, Request, Response

from sparkx.api.caller import AnyKey
from sparkx.api.hanging_up import while_connected

router = APIRouter(include_in_schema=False)


@router.api_route("/mcp", methods=["POST", "GET", "DELETE"])
@router.api_route("/mcp/", methods=["POST", "GET", "DELETE"])
async def speak_mcp(request: Request, call: AnyKey) -> Response:
    """Each tool checks its own scope."""
    if request.method != "POST":
        # This is how the protocol says that a server has no stream of its own, and no session to end.
        raise HTTPException(HTTPStatus.METHOD_NOT_ALLOWED, headers={"Allow": "POST"})
    from sparkx.api.mcp_server.session import reply_to

    return await while_connected(request, reply_to(request, await request.body(), call))
