"""/mcp, /tool and the mcp section of the configuration, on real servers."""

import json

import pytest

from sparkx.access import grants, users
from sparkx.commands.events import Confirm, Form
from sparkx.commands.plain import as_text
from sparkx.commands.redacting import redacted
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from sparkx.tools.mcp import store
from tests.support.server import free_port

pytestmark = pytest.mark.slow
TOKEN = "hush-hush"


@pytest.fixture
async def product(new_product):
    return await new_product(worker=False)


@pytest.fixture(scope="module")
def guarded(new_lab):
    return new_lab("http", "--token", TOKEN)


def unused_url():
    return f"http://127.0.0.1:{free_port()}/mcp"


async def state(product, name, **options):
    listed = await product.run(f"tool list {name.partition('.')[0]}", **options)
    tool = next(each for each in listed.data["tools"] if each["name"] == name)
    return {key for key in ("enabled", "safe", "idempotent") if tool[key]}


async def test_adding_finds_the_transport_and_keeps_a_server_that_is_down(product, desk, new_desk):
    for name, url, transport in (("desk", desk.url, "http"), ("旧", new_desk("sse").url + "/", "sse")):
        added = await product.run(f"mcp add {name} --url {url}")
        assert (added.tone, added.data["transport"], added.data["tool_count"]) == ("success", transport, 4)
    down = await product.run(f"mcp add gone --url {unused_url()}")
    assert down.tone == "warning"
    assert "Nothing answers" in as_text(down, "en")
    wrong = await product.run(f"mcp add wrong --url {desk.url}x")
    assert "HTTP 404" in wrong.data["problem"]
    health = {each["name"]: each["status"] for each in (await product.run("mcp")).data["servers"]}
    assert health == {"desk": "up", "旧": "up", "gone": "down", "wrong": "down"}
    tools = (await product.run("tool", door="api")).data
    assert {"desk.file_ticket", "旧.file_ticket", "files.read"} <= {tool["name"] for tool in tools["tools"]}
    assert set(tools["unavailable"]) == {"gone", "wrong"}
    with pytest.raises(Conflict):
        await product.run(f"mcp add DESK --url {desk.url}")


async def test_bad_definitions_add_nothing(product, monkeypatch):
    url = unused_url()
    monkeypatch.setenv("DESK_TOKEN", TOKEN)
    refused = {
        InvalidInput: [
            *(f"{name} --url {url}" for name in ("a.b", '"a b"', "Web")),
            *(f"a --url {bad}" for bad in ("desk", "http://me:pw@127.0.0.1/mcp", "http://127.0.0.1:x/")),
            *(f"a --url {url} {bad}" for bad in ("--token x", "--timeout 9999", "--transport stdio")),
            *(f"a --url {url} --identity-header {bad}" for bad in ("用户", "Host", "Mcp-Session-Id")),
        ],
        Forbidden: ["a --command true", f"a --url {url} --token-env DESK_TOKEN", f"a --url {url} --header-env A=HOME"],
    }
    for error, lines in refused.items():
        for line in lines:
            with pytest.raises(error):
                await product.run(f"mcp add {line}")
    assert await store.every(product.db) == []


async def test_credentials_work_and_show_nowhere(product, guarded, monkeypatch, caplog):
    monkeypatch.setenv("LAB_TOKEN", TOKEN)
    assert "HTTP 401" in (await product.run(f"mcp add form --url {guarded.url}")).data["problem"]
    results = [
        await product.run("mcp set form", values={"token": f"Bearer {TOKEN} "}),
        await product.run(f"mcp add header --url {guarded.url}", values={"headers": f"authorization: Bearer {TOKEN}"}),
        await product.run(f"mcp add env --url {guarded.url} --token-env LAB_TOKEN", door="shell"),
        await product.run(f"mcp add query --url {guarded.url}?key={TOKEN}"),
        await product.run(f"mcp set query url={guarded.url} timeout=5"),
    ]
    assert [each.data["status"] for each in results] == ["up"] * 5
    stored = [await product.db.rows(f"SELECT * FROM {table}") for table in ("mcp_servers", "audit_log")]
    shown = [await product.run(line) for line in ("mcp", "mcp set form", "config export")]
    assert TOKEN not in f"{results}{stored}{shown}{caplog.text}"

    moved = await product.run(f"mcp set env url={unused_url()}")
    assert "credentials were removed" in moved.text.en
    assert (await store.named(product.db, "env")).sealed == ""


async def test_marks_are_shared_by_both_nouns_and_forgotten_with_the_address(product, desk):
    await product.run(f"mcp add desk --url {desk.url}")
    shown = await product.run("mcp show desk")
    assert "read-only" in as_text(shown, "en")
    assert await state(product, "desk.look_up_order") == {"enabled"}
    await product.run(shown.tables[1].rows[0].buttons[1].line)
    await product.run("tool set DESK.look_up_order --idempotent on")
    await product.run("mcp disable desk.look_up_order")
    await product.run("mcp set desk timeout=30")
    assert await state(product, "desk.look_up_order") == {"safe", "idempotent"}
    with pytest.raises(Unavailable, match="switched it off"):
        await product.run("tool test desk.look_up_order order_id=A-1001")
    await product.run(f"mcp set desk url={desk.url}/")
    assert await state(product, "desk.look_up_order") == {"enabled"}

    await product.run("tool set desk.cancel_order safe=on")
    await product.run("mcp delete desk --yes")
    await product.run(f"mcp add desk --url {desk.url}")
    assert await state(product, "desk.cancel_order") == {"enabled"}
    await product.run("tool set files.read safe=off enabled=off idempotent=off")
    assert await state(product, "files.read") == set()
    with pytest.raises(NotFound, match=r"Did you mean “desk\.cancel_order”"):
        await product.run("tool set desk.cancel safe=on")


async def test_trying_shows_a_form_and_asks_unless_the_tool_is_safe(product, lab):
    await lab.add_to(product, "lab", timeout=1)
    form, text = await product.run("tool test lab.write"), '007 “a” "b" --yes\nc'
    assert isinstance(form, Form)
    assert [(field.label, field.required) for field in form.fields] == [("text", True), ("seconds", False)]
    question = await product.run(form.line, values={"field_1": text, "field_2": "0.01"})
    assert isinstance(question, Confirm)
    assert lab.writes == []
    assert (await product.run(question.line)).body == f"Wrote {text}"
    with pytest.raises(InvalidInput, match="seconds"):
        await product.run("tool test lab.write text=a seconds=soon --yes")
    await product.run("tool set lab.write safe=on")
    late = await product.run("tool test lab.write text=1 seconds=300", door="shell")
    assert (late.tone, late.data["is_uncertain"], lab.writes) == ("error", True, [text, "1"])


async def test_a_member_sees_only_what_is_shared_and_no_address(product, desk):
    server = await desk.add_to(product, "desk")
    await users.create(product.db, "mei", "member", "a-long-password")
    assert (await product.run("mcp", user="mei")).data == {"servers": []}
    assert "desk." not in str(await product.run("tool", user="mei", door="api"))
    for line in ("mcp show desk", "tool list desk", "tool test desk.list_orders --yes"):
        with pytest.raises(NotFound):
            await product.run(line, user="mei")
    [holder] = await grants.find_holders(product.db, ["mei"], [])
    await grants.grant(product.db, grants.Resource("mcp", server.id), holder, grants.Level.READER)
    seen = [
        await product.run(line, user="mei") for line in ("mcp", "mcp show desk", "tool test desk.list_orders --yes")
    ]
    assert "A-1002" in seen[2].body
    assert "127.0.0.1" not in str(seen)
    with pytest.raises(Forbidden):
        await product.run("tool set desk.list_orders safe=on", user="mei")


async def test_an_import_in_the_chat_runs_no_command_and_reads_no_variable(product, desk, tmp_path, monkeypatch):
    monkeypatch.setenv("DESK_TOKEN", TOKEN)
    entries = {
        "Order Desk": {"type": "streamable-http", "url": desk.url, "headers": {"X-Key": "${env:DESK_TOKEN}"}},
        "local": {"command": "touch", "args": [str(tmp_path / "ran")]},
        "off": {"serverUrl": desk.url, "disabled": True},
        "broken": 7,
    }
    for first in ("added", "present"):
        result = await product.run("mcp import", files={"mcp.json": "\ufeff" + json.dumps({"mcpServers": entries})})
        assert [each["outcome"] for each in result.data["servers"]] == [first, "refused", first, "refused"]
    stored = {server.name: (server.enabled, server.sealed) for server in await store.every(product.db)}
    assert stored == {"Order-Desk": (True, ""), "off": (False, "")}
    assert not (tmp_path / "ran").exists()


async def test_an_export_applies_again_and_commands_only_from_the_shell(product, desk):
    await product.run(f"mcp add desk --url {desk.url} --identity-header X-User --timeout 9", values={"token": TOKEN})
    local = await product.run(f'mcp add local --command "no-such-program --token {TOKEN}"', door="shell")
    assert "could not be started" in local.data["problem"]
    files = {"sparkx.yaml": (await product.run("config export")).body}
    assert TOKEN not in files["sparkx.yaml"]
    assert (await product.run("config apply", files=files)).data["changes"] == []

    await product.db.execute("DELETE FROM mcp_servers")
    with pytest.raises(InvalidInput, match="mcp: local: A server that runs a command"):
        await product.run("config apply", files=files)
    assert await store.every(product.db) == []
    await product.run("config apply", files=files, door="shell")
    assert (await product.run("config export")).body == files["sparkx.yaml"]


@pytest.mark.parametrize("quote", ["", "'"])
async def test_json_typed_after_import_is_kept_nowhere(product, quote):
    pasted = '{"mcpServers": {"crm": {"headers": {"Authorization": "Bearer hunter2"}}}}'
    line = f"/mcp import {quote}{pasted}{quote}"
    with pytest.raises(InvalidInput, match="paste the JSON into its form"):
        await product.run(line)
    assert "hunter2" not in redacted(line)
    assert "hunter2" not in str(await product.db.column("SELECT arguments FROM audit_log"))
