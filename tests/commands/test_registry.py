import pytest

from sparkx.commands.events import AskFiles, Confirm, Form
from sparkx.commands.redacting import redacted
from sparkx.commands.registry import UnknownCommand
from sparkx.commands.welcome import starters, welcome_text
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound

# They would lock the admin out, take long, or need a chat model.
_NOT_PRESSED = ("user disable", "kb unshare", "kb demo", "doc keep", "model add local", "graph build")


@pytest.mark.parametrize(("typed", "meant"), [("/kv list", "/kb"), ("/kb craete x", "/kb create"), ("/hlep", "/help")])
async def test_a_typo_gets_the_nearest_command_and_no_model_call(product_with_model, chat_server, typed, meant):
    with pytest.raises(UnknownCommand, match=rf"Did you mean {meant}\?"):
        await product_with_model.run(typed)
    assert chat_server.requests == []


async def test_every_button_of_the_bare_nouns_runs(product):
    await product.add("人事 制度", {"--a “b”.txt": "Leave is ten days."})
    await product.run("group create staff")
    await product.run("key create script")
    await product.search("leave")
    seen, lines = set(), [noun.name for noun in product.registry.nouns_for(await product.principal())]
    while lines:
        line = lines.pop()
        if line in seen or line.startswith(_NOT_PRESSED):
            continue
        seen.add(line)
        outcome = await product.run(line)
        rows = [row for table in getattr(outcome, "tables", ()) for row in table.rows]
        lines += [button.line for holder in (outcome, *rows) for button in getattr(holder, "buttons", ())]
    assert {"kb create", 'kb share "人事 制度"', 'doc text "人事 制度" "--a “b””.txt"'} <= seen


async def test_a_missing_argument_is_a_form_in_the_chat_and_the_usage_elsewhere(product):
    form = await product.run("/kb create")
    assert [(field.name, field.required) for field in form.fields] == [("name", True), ("description", False)]
    assert (await product.run(form.line, values={"name": " hr ", "description": ""})).data == {"kb": "hr"}
    with pytest.raises(InvalidInput, match=r"Missing NAME\. Usage: kb create NAME"):
        await product.run("kb create", door="api")


async def test_sharing_through_the_button_and_its_form(product):
    await product.run("user create ann")
    share = (await product.run("kb create hr")).buttons[-1]
    form = await product.run(share.line)
    assert isinstance(form, Form)
    await product.run(form.line, values={field.name: field.value for field in form.fields} | {"user": "ann"})
    assert [(kb["name"], kb["role"]) for kb in (await product.run("kb", user="ann")).data["kbs"]] == [("hr", "reader")]


async def test_a_destructive_command_asks_first(product):
    await product.run("kb create hr")
    question = await product.run("kb delete", values={"kb": "hr"})
    assert isinstance(question, Confirm)
    assert len((await product.run("kb list")).data["kbs"]) == 1
    await product.run(question.line)
    assert (await product.run("kb list")).data["kbs"] == []


@pytest.mark.parametrize(
    ("line", "error", "message"),
    [
        ("kb create HR", Conflict, "exists"),
        ("kb create a/b", InvalidInput, "no slash"),
        ("kb create a b", InvalidInput, "in quotes"),
        ("kb show hrr", NotFound, "Did you mean “hr”"),
        ("kb share hr --usr admin", InvalidInput, "Did you mean “--user”"),
        ("kb share hr --user", InvalidInput, "value after --user"),
        ("kb share hr --user nobody", NotFound, "no user named"),
        ("kb share hr --user admin --role boss", InvalidInput, "reader or editor or owner"),
        ("search x --top-k ten", InvalidInput, "whole number"),
        ("doc add hr /etc/hostname", Forbidden, "only from its shell"),
        ("user disable admin", Conflict, "only admin"),
        ("user set admin role=member", Conflict, "only admin"),
    ],
)
async def test_bad_commands_name_the_cause(product, line, error, message):
    await product.run("kb create hr")
    with pytest.raises(error, match=message):
        await product.run(line)


async def test_adding_without_files_asks_for_them(product):
    await product.run("kb create hr")
    assert await product.run("doc add hr") == AskFiles((await product.run("doc add hr")).text, "doc add hr")


async def test_help_lists_only_what_a_member_may_run_and_the_rest_is_refused(product):
    await product.run("user create ann")
    ann = await product.principal("ann")
    listed = (await product.run("help", user="ann")).data["commands"]
    for noun in product.registry.nouns.values():
        for command in noun.verbs.values():
            assert (command.usage in listed) == command.is_open_to(ann, "chat")
            if command.role != "member":
                with pytest.raises(Forbidden):
                    await product.run(command.name, user="ann")


async def test_long_lists_are_paged_in_the_chat_only(product):
    for number in range(17):
        await product.run(f"kb create kb{number:02}")
    first = await product.run("kb list")
    assert len(first.data["kbs"]) == 15
    assert [kb["name"] for kb in (await product.run(first.buttons[0].line)).data["kbs"]] == ["kb15", "kb16"]
    assert len((await product.run("kb list", door="api")).data["kbs"]) == 17


async def test_changes_and_refusals_are_audited_and_reads_are_not(product):
    await product.run("user create ann", values={"password": "very-secret-words"})
    await product.run("kb list")
    with pytest.raises(Forbidden):
        await product.run("kb create hr", user="ann")
    log = await product.db.rows("SELECT actor, arguments ->> 'line' AS line, outcome FROM audit_log ORDER BY id")
    assert [tuple(row.values()) for row in log] == [
        ("admin", "user create ann", "ok"),
        ("ann", "kb create", "forbidden"),
    ]


@pytest.mark.parametrize("typed", ["--key hunter2", "--api-key=hunter2", '—password "a hunter2"', "sk-hunter2hunter2"])
async def test_a_typed_secret_is_refused_and_redacted(product, typed):
    line = f"/model add m --base-url http://127.0.0.1:1/v1 --model m {typed}"
    assert "hunter2" not in redacted(line)
    with pytest.raises(InvalidInput) as refusal:
        await product.run(line)
    assert "hunter2" not in str(refusal.value)


async def test_an_empty_install_offers_the_demo_which_answers_its_own_suggestions(product):
    admin = await product.principal()
    assert (await starters(product.services, admin, "zh"))[0] == ("试用示例手册", "/kb demo")
    suggestions = (await product.run("kb demo")).suggestions
    for suggestion, fact in zip(suggestions, ["12", "600", "8100"], strict=True):
        assert fact in (await product.ask(suggestion.question.en)).text
        assert fact in (await product.ask(suggestion.question.zh)).text
    assert (await product.run("kb demo")).tone == "success"


async def test_someone_with_nothing_shared_is_told_so(product):
    await product.run("user create ann")
    told = "No knowledge base is shared with you"
    assert told in await welcome_text(product.services, await product.principal("ann"), "en")
    assert told in (await product.run("kb", user="ann")).text.en
    assert told in (await product.ask("How long is leave?", "ann")).text
