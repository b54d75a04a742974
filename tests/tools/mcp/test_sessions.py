"""Sessions with real servers, on each transport."""

import asyncio
import json
import socket
import subprocess
import sys
from dataclasses import replace
from urllib.parse import unquote

import pytest

from sparkx.access import users
from sparkx.core.errors import Unavailable
from sparkx.tools.mcp import servers, store
from sparkx.tools.mcp.store import Server
from tests.support.mcp_servers import TRANSPORTS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=[*TRANSPORTS, "http --json"])
def started(request, new_lab):
    server = new_lab(*request.param.split())
    yield server
    server.kill()


@pytest.fixture
async def any_lab(started, product):
    started.state_file.unlink(missing_ok=True)
    await started.start().add_to(product, "lab", identity_header="X-User")
    return started


async def test_one_session_serves_calls_side_by_side(any_lab, caller_of, product):
    call, mcp = await caller_of("lab"), product.services.tools.mcp
    assert len(call.tools) == 8, "the list comes in pages of 4"
    assert not any(tool.safe or tool.idempotent for tool in call.tools.values())

    waiting = asyncio.create_task(call("slow_read", seconds=300))
    await any_lab.until(lambda: any_lab.events("read"))
    await users.create(product.db, "王 小明", "member", "a-long-password")
    contexts = [await call.context(user) for user in ("admin", "王 小明") * 5]
    outputs = await asyncio.gather(*(call.tools["caller"].run(each, {"user": "boss"}) for each in contexts))
    seen = [json.loads(output.text) for output in outputs]
    assert len({each["session"] for each in seen}) == 1
    for context, each in zip(contexts, seen, strict=True):
        name = context.scope.principal.name
        assert each["meta"] == {"sparkx/user": name, "sparkx/idempotency-key": context.key}
        if any_lab.url:
            assert (unquote(each["headers"]["x-user"]), each["headers"]["idempotency-key"]) == (name, context.key)

    waiting.cancel()
    await any_lab.until(lambda: any_lab.events("cancelled"))
    assert json.loads((await call("caller")).text)["session"] == seen[0]["session"]

    failed = await call("fail")
    assert (failed.is_error, failed.is_uncertain, "on fire" in failed.text) == (True, False, True)
    assert (await call("huge")).text.count("\n") == 19_999
    # A JSON response has no room for the notice.
    if not (any_lab.url and "--json" in any_lab.process.args):
        await call("grow")
        assert "lab.grown" in [tool.name for tool in await mcp.tools_of(call.server)]


async def test_b19_after_a_restart_the_next_call_works_and_a_lost_call_is_not_replayed(any_lab, caller_of, product):
    call = await caller_of("lab")
    await asyncio.to_thread(any_lab.restart)
    assert (await call("write", text="after the restart")).text == "Wrote after the restart"

    lost = asyncio.create_task(call("write", text="in mid-call", seconds=300))
    await any_lab.until(lambda: len(any_lab.writes) == 2)
    await asyncio.to_thread(any_lab.kill)
    output = await asyncio.wait_for(lost, 20)
    assert (output.is_error, output.is_uncertain) == (True, True)

    with pytest.raises(Unavailable, match="“lab” is not available"):
        await call("write", text="while down")
    with pytest.raises(Unavailable):
        await product.services.tools.mcp.tools_of(call.server)
    await asyncio.to_thread(any_lab.start)
    assert not (await call("write", text="back")).is_error
    assert any_lab.writes == ["after the restart", "in mid-call", "back"]


async def test_a_stream_that_can_be_resumed_is_lost_only_with_its_server(new_lab, product, caller_of):
    lab = new_lab("http", "--resumable")
    await lab.add_to(product, "lab")
    call = await caller_of("lab")
    assert (await call("write", text="resumed", seconds=0.3)).text == "Wrote resumed"
    lost = asyncio.create_task(call("write", text="lost", seconds=300))
    await lab.until(lambda: len(lab.writes) == 2)
    lab.kill()
    assert (await asyncio.wait_for(lost, 20)).is_uncertain
    assert lab.writes == ["resumed", "lost"]


async def test_a_silent_server_costs_only_its_own_tools(lab, product, monkeypatch):
    mcp = product.services.tools.mcp
    alive = await lab.add_to(product, "lab")
    await mcp.tools_of(alive)
    monkeypatch.setattr(servers, "_PATIENCE_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        silent = await store.add(product.db, Server(0, "mute", url=f"http://127.0.0.1:{mute.getsockname()[1]}/mcp"))
        first = asyncio.create_task(mcp.tools_of(silent))
        assert await mcp.tools_of(alive)
        assert not first.done()
        with pytest.raises(Unavailable, match="not answered"):
            await first
        again = asyncio.create_task(mcp.tools_of(silent))
        for _ in range(10):
            await asyncio.sleep(0)
        assert isinstance(again.exception(), Unavailable)


async def test_every_kind_of_content_becomes_text_or_a_file(lab, product, caller_of):
    await lab.add_to(product, "lab")
    call = await caller_of("lab")
    output = await call("media")
    assert not output.is_error
    for part in ("Here it is", "lab://note:\nA note", "Manual: lab://manual", '{"城市": "杭州"}', "could not be saved"):
        assert part in output.text
    assert [path.rpartition(".")[2] for path in output.files] == ["png", "wav", "bin"]
    workspace = product.services.tools.workspace((await call.context()).project_id)
    assert (await workspace.read(output.files[0])).startswith(b"\x89PNG")


async def test_a_change_by_another_process_applies_to_the_next_call(lab, product, new_product, caller_of):
    server, other = await lab.add_to(product, "lab"), await new_product(worker=False)
    call = await caller_of("lab")
    assert "sparkx/user" not in (await call("caller")).text
    await store.update(other.db, replace(server, identity_header="X-Who"))
    assert json.loads((await call("caller")).text)["headers"]["x-who"] == "admin"
    for line, cause in (("mcp disable lab", "switched it off"), ("mcp delete lab --yes", "deleted it")):
        await other.run(line)
        with pytest.raises(Unavailable, match=cause):
            await call("write", text="too late")
    assert lab.writes == []


async def test_a_program_gets_only_its_own_variables_and_ends_with_its_row(new_lab, product, caller_of, monkeypatch):
    for name, value in {"SPARKX_LLM_API_KEY": "ours", "OPENAI_API_KEY": "ours", "LAB_KEY": "its"}.items():
        monkeypatch.setenv(name, value)
    lab = new_lab("stdio")
    env = {"A": "${LAB_KEY}", "B": "${SPARKX_LLM_API_KEY}", "C": "${env:NO_SUCH:-plain}"}
    entry = {"command": lab.command[0], "args": lab.command[1:], "cwd": str(lab.folder), "env": env}
    imported = await product.run("mcp import", door="shell", values={"text": json.dumps({"lab": entry})})
    assert imported.data["servers"][0]["unset"] == ["B"]
    seen = json.loads((await (await caller_of("lab"))("environment")).text)
    assert (seen["A"], seen["C"]) == ("its", "plain")
    assert "ours" not in seen.values()
    await product.run("mcp delete lab --yes")
    await lab.until(lambda: not lab.is_running)


async def test_the_published_time_and_git_servers(product, caller_of, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "repository"], check=True)
    (tmp_path / "repository" / "notes.txt").write_text("Hello")
    for name in ("time", "git"):
        await store.add(product.db, Server(0, name, "stdio", command=[sys.executable, "-m", f"mcp_server_{name}"]))
    time, git = await asyncio.gather(caller_of("time"), caller_of("git"))
    converted = await time("convert_time", source_timezone="UTC", time="01:30", target_timezone="Asia/Shanghai")
    assert "T09:30:00+08:00" in converted.text
    assert (await time("get_current_time", timezone="Nowhere")).is_error
    assert "notes.txt" in (await git("git_status", repo_path=str(tmp_path / "repository"))).text


@pytest.mark.parametrize("transport", TRANSPORTS)
async def test_the_order_desk_knows_who_asks_and_acts_once_for_a_key(transport, new_desk, product, caller_of):
    desk = new_desk(transport)
    await desk.add_to(product, "desk", identity_header="X-User")
    call = await caller_of("desk")
    assert json.loads((await call("look_up_order", order_id="A-1001")).text)["status"] == "shipped"
    context, ticket = await call.context(), {"order_id": "A-1001", "summary": "桌腿坏了"}
    first, second = [await call.tools["file_ticket"].run(context, ticket) for _ in range(2)]
    assert first.text == second.text == "Filed ticket T-1 for order A-1001."
    assert desk.tickets == [{"id": "T-1", **ticket, "by": "admin"}]
    assert (await call("cancel_order", order_id="A-1001")).is_error
    await call("cancel_order", order_id="A-1002")
    assert desk.cancelled == ["A-1002"]
