import pytest
from pydantic import BaseModel

from sparkx.core.errors import ModelFailure
from sparkx.models.router.structured import values_in
from tests.support.router import endpoint_of


class Rewrite(BaseModel):
    queries: list[str]


GOOD = '{"queries": ["年假"]}'
ORIGINAL = Rewrite(queries=["the original question"])


@pytest.fixture
def llm(chat_server, route):
    return route(endpoint_of(chat_server))


@pytest.mark.parametrize(
    "pieces",
    [
        ['<think>Maybe {"queries": ["draft"]}, or {</th', "ink>", GOOD],
        ['Maybe {"queries": ["draft"]}, ', "or {\n</think>\n", GOOD],
        [{"reasoning_content": '{"queries": ["draft"]}'}, GOOD],
    ],
)
async def test_b15_reasoning_is_kept_out_of_json_even_with_no_opening_tag(chat_server, llm, pieces):
    chat_server.reply(pieces)
    outcome = await llm.with_structured_output(Rewrite, include_raw=True).ainvoke("Rewrite")
    assert (outcome["parsed"], outcome["raw"].text) == (Rewrite(queries=["年假"]), GOOD)


async def test_b15_after_two_repairs_the_callers_fallback_is_used(chat_server, llm):
    for _ in range(3):
        chat_server.reply("I would search for leave.")
    assert await llm.with_structured_output(Rewrite, fallback=ORIGINAL).ainvoke("Rewrite") is ORIGINAL


async def test_the_fallback_also_covers_a_model_that_is_down(chat_server, llm):
    chat_server.fail(402)
    assert await llm.with_structured_output(Rewrite, fallback=None).ainvoke("Rewrite") is None


async def test_without_a_fallback_a_misfit_is_an_error(chat_server, llm):
    for _ in range(3):
        chat_server.reply('{"queries": ["cut')
    with pytest.raises(ModelFailure, match="The model main did not answer in the form"):
        await llm.with_structured_output(Rewrite).ainvoke("Rewrite")


@pytest.mark.parametrize("schema", [Rewrite, Rewrite.model_json_schema()])
async def test_a_repair_tells_the_model_what_was_wrong(chat_server, llm, schema):
    chat_server.reply('{"queries": 3}')
    chat_server.reply(GOOD)
    assert dict(await llm.with_structured_output(schema).ainvoke("Rewrite")) == {"queries": ["年假"]}
    assert "queries: " in chat_server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(("profile", "mode"), [("vllm", "json_schema"), ("deepseek", "json_object")])
async def test_the_providers_own_mode_is_used(chat_server, route, profile, mode):
    chat_server.reply(GOOD)
    llm = route(endpoint_of(chat_server, profile=profile))
    await llm.with_structured_output(Rewrite).ainvoke([("system", "Be brief."), ("user", "Rewrite")])
    (body,) = chat_server.requests
    assert body["response_format"]["type"] == mode
    assert "JSON" in body["messages"][0]["content"]


async def test_a_server_with_no_json_mode_is_asked_without_it(chat_server, llm):
    chat_server.fail(400, "response_format is not supported")
    chat_server.reply(f"Here it is:\n```json\n{GOOD}\n```")
    assert await llm.with_structured_output(Rewrite).ainvoke("Rewrite") == Rewrite(queries=["年假"])
    assert "response_format" not in chat_server.requests[1]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('See [1]: {"a": "}, ] http://x"} Done.', [[1], {"a": "}, ] http://x"}]),
        ('{"a": [1, 2,], // two\n}', [{"a": [1, 2]}]),
        ("{'a': True, 'b': None}", [{"a": True, "b": None}]),
        ('{"a": "two\nlines"}', [{"a": "two\nlines"}]),
        ('{"a": [{"b": 1}, {"b"', []),
        ("[" * 5000, []),
    ],
    ids=["prose", "commas", "python", "line-break", "cut-off", "runaway"],
)
def test_tolerant_parsing(text, values):
    assert list(values_in(text)) == values
