import shutil
from pathlib import Path

import pytest
from playwright.async_api import expect

from sparkx.access import grants
from sparkx.commands.events import AskFiles, Confirm
from sparkx.commands.line import command_line
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from tests.support.browser import ChatPage
from tests.support.sandbox import Bench

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "expense-check"


def manifest(name, instructions="Do it."):
    return f"---\nname: {name}\ndescription: For {name}.\nallowed-tools: skills.run\n---\n{instructions}"


@pytest.fixture
async def product(new_product):
    return await new_product(worker=False, embedder="none")


async def test_the_example_is_loaded_read_and_run(product):
    bench = await (await Bench.of(product)).ready()
    await product.run(command_line("skill add", str(EXAMPLE)), door="shell")
    tools = await bench.tools()
    assert "- expense-check: Checks a CSV" in tools["skills.load"].description
    assert tools["skills.load"].parameters["properties"]["name"]["enum"] == ["expense-check"]
    loaded = (await bench.call("skills.load", name="expense-check")).text
    assert loaded.startswith("# Checking expense claims")
    assert loaded.endswith("references/limits.json\nscripts/check.py")
    assert '"meal": 60' in (await bench.call("skills.read", name="expense-check", path="./references/limits.json")).text
    with pytest.raises(NotFound, match="has no file"):
        await bench.call("skills.read", name="expense-check", path="../../job.json")
    await bench.workspace.write("my claims.csv", b"person,category,amount\nA,Meal,61\nB,taxi,80\n")
    ran = await bench.call("skills.run", name="expense-check", script="scripts/check.py", arguments=["my claims.csv"])
    assert "Over a limit: 1 of 2 claims" in ran.text
    assert await bench.workspace.read(*ran.files) == b"person,category,amount,limit\nA,Meal,61,60\n"
    load_of_none = (await bench.toolbox.built_in("skills"))[0]
    with pytest.raises(NotFound, match="no skill"):
        await load_of_none.run(bench.context, {"name": "expense-check"})


async def test_a_script_needs_approval_gets_plain_arguments_and_cannot_change_its_skill(product, tmp_path):
    bench, folder = await (await Bench.of(product)).ready(), tmp_path / "echo"
    folder.mkdir()
    (folder / "SKILL.md").write_text(manifest("echo"))
    (folder / "say.sh").write_bytes(b'echo "$1"\r\ntouch "$0"\r\n')
    (folder / "logo.png").write_bytes(bytes(range(32)) * 9 + b"\xff")
    await product.run(command_line("skill add", str(folder)), door="shell")
    assert [name for name, tool in (await bench.tools()).items() if tool.safe] == ["skills.load", "skills.read"]
    ran = await bench.call("skills.run", name="echo", script="say.sh", arguments=["$(echo hi); *"])
    assert ran.text.splitlines()[1] == "$(echo hi); *"
    assert "Read-only file system" in ran.text
    assert "is not text" in (await bench.call("skills.read", name="echo", path="logo.png")).text
    with pytest.raises(InvalidInput, match="not a script"):
        await bench.call("skills.run", name="echo", script="logo.png")


async def test_who_may_add_see_replace_and_delete(product):
    for name, role in (("ann", "editor"), ("bo", "editor"), ("cy", "member")):
        await product.run(f"user create {name} --role {role}")
    first, second = {"SKILL.md": manifest("a")}, {"SKILL.md": manifest("a", "Changed.")}
    assert isinstance(await product.run("skill add", user="ann"), AskFiles)
    with pytest.raises(Forbidden, match="editor role"):
        await product.run("skill add", user="cy", files=first)
    with pytest.raises(Forbidden, match="only from its shell"):
        await product.run(command_line("skill add", str(EXAMPLE)))
    await product.run("skill add", user="ann", files=first)
    with pytest.raises(Conflict, match="--replace"):
        await product.run("skill add", user="ann", files={"b.md": manifest("b"), **second})
    (skill,) = await product.services.tools.skills.all()
    assert (await product.run("skill list", user="bo")).data == {"skills": []}
    with pytest.raises(NotFound):
        await product.run("skill show a", user="bo")
    await grants.grant(
        product.db, skill.resource, *await grants.find_holders(product.db, ["bo"], []), grants.Level.READER
    )
    with pytest.raises(Conflict, match="may not change"):
        await product.run("skill add --replace", user="bo", files=second)
    with pytest.raises(Forbidden, match="owner"):
        await product.run("skill delete a --yes", user="bo")
    assert (await product.run("skill add --replace", user="ann", files=second)).data["skills"][0]["replaced"]
    assert (await product.run("skill show A", user="bo")).data["instructions"] == "Changed."
    assert isinstance(await product.run("skill delete a", user="ann"), Confirm)
    await product.run("skill delete a --yes", user="ann")
    assert not await product.services.tools.skills.all()
    assert not await grants.held_on(product.db, skill.resource)


async def test_a_zip_is_added_and_shown_in_a_browser(new_server, browser, tmp_path):
    server = new_server(SPARKX_EMBEDDER="none").start()
    archive = Path(shutil.make_archive(tmp_path / "skills", "zip", EXAMPLE.parent, EXAMPLE.name))
    for locale, details in (("en-US", "Details"), ("zh-CN", "详情")):
        chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password, locale=locale)
        await chat.send("/skill add --replace", archive)
        await chat.send("/skill")
        await chat.cards.last.get_by_role("button", name=details).click()
        await expect(chat.cards.last).to_contain_text("references/limits.json")
        assert not chat.crashes
