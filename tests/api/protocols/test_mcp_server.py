"""SparkX's own MCP server, through the official client."""

import json
from contextlib import asynccontextmanager

import httpx
import pytest
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

pytestmark = pytest.mark.slow

LEAVE = "How much annual leave do staff get?"


@asynccontextmanager
async def connected(office, key, **headers):
    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {key}", **headers}, timeout=60) as http,
        streamable_http_client(f"{office.url}/mcp", http_client=http) as (read, write, session_id),
        ClientSession(read, write) as session,
    ):
        assert (await session.initialize()).serverInfo.name == "SparkX"
        assert session_id() is None
        yield session


async def called(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert not result.isError, result.content
    assert json.loads(result.content[0].text) == result.structuredContent
    return result.structuredContent


async def refusal(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert result.isError
    return result.content[0].text


def post(office, key, tool, timeout=30, **arguments):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    headers = {"Authorization": f"Bearer {key}", "Accept": "application/json, text/event-stream"}
    return httpx.post(f"{office.url}/mcp", json=body, headers=headers, timeout=timeout)


async def test_search_then_read_then_ask(office):
    async with connected(office, office.ann) as session:
        assert [tool.name for tool in (await session.list_tools()).tools] == ["search", "read", "ask"]
        [best] = (await called(session, "search", query="住宿报销多少", top_k=1, kbs=None))["results"]
        read = await called(session, "read", kb=best["kb"], document=best["document"])
        assert (read["document"], read["parts"], "最多报销 500 元" in read["text"]) == ("报销.md", 1, True)
        office.model.reply("Staff get 10 days of annual leave [1].")
        first = await called(session, "ask", question=LEAVE)
        assert [(each["document"], each["page"]) for each in first["citations"]] == [("handbook.pdf", 2)]
        again = await called(session, "ask", question="Thanks", conversation_id=first["conversation_id"])
        assert again["conversation_id"] == first["conversation_id"]


async def test_a_long_document_is_read_in_parts(office):
    sections = [f"## Rule {n}\n\n" + f"Vehicle rule {n} concerns the fleet. " * 40 for n in range(20)]
    office.add("board", "fleet.md", "\n\n".join(sections))
    async with connected(office, office.key(user="admin")) as session:
        parts = (await called(session, "read", document="board/fleet.md"))["parts"]
        texts = [(await called(session, "read", document="fleet.md", part=n + 1))["text"] for n in range(parts)]
        assert parts > 1
        assert ["".join(texts).count(f"Vehicle rule {n} ") for n in range(20)] == [40] * 20
        assert f"has {parts} parts" in await refusal(session, "read", document="fleet.md", part=parts + 1)


async def test_a_key_reaches_only_what_its_user_may_read(office):
    async with connected(office, office.key(user="admin")) as session:
        assert "7731" in str(await called(session, "search", query="Project Heron"))
        assert "7731" in (await called(session, "read", document="salaries.md"))["text"]
    async with connected(office, office.ann) as session:
        assert "7731" not in str(await called(session, "search", query="Project Heron"))
        for document in ("salaries.md", "board/minutes.md"):
            said = await refusal(session, "read", document=document)
            assert ("handbook.pdf" in said, "salaries" in said, "minutes" in said) == (True, False, False)
        assert "no knowledge base" in await refusal(session, "search", query="Heron", kbs=["board"])


async def test_each_tool_needs_its_scope_and_names_what_is_wrong(office):
    async with connected(office, office.key("--scopes search"), **{"Accept-Language": "zh"}) as session:
        assert [tool.name for tool in (await session.list_tools()).tools] == ["search", "read"]
        assert "没有“ask”权限范围" in await refusal(session, "ask", question=LEAVE)
        assert "请修正 top_k" in await refusal(session, "search", query="leave", top_k=0)
        assert "search, read, ask" in await refusal(session, "delete")
    async with connected(office, office.key("--scopes ask")) as session:
        assert "scope “search”" in await refusal(session, "read", document="handbook.pdf")


def test_a_request_stands_alone_and_its_key_is_checked_each_time(office):
    key = office.key(name="brief")
    assert post(office, key, "search", query="leave").json()["result"]["structuredContent"]["results"]
    assert httpx.get(f"{office.url}/mcp", headers={"Authorization": f"Bearer {key}"}).status_code == 405
    office.run("key revoke brief --user ann --yes")
    assert post(office, key, "search", query="leave").status_code == 401


def test_hanging_up_stops_the_model(office):
    office.model.reply_endlessly()
    with pytest.raises(httpx.ReadTimeout):
        post(office, office.ann, "ask", timeout=2, question=LEAVE)
    office.model.wait_for_disconnect()
