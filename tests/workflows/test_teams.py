"""Agent teams: their patterns, their limits, and the person's part."""

import asyncio
import json
import re
from pathlib import Path

import pytest

from sparkx.core.errors import Conflict, NotFound
from sparkx.workflows.kinds import Team
from sparkx.workflows.teams.addressing import letters
from tests.support.flows import answer, flow_of, node, publish, until


def team_of(pattern, *names, flow=None, **settings):
    members = [{"name": name, "role": f"Act as the {name}."} for name in names]
    return flow_of(
        "team",
        flow or {},
        team=node("team", "say", pattern=pattern, members=members, **settings),
        say=answer("{{ team.text }}"),
    )


def speaker(system):
    return found[1] if (found := re.search("You are “(.*?)”", system)) else "arbiter"


def speakers(chat_server):
    return [speaker(each["messages"][0]["content"]) for each in chat_server.requests]


def playing(chat_server, **lines):
    """Each member says its lines in order, and the last one again."""

    def line_of(system, _prompt):
        own = lines[speaker(system)]
        return own.pop(0) if len(own) > 1 else own[0]

    chat_server.responder = line_of


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    delta = {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}
    return lambda call: call.stream([delta], 0, True)


async def mail_of(product, run_id):
    messages = (await product.run(f"run show {run_id}", door="api")).data["messages"]
    assert len({each["id"] for each in messages}) == len(messages)
    assert [each["time"] for each in messages] == sorted(each["time"] for each in messages)
    return [(each["sender"], *each["receivers"], each["text"]) for each in messages]


async def test_a_pipeline_passes_on_its_result_and_its_source_and_nothing_else(product, chat_server):
    await product.add("hr", {"leave.md": "Staff get 25 days of annual leave."})
    await publish(product, "line", team_of("pipeline", "writer", "editor"))
    playing(chat_server, writer=["Staff get 25 days [1]."], editor=["Annual leave is 25 days [1]."])
    reply = await product.ask("How many days of annual leave do staff get?", agent="line")
    assert (reply.text, reply.citations[0].document) == ("Annual leave is 25 days [1].", "leave.md")
    assert [each[:2] for each in await mail_of(product, reply.run_id)] == [
        ("person", "writer"),
        ("writer", "editor"),
        ("editor", "person"),
    ]
    assert "How many days" not in json.dumps(chat_server.requests[1])

    await product.run("doc delete hr leave.md --yes")
    assert await product.db.column("SELECT DISTINCT text FROM team_messages") == [""]


async def test_a_supervisor_delegates_side_by_side_and_hears_of_a_failure(product, chat_server):
    def once_both_are_asked(call):
        while "tax" not in speakers(chat_server):
            call.pause(0.02)
        call.stream(["Legal is fine."], 0, True)

    await publish(product, "desk", team_of("supervisor", "lead", "legal", "tax", "idle"))
    playing(
        chat_server,
        lead=["I will split this:\n1. **@legal**: Check clause 4.\n@Tax Check the VAT.", "Sign it."],
        legal=[once_both_are_asked],
        tax=[lambda call: call.send_error_body(400, "No.")],
    )
    reply = await asyncio.wait_for(product.ask("May we sign?", agent="desk"), 60)
    mail = await mail_of(product, reply.run_id)
    assert mail[1:3] == [("lead", "legal", "Check clause 4."), ("lead", "tax", "Check the VAT.")]
    assert (reply.text, "idle" in speakers(chat_server)) == ("Sign it.", False)
    last = chat_server.requests[-1]["messages"]
    assert "Legal is fine." in last[-1]["content"]
    assert "I failed" in last[-1]["content"]
    assert "May we sign?" in last[1]["content"]


@pytest.mark.parametrize(
    ("limit", "turns", "said"),
    [
        ({"rounds": 3}, 6, "limit of 3 rounds"),
        ({"rounds": 50, "tokens": 4000}, None, "limit of 4,000 tokens"),
        ({"rounds": 2, "flow": {"max_seconds": 60}}, 4, "limit of 2 rounds"),
        ({"rounds": 50, "flow": {"max_run_tokens": 4000}}, None, "limit of 4,000 tokens"),
        ({"rounds": 50, "flow": {"max_model_calls": 4}}, 3, "limit of 4 model calls"),
    ],
)
async def test_two_who_would_argue_for_ever_end_at_the_limit_with_an_arbiters_answer(
    product, chat_server, limit, turns, said
):
    await publish(product, "debate", team_of("discussion", "cat", "dog", **limit))
    playing(chat_server, cat=["Cats."], dog=["No, dogs."], arbiter=["Both have merit."])
    reply = await product.ask("Cats or dogs?", agent="debate")
    assert (reply.text, reply.status, speakers(chat_server)[-1]) == ("Both have merit.", "answered", "arbiter")
    assert said in reply.notices[0].text.en
    assert turns in (None, len(chat_server.requests) - 1)
    assert reply.usage.input_tokens + reply.usage.output_tokens <= limit.get("tokens", 60_000)
    assert (await mail_of(product, reply.run_id))[-1] == ("arbiter", "person", "Both have merit.")


@pytest.mark.parametrize(
    ("pattern", "first", "second"),
    [
        ("supervisor", ["@b Check it.\n@person I have asked b.", "Final."], ["Fine."]),
        ("supervisor", ["@b Check it.", "Final."], ["@person Fine."]),
        ("pipeline", ["@person A draft."], ["Final."]),
    ],
)
async def test_a_word_to_the_person_does_not_end_a_team_halfway(product, chat_server, pattern, first, second):
    await publish(product, "desk", team_of(pattern, "a", "b"))
    playing(chat_server, a=first, b=second)
    assert (await product.ask("May we sign?", agent="desk")).text == "Final."


async def test_members_side_by_side_do_not_pass_the_flows_limit_of_calls(product, chat_server):
    await publish(product, "desk", team_of("supervisor", "lead", "a", "b", "c", flow={"max_model_calls": 3}))
    playing(chat_server, lead=["@all Your view?"], a=["Fine."], b=["Fine."], c=["Fine."], arbiter=["Still open."])
    assert (await product.ask("May we sign?", agent="desk")).text == "Still open."
    assert len(chat_server.requests) <= 3


async def test_at_the_limit_of_time_a_member_is_cut_off_and_a_failed_arbiter_leaves_the_last_message(
    product, chat_server
):
    await publish(product, "warm", team_of("pipeline", "a", "b"))
    playing(chat_server, a=["x"], b=["y"])
    await product.ask("go", agent="warm")
    await publish(product, "debate", team_of("discussion", "cat", "dog", seconds=6))
    playing(
        chat_server,
        cat=["Cats."],
        dog=[lambda call: call.pause(3600)],
        arbiter=[lambda call: call.send_error_body(400, "No.")],
    )
    reply = await product.ask("Cats or dogs?", agent="debate")
    await asyncio.to_thread(chat_server.wait_for_disconnect)
    assert reply.text == "Cats."
    assert "limit of 6 seconds. This is its last message." in reply.notices[0].text.en


async def test_a_members_question_and_approval_reach_the_person_who_can_redirect_it(product, chat_server):
    await publish(product, "line", team_of("pipeline", "writer", "editor", files=True))
    await product.run("tool set files.write --safe off")
    playing(
        chat_server,
        writer=[calling("person_ask", question="For whom?"), "Draft for children."],
        editor=[calling("files_write", path="a.txt", content="x"), "Done, with no file."],
    )
    asked = await product.ask("Write about tides.", agent="line")
    assert (asked.text, asked.notices[0].command) == ("For whom?", f"run thread {asked.run_id} writer")
    waiting = await product.ask("Children", agent="line", conversation_id=asked.conversation_id)
    assert (waiting.status, waiting.steps[-1].tool, waiting.steps[-1].status) == (
        "needs_input",
        "files.write",
        "waiting",
    )
    thread = await product.run(f"run thread {asked.run_id} Editor")
    assert "writer → editor\nDraft for children." in thread.body
    assert "tides" not in thread.body
    with pytest.raises(NotFound, match="Did you mean “editor”"):
        await product.run(f"run thread {asked.run_id} edtor")

    done = await product.run(f"run redirect {asked.run_id} editor Write no file. --wait", door="api")
    assert done.data["output"] == "Done, with no file."
    assert "Write no file." in chat_server.results[0]
    assert speakers(chat_server) == ["writer", "writer", "editor", "editor"]
    with pytest.raises(Conflict, match="has finished"):
        await product.run(f"run redirect {asked.run_id} editor Again")


async def test_a_member_that_is_redirected_at_work_reads_it_before_the_result_stands(product, chat_server):
    redirected = []

    def slowly(call):
        while not redirected:
            call.pause(0.02)
        call.stream(["Edited long."], 0, True)

    await publish(product, "line", team_of("pipeline", "writer", "editor"))
    playing(chat_server, writer=["Long.", "Short."], editor=[slowly, "Edited short."])
    asking = asyncio.create_task(product.ask("Write.", agent="line"))
    await until(lambda: "editor" in speakers(chat_server))
    redirected.append(
        await product.run(f"run redirect {await product.db.value('SELECT id FROM runs')} writer Be brief.")
    )
    assert (await asking).text == "Edited short."
    assert "From person:\nBe brief." in chat_server.requests[2]["messages"][-1]["content"]


async def test_stop_closes_the_model_and_resuming_pays_for_no_finished_turn_again(product, chat_server):
    await publish(product, "line", team_of("pipeline", "writer", "editor"))
    playing(chat_server, writer=["Draft."], editor=[lambda call: call.pause(3600), "Final."])
    asking = asyncio.create_task(product.ask("Write.", agent="line"))
    await until(lambda: "editor" in speakers(chat_server))
    await product.run(f"run stop {await product.db.value('SELECT id FROM runs')}")
    reply = await asking
    await asyncio.to_thread(chat_server.wait_for_disconnect)
    assert (reply.status, speakers(chat_server)) == ("stopped", ["writer", "editor"])
    assert (await product.run(f"run resume {reply.run_id} --wait", door="api")).data["output"] == "Final."
    assert speakers(chat_server) == ["writer", "editor", "editor"]
    assert len(await mail_of(product, reply.run_id)) == 3


@pytest.mark.parametrize(
    ("settings", "reply", "expected"),
    [
        ({}, "Write to me@b today, or @nobody.", [(["b"], "Write to me@b today, or @nobody.")]),
        ({"broadcast": True}, "Hello", [(["b", "法务"], "Hello")]),
        ({}, "@all Look.\nClosely.", [(["b", "法务"], "Look.\nClosely.")]),
        ({}, "＠法务请审核\n@b, @person：好", [(["法务"], "请审核"), (["b", "person"], "好")]),
        ({}, "@bob Hello", [(["b"], "@bob Hello")]),
        ({"routes": [{"value": "contract", "to": ["法务"]}]}, "The CONTRACT", [(["法务"], "The CONTRACT")]),
        ({"routes": [{"sender": "b", "value": "contract", "to": ["法务"]}]}, "contract", [(["b"], "contract")]),
        ({"routes": [{"test": "above", "value": "5", "to": ["法务"]}]}, "no number", [(["b"], "no number")]),
    ],
)
def test_a_message_goes_direct_unless_it_is_broadcast_addressed_or_routed(settings, reply, expected):
    team = Team(kind="team", pattern="discussion", members=[{"name": name} for name in ("a", "b", "法务")], **settings)
    assert letters(team, "a", reply) == expected


def test_a_name_in_turkish_capitals_is_an_address():
    team = Team(kind="team", members=[{"name": name} for name in ("a", "b", "editor")])
    assert letters(team, "a", "@EDİTOR Look.") == [(["editor"], "Look.")]


async def test_checking_names_what_is_wrong_with_a_team(product):
    members = [{"name": "person", "agent": "nobody"}, {"name": "b"}]
    text = flow_of("t", t=node("team", "say", members=members, routes=[{"to": ["c"]}]), say=answer("x"))
    faults = (await product.run("flow import bad", files={"f.yaml": text})).data["faults"]
    said = " ".join(each["message"] for each in faults if each["node"] == "t")
    assert all(part in said for part in ("its own name", "“c”, who is no member", "no agent “nobody”"))


async def test_the_example_in_the_docs_runs(product, chat_server):
    page = (Path(__file__).parents[2] / "docs" / "teams.md").read_text(encoding="utf-8")
    await publish(product, "desk", re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    playing(chat_server, lead=["@all Your view?", "Sign it."], legal=["Fine."], tax=["Fine."])
    assert (await product.ask("May we sign?", agent="desk")).text == "Sign it."
