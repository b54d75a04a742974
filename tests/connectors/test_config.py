import pytest
import yaml

from sparkx.core.errors import InvalidInput, Unavailable
from tests.support.connector_servers import Dify, serving

pytestmark = pytest.mark.slow

LEAVE = "How many days of annual leave do staff get?"


async def applied(product, *connectors, line="config apply"):
    text = yaml.safe_dump({"format": 1, "connectors": list(connectors)})
    return await product.run(line, files={"sparkx.yaml": text})


async def test_it_moves_with_its_agent_and_waits_for_its_key(connected, dify):
    await connected.run("agent create hr --kb wiki")
    text = (await connected.run("config export")).data["yaml"]
    entry = {"name": "wiki", "kind": "dify", "url": f"{dify.url}/v1", "dataset": "Handbook"}
    assert yaml.safe_load(text)["connectors"] == [entry | {"model": "builtin", "timeout": 10}]
    file = {"sparkx.yaml": text}
    assert (await connected.run("config apply", files=file)).data["changes"] == []

    await connected.run("agent delete hr --yes")
    await connected.run("kb delete wiki --yes")
    await connected.run("config apply --dry-run", files=file)
    assert (await connected.run("kb list")).data["kbs"] == []
    done = await connected.run("config apply", files=file)
    assert [(each["name"], each["new"]) for each in done.data["changes"]] == [("wiki", True), ("hr", True)]
    assert (await connected.run("config export")).data["yaml"] == text
    assert (await connected.run("config apply", files=file)).data["changes"] == []
    assert [notice.code for notice in (await connected.ask(LEAVE, agent="hr")).notices] == ["connector_left_out"]
    with pytest.raises(Unavailable, match="/kb reconnect"):
        await connected.run("kb test wiki leave")
    assert dify.requests == []

    form = await connected.run(done.tables[0].rows[0].buttons[0].line)
    entered = {field.name: field.value for field in form.fields}
    with pytest.raises(InvalidInput, match="Enter the key"):
        await connected.run(form.line, values=entered)
    await connected.run(form.line, values=entered | {"key": dify.key})
    assert "18 days" in (await connected.ask(LEAVE, agent="hr")).text
    assert (await connected.run("config export")).data["yaml"] == text


async def test_a_file_changes_it_but_never_sends_its_key_elsewhere(connected, dify):
    wiki = {"name": "wiki", "kind": "dify"}
    done = await applied(connected, wiki | {"timeout": 20, "description": "Policies"})
    assert sorted(done.data["changes"][0]["changed"]) == ["description", "timeout"]
    assert "leave.pdf" in await connected.search(LEAVE)

    await connected.run("kb create own")
    refused = [
        ({"kind": "notion"}, "cannot change its kind"),
        ({"kind": "wiki"}, "kind must be one of"),
        ({"name": "own"}, "connectors: own: .* exists"),
        ({"table": "docs"}, "not for dify"),
        ({"timeout": "soon"}, "from 1 to 25"),
        ({"key": dify.key}, "“key” is not known"),
    ]
    for change, message in refused:
        with pytest.raises(InvalidInput, match=message):
            await applied(connected, wiki | change)

    await applied(connected, wiki | {"dataset": dify.dataset})
    assert await connected.search(LEAVE) == []
    await connected.run("kb reconnect wiki --timeout 10")
    assert "leave.pdf" in await connected.search(LEAVE)
    with serving(Dify()) as other:
        await applied(connected, wiki | {"url": other.url})
        assert await connected.search(LEAVE) == []
        with pytest.raises(InvalidInput, match="Enter the key"):
            await connected.run("kb reconnect wiki --timeout 10")
        assert other.requests == []
