"""The router against real servers. The model is tiny, so these check the protocol, not its answers' quality."""

import pytest
from langchain_core.messages import HumanMessage, ToolMessage
from pydantic import BaseModel

from sparkx.core.errors import ModelFailure
from sparkx.models.chat.probe import learn_context, list_models, try_reply
from tests.support.router import endpoint_of

pytestmark = pytest.mark.slow


class Office(BaseModel):
    city: str
    desks: int


def get_weather(city: str) -> str:
    """Get the current weather in a city."""


@pytest.fixture(params=["llamacpp", "ollama"])
def server(request):
    return request.getfixturevalue({"llamacpp": "llama_server", "ollama": "ollama_server"}[request.param])


@pytest.fixture
def llm(server, route):
    return route(endpoint_of(server, profile=server.profile))


async def test_streams_an_answer_with_usage(llm):
    prompt = "Our new office is in Lisbon, next to the river. In which city is our new office?"
    chunks = [chunk async for chunk in llm.astream([("system", "Answer in one sentence."), ("user", prompt)])]
    assert len(chunks) > 2
    assert "Lisbon" in "".join(chunk.text for chunk in chunks)
    assert chunks[-1].usage_metadata["input_tokens"] > 30


async def test_json_fits_the_schema(llm):
    office = await llm.with_structured_output(Office).ainvoke("The office in Suzhou has 47 desks. Describe it.")
    assert office == Office(city="Suzhou", desks=47)


async def test_a_tool_is_called_and_its_result_is_read(llm):
    llm, question = llm.bind_tools([get_weather]), HumanMessage("What is the weather in Paris?")
    asking = await llm.ainvoke([question])
    (call,) = asking.tool_calls
    assert (call["name"], call["args"]) == ("get_weather", {"city": "Paris"})
    answer = await llm.ainvoke([question, asking, ToolMessage("Sunny, 23 degrees", tool_call_id=call["id"])])
    assert "23" in answer.text


async def test_the_output_cap_is_obeyed(llm):
    reply = await llm.ainvoke("Write a long story about a ship.", max_tokens=5)
    assert (reply.usage_metadata["output_tokens"], reply.response_metadata["finish_reason"]) == (5, "length")


async def test_the_test_call_learns_the_context_size(llm, server):
    (candidate,) = llm.candidates
    _, starts_thinking = await try_reply(candidate.client)
    assert not starts_thinking
    assert await learn_context(candidate.client) == server.context_tokens
    assert [name.removesuffix(":latest") for name in await list_models(candidate.endpoint)] == [server.model]


async def test_overflow_drops_history_and_spares_the_question(llama_server, route):
    llm, too_long = route(endpoint_of(llama_server)), "word " * llama_server.context_tokens * 2
    question = "The office has 47 desks. How many desks does it have?"
    assert "47" in (await llm.ainvoke([("user", too_long), ("assistant", "Noted."), ("user", question)])).text
    with pytest.raises(ModelFailure, match="this much text"):
        await llm.ainvoke(too_long)
