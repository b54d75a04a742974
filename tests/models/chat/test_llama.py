"""The client against a real server. The model is tiny, so these check the protocol, not its answers' quality."""

import pytest

from sparkx.core.errors import ModelFailure
from sparkx.models.chat.client import connect
from sparkx.models.chat.probe import learn_context, try_reply
from sparkx.models.endpoint import Endpoint

pytestmark = pytest.mark.slow


@pytest.fixture
async def llm(llama_server):
    client = connect(Endpoint("local", llama_server.base_url, llama_server.model))
    yield client
    await client.aclose()


async def test_streams_an_answer_with_usage(llm):
    prompt = "The office in Suzhou has 47 desks. How many desks does the office in Suzhou have?"
    chunks = [chunk async for chunk in llm.astream([("system", "Answer in one sentence."), ("user", prompt)])]
    assert len(chunks) > 2
    assert "47" in "".join(chunk.text for chunk in chunks)
    assert chunks[-1].usage_metadata["input_tokens"] > 20


async def test_the_test_call_learns_the_context_size(llm, llama_server):
    _, starts_thinking = await try_reply(llm)
    assert not starts_thinking
    assert await learn_context(llm) == llama_server.context_tokens


async def test_overflow_is_recognised(llm, llama_server):
    with pytest.raises(ModelFailure, match="this much text"):
        await llm.ainvoke("word " * llama_server.context_tokens * 2)
