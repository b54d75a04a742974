import json

import pytest

from sparkx.commands.events import Confirm, Form
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, Unavailable
from tests.support.connector_servers import Dify, connect, serving

pytestmark = pytest.mark.slow


async def everything_stored(db):
    tables = await db.column("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'")
    return "".join([await db.value(f"SELECT coalesce(string_agg(t::text, ''), '') FROM {each} t") for each in tables])


async def test_two_forms_connect_it_and_the_key_is_kept_nowhere_in_the_clear(product, dify, caplog):
    dify.names = [*(f"Base {n}" for n in range(150)), "Handbook"]
    first = await product.run("kb connect")
    second = await product.run(first.line, values={"name": "wiki", "kind": "dify", "description": "From Dify"})
    assert [field.name for field in second.fields] == ["url", "key", "dataset", "model", "timeout"]
    entered = {field.name: field.value for field in second.fields} | {"url": dify.url, "key": dify.key}
    saved = await product.run(second.line, values=entered | {"dataset": "handbook"})
    assert saved.data["connector"]["dataset"] == "handbook"

    dify.faults.append((401, {"message": f"Bad token {dify.key}"}))
    await product.ask("How many days of leave?")
    shown = await product.run("kb show wiki")
    assert (shown.text, "Bad token ***" in shown.data["connector"]["problem"]) == ("From Dify", True)
    exported = await product.run("config export", door="shell")
    assert dify.key not in repr([saved, shown, exported]) + caplog.text + await everything_stored(product.db)
    audited = await product.db.value("SELECT arguments FROM audit_log WHERE action = 'kb connect' AND outcome = 'ok'")
    assert dify.url in audited["line"]


async def test_only_admins_connect_and_see_where_it_points(connected, dify):
    await connected.run("user create eve --role editor")
    await connected.run("kb share wiki --user eve --role owner")
    for line in ("kb connect x --kind dify", "kb reconnect wiki", "kb test wiki leave", "kb connectors"):
        with pytest.raises(Forbidden):
            await connected.run(line, user="eve")
    card = await connected.run("kb show wiki", user="eve")
    assert card.data["connector"] == {"kind": "dify"}
    assert dify.url not in repr(card)
    assert [button.line for button in card.buttons] == ["kb share wiki", "kb publish wiki", "kb delete wiki"]
    question = await connected.run("kb delete wiki", user="eve")
    assert isinstance(question, Confirm)
    assert "Nothing changes in the service" in question.text.en


async def test_what_fails_its_trial_is_not_saved(product, dify):
    cases = [
        ({"key": "wrong"}, Unavailable, "Access token is invalid.*an app's key does not work"),
        ({"key": ""}, InvalidInput, "Enter the key"),
        ({"key": "两个 words"}, InvalidInput, "Copy it again"),
        ({"dataset": "Manual"}, InvalidInput, "It has: Handbook"),
        ({"dataset": "0" * 8 + dify.dataset[8:]}, Unavailable, "Dataset not found"),
        ({"url": f"{dify.url}/console"}, Unavailable, "HTTP 404"),
        ({"url": dify.url.replace("//", "//me:pw@")}, InvalidInput, "no password or query"),
        ({"table": "x"}, InvalidInput, "--table is not for dify"),
        ({"timeout": "26"}, InvalidInput, "from 1 to 25"),
    ]
    for values, kind, message in cases:
        with pytest.raises(kind, match=message):
            await connect(product, "wiki", dify, **values)
    assert (await product.run("kb list")).data["kbs"] == []
    await connect(product, "wiki", dify, url=f"{dify.url}/v1/", dataset=f"{dify.url}/datasets/{dify.dataset}/documents")
    with pytest.raises(Conflict, match="exists"):
        await product.run("kb connect WIKI --kind notion")


async def test_the_shell_names_the_keys_variable(product, dify, monkeypatch):
    monkeypatch.setenv("DIFY_KEY", dify.key)
    line = f"kb connect wiki --kind dify --url {dify.url} --dataset Handbook"
    with pytest.raises(Forbidden, match="only in the shell"):
        await product.run(f"{line} --key-env DIFY_KEY", door="api")
    with pytest.raises(InvalidInput, match="would stay in the history"):
        await product.run(f"{line} --key {dify.key}")
    await product.run(f"{line} --key-env DIFY_KEY", door="shell")
    tried = await product.run("kb test wiki annual leave", door="shell")
    assert [each["document"] for each in json.loads(json.dumps(tried.data))["results"]] == ["leave.pdf"]


async def test_a_change_keeps_the_key_but_never_sends_it_elsewhere(connected, dify):
    form = await connected.run("kb reconnect wiki")
    assert isinstance(form, Form)
    entered = {field.name: field.value for field in form.fields}
    assert (await connected.run(form.line, values=entered | {"timeout": "3"})).data["connector"]["timeout"] == 3
    with serving(Dify()) as other:
        other.key, other.segments = "another-key", [("new.md", "Staff get 30 days of leave.")]
        with pytest.raises(InvalidInput, match="not sent to another address"):
            await connected.run(form.line, values=entered | {"url": other.url})
        assert other.requests == []
        with pytest.raises(Unavailable):
            await connected.run(form.line, values=entered | {"url": other.url, "key": "wrong"})
        assert "leave.pdf" in await connected.search("leave")
        await connected.run(form.line, values=entered | {"url": other.url, "key": other.key})
        assert await connected.search("leave") == ["new.md"]
    with pytest.raises(Unavailable, match="Dify cannot be reached"):
        await connected.run("kb test wiki leave")
    await connected.run("kb create own")
    with pytest.raises(Conflict, match="holds its own documents"):
        await connected.run("kb reconnect own")
