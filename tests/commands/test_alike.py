"""What every command has in common. A new one is held to it without being named here."""

import re

import pytest

from sparkx.commands import common
from sparkx.commands.catalogue import build_registry
from sparkx.commands.events import Form
from sparkx.commands.plain import as_text
from sparkx.core.errors import InvalidInput, SparkXError
from sparkx.core.text import say

# These show settings, of which there is a fixed number.
_BOUNDED = {"config list", "retention list", "secret list", "sso list", "web list", "help"}
_ARGUMENTS = {"kb": "hr", "doc": "hr a.txt", "chunk": "hr a.txt", "graph": "hr", "agent": "default"}
_ARGUMENTS |= {"eval": "basics", "flow": "claims"}
_CHINESE = re.compile("[一-鿿]")


@pytest.fixture
async def product(new_product):
    return await new_product(embedder="none")


def every_command(product):
    return [command for noun in product.registry.nouns.values() for command in noun.verbs.values()]


def lists(product):
    found = [each for each in every_command(product) if each.name.endswith(" list") or each.summary.en[:5] == "List "]
    return [each for each in found if each.name not in _BOUNDED]


def needs_arguments(command):
    return any(each.required for each in command.parameters)


def entries(result):
    return [*result.tree, *(row for table in result.tables for row in table.rows)]


async def test_every_list_is_paged_and_when_empty_says_what_to_do(product):
    await product.run("user create eve --role editor")
    bare = [each for each in lists(product) if not needs_arguments(each) and each.name != "sso users"]
    for user in ("admin", "eve"):
        principal = await product.principal(user)
        for line in ["trace list", *(each.name for each in bare if each.is_open_to(principal, "chat"))]:
            if isinstance(result := await product.run(line, user=user), Form) or entries(result):
                continue
            assert _CHINESE.search(say(result.text, "zh")), line
            assert result.buttons or re.search(r"/[a-z]|an admin", say(result.text, "en"), re.I), (user, line)
            without_buttons = as_text(await product.run(line, user=user, door="api"), "en")
            assert re.search(r"/[a-z]|an admin", without_buttons, re.I), (user, line)

    await product.add("hr", {"a.txt": "Leave is ten days."})
    for line in (
        "eval create basics",
        "flow create claims",
        "flow run handbook-answer --input leave",
        "group create g",
    ):
        await product.run(line)
    for command in lists(product):
        assert "page" in [each.name for each in command.parameters], command.name
        if command.name != "sso users":
            arguments = _ARGUMENTS[command.name.split()[0]] if needs_arguments(command) else ""
            assert not entries(await product.run(f"{command.name} {arguments} --page 99", door="api")), command.name


async def test_the_pages_of_the_chat_add_up_to_what_a_program_gets(product, monkeypatch):
    monkeypatch.setattr(common, "PAGE_SIZE", 2)
    await product.add("hr", {"a.txt": "Leave is ten days."})
    for n in range(3):
        await product.run(f"agent create a{n}")
        await product.run(f"intent add default i{n} --example x{n}")
        run_id = (await product.run("flow run handbook-answer --input leave")).data["run_id"]
    for line, key in {
        "agent list": "agents",
        "flow list": "flows",
        "intent list": "intents",
        "run list": "runs",
        f"run show {run_id}": "nodes",
    }.items():
        first = await product.run(line)
        second = await product.run(first.buttons[0].line)
        assert len(first.data[key]) == 2, line
        assert first.data[key] + second.data[key] == (await product.run(line, door="api")).data[key]
        assert (await product.run(f"{line} --page 99")).data[key] == second.data[key]
    traces = [(await product.run(f"trace list --page {n}", door="api")).data for n in (1, 2)]
    assert len({each["trace_id"] for page in traces for each in page["traces"]}) == traces[0]["total"] == 3


@pytest.mark.parametrize(
    ("typed", "meant"), [("user delete x", "user erase"), ("key delete x", "key revoke"), ("kb craete x", "kb create")]
)
def test_an_unknown_verb_leads_to_the_one_that_was_meant(typed, meant):
    with pytest.raises(SparkXError, match=f"Did you mean /{meant}\\? /help {meant.split()[0]} lists"):
        build_registry().find(typed)


async def test_help_on_one_command_shows_only_that(product):
    for line in ("kb create --help", "help kb create"):
        [usage] = (await product.run(line, door="shell")).data["commands"]
        assert usage.startswith("kb create NAME")


async def test_a_command_without_its_arguments_gives_a_form_or_its_usage_in_both_languages(product):
    assert all("" in noun.verbs or "list" in noun.verbs for noun in product.registry.nouns.values())
    for command in filter(needs_arguments, every_command(product)):
        if "chat" in command.doors:
            form = await product.run(command.name)
            assert any(field.required for field in form.fields), command.name
            for label in (form.title, *(field.label for field in form.fields if field.kind != "hidden")):
                assert _CHINESE.search(say(label, "zh")), (command.name, label)
                assert not _CHINESE.search(say(label, "en")), (command.name, label)
        if "shell" in command.doors:
            with pytest.raises(InvalidInput) as refused:
                await product.run(command.name, door="shell")
            assert all(command.usage in say(refused.value.message, each) for each in ("en", "zh"))
