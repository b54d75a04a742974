"""/eval with an agent, a flow or research as its subject."""

from tests.support.flows import answer, flow_of, node, publish
from tests.support.research import DOCUMENTS, QUESTION, UNKNOWN, part_of, researching

CALLS = """question,answer,tool,arguments
Note the order,noted,files.write,"{""path"": ""A.txt""}"
Note the refund,noted,files.write,"{""path"": ""refund.txt""}"
Look it up,noted,web.search,
"""


async def test_an_agent_is_scored_on_its_tool_and_its_arguments(product, chat_server):
    await product.run("agent create clerk")
    await product.run("agent set clerk tools=files knowledge=none")
    await product.run("eval import calls", files={"calls.csv": CALLS})
    for _ in range(3):
        chat_server.call(("files_write", {"path": "a.txt", "content": "x"}))
        chat_server.reply("Noted.")
    measured = (await product.run("eval run calls clerk --answers --yes")).data
    assert [round(measured["means"][name], 2) for name in ("right_tool", "right_arguments", "task_success")] == [
        0.67,
        0.5,
        0.33,
    ]
    assert measured["usage"]["model_calls"] == 6
    assert [each["failure"] for each in measured["failures"]] == ["wrong call"] * 2
    assert '"{""path"": ""A.txt""}"' in (await product.run("eval export calls")).body


async def test_a_flow_is_scored_makes_no_call_with_effects_and_leaves_no_conversation(product, service):
    text = flow_of("post", post=node("http", "say", url=f"{service.url}/book", method="POST"), say=answer("Booked"))
    await publish(product, "booking", text)
    await product.run("eval create calls")
    await product.run("""eval add calls --question Book --tool "HTTP POST" """)
    measured = (await product.run("eval run calls booking --yes")).data
    assert (measured["errors"], measured["means"]["right_tool"], service.requests) == (0, 1, [])
    assert await product.db.value("SELECT count(*) FROM conversations") == 0


async def test_research_is_scored_under_other_settings_and_what_it_left_out_counts_against_it(product, chat_server):
    await product.add("cold", DOCUMENTS)
    chat_server.responder = lambda system, prompt: (
        UNKNOWN if part_of(system) == "plan" and prompt == UNKNOWN else researching(system, prompt)
    )
    table = f'question,documents,answer,answerable\n"{QUESTION}",service.md,90 days,yes\n{UNKNOWN},,,no\n'
    await product.run("eval import cold", files={"cases.csv": table})
    measured = (await product.run("eval run cold research mode=keyword --yes")).data
    assert [measured["means"][name] for name in ("task_success", "hit", "refused_unanswerable")] == [1, 1, 1]
    assert 0.5 < measured["means"]["citation_support"] < 1
    assert measured["usage"]["model_calls"] == len(chat_server.requests)
