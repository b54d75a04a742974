from dataclasses import replace

import pytest
from langchain_core.messages import HumanMessage, ToolMessage

from sparkx.core.errors import ModelFailure
from sparkx.models.chat.probe import list_models
from sparkx.models.chat.request import Request, body_for
from sparkx.models.router.chunks import is_reset, reasoning_of
from tests.support.router import endpoint_of


def add(a: int) -> int:
    """Add one."""


def call(arguments, name=None, **fields):
    return {"tool_calls": [{**fields, "function": {"name": name, "arguments": arguments}}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [call('{"a"', "add", id="x"), call(": 1}"), call('{"a"', "add", id="y"), call(": 2}")],
        [call('{"a": 1}', "add", id="x", index=0), call('{"a": 2}', "add", id="y", index=0)],
        [call('{"a"', "add", index=0), call(": 1}", "add", index=0), call({"a": 2}, "add", index=0)],
        [call('{"a"', "add", id="x"), call('{"a"', "add", id="y"), call(": 1}", "add", id="x"), call(": 2}", id="y")],
        [call("", "add", id="x", index=0), call('{"a": 2}', "add", id="y", index=1), call('{"a": 1}', index=0)],
    ],
    ids=["no-index", "all-zero", "no-id", "interleaved-by-id", "interleaved-by-index"],
)
async def test_b16_tool_calls_are_told_apart_by_id_as_well_as_index(chat_server, route, deltas):
    chat_server.reply(deltas)
    calls = (await route(endpoint_of(chat_server)).bind_tools([add]).ainvoke("Add")).tool_calls
    assert [(each["name"], each["args"]) for each in calls] == [("add", {"a": 1}), ("add", {"a": 2})]
    assert len({each["id"] for each in calls}) == 2


async def test_b15_reasoning_streams_apart_from_the_text(chat_server, route):
    chat_server.reply([{"reasoning_content": "a"}, {"reasoning": "b"}, "<thi", "nk>c", "d</th", "ink>\n\n", "Ten."])
    chunks = [chunk async for chunk in route(endpoint_of(chat_server)).astream("Leave?")]
    assert [(reasoning_of(chunk), chunk.text) for chunk in chunks[:-1]] == [*((c, "") for c in "abcd"), ("", "Ten.")]


async def test_b15_text_before_a_lone_closing_tag_is_taken_back(chat_server, route):
    chat_server.reply(["Let me see.", "</think>Ten."])
    first, reset, answer, _ = [c async for c in route(endpoint_of(chat_server)).astream("Leave?", resettable=True)]
    assert (first.text, is_reset(reset)) == ("Let me see.", True)
    assert (reasoning_of(answer), answer.text) == ("Let me see.", "Ten.")


async def test_b17_what_one_model_sent_with_a_call_is_not_sent_to_another(chat_server, route):
    chat_server.reply(
        [{"reasoning_content": "hm"}, call('{"a": 1}', "add", id="x", index=0, extra_content={"sig": "1"})]
    )
    chat_server.reply("Two.")
    asking = await route(endpoint_of(chat_server)).bind_tools([add]).ainvoke("Add")
    other = route(replace(endpoint_of(chat_server), name="other"))
    await other.ainvoke(["Add", asking, ToolMessage("2", tool_call_id="x")])
    sent = chat_server.requests[1]["messages"][1]
    assert (set(sent), set(sent["tool_calls"][0])) == ({"role", "content", "tool_calls"}, {"id", "type", "function"})


@pytest.mark.parametrize(("profile", "sent_back", "choice"), [("deepseek", "hm", None), ("openai", None, "required")])
async def test_a_tool_loop_follows_the_profile(chat_server, route, profile, sent_back, choice):
    chat_server.reply([{"reasoning": "hm"}, call('{"a": 1}', "add", id="x", index=0)])
    chat_server.reply("Two.")
    llm = route(endpoint_of(chat_server, profile=profile)).bind_tools([add], tool_choice="any")
    await llm.ainvoke(["Add", await llm.ainvoke("Add"), ToolMessage("2", tool_call_id="x")])
    body = chat_server.requests[1]
    assert (body["messages"][1].get("reasoning_content"), body.get("tool_choice")) == (sent_back, choice)
    assert body["tools"][0]["function"]["name"] == "add"


@pytest.mark.parametrize(("profile", "field"), [("openai", "max_completion_tokens"), ("ollama", "max_tokens")])
def test_the_lower_output_cap_goes_in_the_field_that_the_server_reads(chat_server, profile, field):
    body = body_for(endpoint_of(chat_server, profile=profile, max_output_tokens=50), Request([], max_tokens=80))
    assert {name: value for name, value in body.items() if name.startswith("max_")} == {field: 50}


async def test_system_messages_become_one_and_pictures_pass_through(chat_server, route):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    chat_server.reply("A chart.")
    messages = [("system", "Persona."), ("user", "Look."), ("system", "Memory."), HumanMessage([picture])]
    await route(endpoint_of(chat_server)).ainvoke(messages)
    assert chat_server.requests[0]["messages"] == [
        {"role": "system", "content": "Persona.\n\nMemory."},
        {"role": "user", "content": [{"type": "text", "text": "Look."}, picture]},
    ]


@pytest.mark.parametrize(("profile", "sources"), [("ollama", 2), ("vllm", 9)])
async def test_a_prompt_is_trimmed_first_for_a_server_that_would_cut_it_silently(chat_server, route, profile, sources):
    chat_server.reply("Ten.")
    await route(endpoint_of(chat_server, profile=profile)).ainvoke(f"<source>{'word ' * 900}</source>\n" * 9 + "Leave?")
    assert chat_server.requests[0]["messages"][0]["content"].count("<source>") == sources


async def test_a_servers_models_are_listed(chat_server):
    endpoint = endpoint_of(chat_server)
    assert await list_models(endpoint) == [chat_server.model]
    chat_server.api_key = "sk-another"
    with pytest.raises(ModelFailure, match="refused the API key"):
        await list_models(endpoint)
