"""The official client and LangChain's, as they are."""

import base64
import io
from contextlib import closing

import httpx
import openai
import pytest
from langchain_openai import ChatOpenAI
from PIL import Image

from tests.support.chat_server import ChatServer

pytestmark = pytest.mark.slow

LEAVE = [{"role": "user", "content": "How much annual leave do staff get?"}]
PIECES = ["Staff get ", "10 days of annual leave [1]."]
ANSWER = "".join(PIECES)
CITATION = {"n": 1, "kb": "hr", "document": "handbook.pdf", "page": 2, "quote": "Staff get 10 days of annual leave."}


def client_of(office, key=None, **options):
    return openai.OpenAI(base_url=f"{office.url}/v1", api_key=key or office.ann, max_retries=0, **options)


def complete(office, messages=LEAVE, key=None, model="default", **options):
    return client_of(office, key).chat.completions.create(model=model, messages=messages, **options)


def test_the_models_are_the_agents_that_the_key_may_use(office):
    office.run("agent create 人事助手")
    office.run("agent create private")
    office.run("agent share 人事助手 --user ann")
    client = client_of(office)
    listed = [model.id for model in client.models.list()]
    assert {"default", "人事助手"} <= set(listed)
    assert "private" not in listed
    assert client.models.retrieve("人事助手").id == "人事助手"
    with pytest.raises(openai.NotFoundError, match="no agent named “private”"):
        complete(office, model="private", stream=True)


def test_a_whole_answer_has_usage_and_citations(office):
    office.model.reply([{"reasoning_content": "Page two."}, *PIECES])
    reply = complete(office, seed=7, frequency_penalty=0.2, extra_body={"made_up": {"by": "a client"}})
    [choice] = reply.choices
    assert (choice.message.content, choice.message.reasoning_content) == (ANSWER, "Page two.")
    assert (choice.finish_reason, reply.model, reply.citations) == ("stop", "default", [CITATION])
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens, reply.usage.total_tokens) == (120, 12, 132)
    assert "7731" not in str(office.model.requests)
    openai.types.chat.ChatCompletion.model_validate(reply.to_dict())


@pytest.mark.parametrize("include_usage", [True, False])
def test_a_stream_ends_with_citations_and_then_usage_if_asked(office, include_usage):
    office.model.reply(PIECES)
    chunks = list(complete(office, stream=True, stream_options={"include_usage": include_usage}))
    if include_usage:
        last = chunks.pop()
        assert (last.choices, last.usage.total_tokens) == ([], 132)
    assert [chunk.usage for chunk in chunks] == [None] * len(chunks)
    pieces = [chunk.choices[0].delta.content for chunk in chunks if chunk.choices[0].delta.content]
    assert ("".join(pieces), len(pieces) > 1, len({chunk.id for chunk in chunks})) == (ANSWER, True, 1)
    assert (chunks[-1].choices[0].finish_reason, chunks[-1].citations) == ("stop", [CITATION])


def test_sources_can_be_listed_in_the_text(office):
    office.model.reply(PIECES)
    asked = {"model": "default", "messages": LEAVE, "extra_body": {"list_sources": True}}
    with client_of(office).chat.completions.stream(**asked) as stream:
        text = stream.get_final_completion().choices[0].message.content
    assert text == f"{ANSWER}\n\nSources:\n- [1] `handbook.pdf`, page 2"


def test_earlier_messages_are_the_history_and_system_messages_follow_the_agents_prompt(office):
    office.run("agent create polite")
    office.run('agent set polite prompt="You are the HR desk." max_tokens=300')
    office.run("agent share polite --user ann")
    call = {"id": "c", "type": "function", "function": {"name": "clock", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": "Answer in one line."},
        {"role": "assistant", "content": "Welcome!"},
        {"role": "user", "content": "I joined in May."},
        {"role": "user", "content": [{"type": "text", "text": "I am in Leeds."}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "noon"},
        {"role": "assistant", "content": "Noted."},
        {"role": "developer", "content": [{"type": "text", "text": "Be kind."}]},
        *LEAVE,
    ]
    office.model.reply(PIECES)
    tools = [{"type": "function", "function": {"name": "clock"}}]
    complete(office, messages, model="polite", temperature=0, max_completion_tokens=9000, tools=tools)
    [sent] = office.model.requests
    system, *history, question = (message["content"] for message in sent["messages"])
    assert system.startswith("You are the HR desk.\n\nAnswer in one line.\n\nBe kind.\n\n")
    assert history == ["I joined in May.\nI am in Leeds.", "Noted."]
    assert question.endswith(LEAVE[0]["content"])
    assert (sent["temperature"], sent["max_tokens"], "tools" in sent) == (0, 300, False)


def test_a_follow_up_is_searched_in_the_light_of_the_history(office):
    earlier = [*LEAVE, {"role": "assistant", "content": ANSWER}]
    office.model.reply('{"questions": ["Is annual leave counted in days?"]}')
    office.model.reply(PIECES)
    reply = complete(office, [*earlier, {"role": "user", "content": "Is it counted in days?"}])
    assert LEAVE[0]["content"] in str(office.model.requests[0]["messages"])
    assert (reply.citations, reply.usage.total_tokens) == ([CITATION], 264)


def test_user_is_an_end_user_only_for_a_key_with_that_scope(office):
    def may_go_on(key, conversation_id, headers):
        body = {"question": "Hello", "conversation_id": conversation_id}
        headers = {"Authorization": f"Bearer {key}", **headers}
        return httpx.post(f"{office.url}/api/v1/ask", json=body, headers=headers).is_success

    hello, app = [{"role": "user", "content": "Hello"}], office.key("--scopes ask,end-users")
    theirs = complete(office, hello, app, user="u1").sparkx["conversation_id"]
    tried = [{"X-SparkX-User": "u1"}, {"X-SparkX-User": "u2"}, {}]
    assert [may_go_on(app, theirs, headers) for headers in tried] == [True, False, False]
    assert may_go_on(office.ann, complete(office, hello, user="u1").sparkx["conversation_id"], {})


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"n": 2}, "Leave out n"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"messages": [{"role": "system", "content": "Hi"}]}, "the user's question"),
        ({"messages": [*LEAVE, {"role": "assistant", "content": "Staff"}]}, "the user's question"),
        ({"messages": [{"role": "user", "content": [{"type": "file", "file": {}}]}]}, "knowledge base"),
        ({"messages": [{"role": "user", "content": " "}], "stream": True}, "A question must have"),
        ({"temperature": 9}, "temperature"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(office, options, named):
    with pytest.raises(openai.UnprocessableEntityError, match=named) as raised:
        complete(office, **options)
    assert (raised.value.code, raised.value.type) == ("invalid_input", "invalid_request_error")


def test_a_key_that_is_wrong_or_lacks_the_scope_raises_the_clients_own_error(office):
    with pytest.raises(openai.AuthenticationError):
        complete(office, key="sx-wrong")
    with pytest.raises(openai.PermissionDeniedError, match="scope “ask”"):
        complete(office, key=office.key("--scopes search"))


def test_a_model_that_fails_is_an_error_and_never_a_short_answer(office):
    office.model.reply(PIECES, finish=False)
    with pytest.raises(openai.APIError) as raised:
        list(complete(office, stream=True))
    assert raised.value.code == "model_failure"
    office.run("agent create bare")
    office.run("agent set bare knowledge=none")
    office.model.fail(400, "No.")
    with pytest.raises(openai.InternalServerError, match="refused the request"):
        complete(office, key=office.key(user="admin"), model="bare")


def test_hanging_up_stops_the_model(office):
    office.model.reply_endlessly()
    with complete(office, stream=True) as stream:
        next(chunk for chunk in stream if chunk.choices[0].delta.content)
    office.model.wait_for_disconnect()
    office.model.reply_endlessly()
    with pytest.raises(openai.APITimeoutError):
        complete(office, timeout=2)
    office.model.wait_for_disconnect()


def test_a_call_that_needs_approval_waits_for_the_approvals_route(office, desk):
    office.run(f"mcp add desk --url {desk.url}")
    office.run("agent create clerk")
    office.run("agent set clerk tools=desk knowledge=none")
    office.model.call(("desk_file_ticket", {"order_id": "A-1001", "summary": "Scratched"}))
    reply = complete(office, [{"role": "user", "content": "File a ticket"}], office.key(user="admin"), "clerk")
    [step], [choice] = reply.sparkx["steps"], reply.choices
    assert (step["status"], choice.finish_reason, choice.message.tool_calls) == ("waiting", "stop", None)
    assert "approval" in choice.message.content
    assert desk.tickets == []
    office.model.reply("Filed.")
    rest = office.admin.post(f"/api/v1/approvals/{step['id']}", json={"decision": "approve"}).json()
    assert (rest["answer"], len(desk.tickets)) == ("Filed.", 1)


def test_a_picture_goes_to_the_vision_model_and_a_link_is_not_fetched(office):
    def ask(url):
        parts = [{"type": "text", "text": "What colour is this?"}, {"type": "image_url", "image_url": {"url": url}}]
        return complete(office, [{"role": "user", "content": parts}])

    Image.new("RGB", (40, 40), "red").save(png := io.BytesIO(), "PNG")
    picture = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    with pytest.raises(openai.UnprocessableEntityError, match="no vision model"):
        ask(picture)
    with closing(ChatServer()) as eyes:
        eyes.api_key = None
        office.run(f"model add eyes --kind vision --base-url {eyes.base_url} --model {eyes.model} --no-check")
        for bad in (f"{eyes.base_url}/red.png", "data:image/png;base64,AAAA", "data:image/png;base64,红"):
            with pytest.raises(openai.UnprocessableEntityError, match="base64"):
                ask(bad)
        assert eyes.headers == []
        eyes.reply("Red.")
        assert ask(picture).choices[0].message.content == "Red."
        assert "data:image/jpeg;base64," in str(eyes.requests)
    office.run("model delete eyes --yes")


async def test_langchains_chat_openai(office):
    llm = ChatOpenAI(model="default", base_url=f"{office.url}/v1", api_key=office.ann, stream_usage=True)
    for _ in range(2):
        office.model.reply(PIECES)
    whole = llm.invoke([("system", "Be brief."), ("human", LEAVE[0]["content"])])
    first, *rest = [chunk async for chunk in llm.astream(LEAVE[0]["content"])]
    for message in (whole, sum(rest, first)):
        assert (message.content, message.usage_metadata["total_tokens"]) == (ANSWER, 132)
        assert message.response_metadata["finish_reason"] == "stop"
