"""The agent `clerk`, with what it was taught and the tools that it may use."""

import json
from uuid import uuid4

from sparkx.agents.memory import topics
from sparkx.agents.memory.upkeep import Upkeep
from sparkx.conversations import feedback
from tests.formats.outside import MCP_TOKEN, SEARCH_KEY
from tests.support.figures import photo
from tests.support.lookups import call_tool
from tests.support.scans import saved
from tests.support.site import zipped

INTENTS = """\
intents:
  - name: HR
    children:
      - {name: Leave, description: 年假, kbs: [hr], top_k: 3, template: Be brief., examples: ["How much leave?"]}
  - {name: Hours, reply: Nine to five., examples: ["When do you open?", 你们几点开门]}
  - name: Orders
    tool: desk.track
    arguments: [{name: order, description: order number, type: code}]
    examples: ["Where is my parcel?"]
"""
SAMPLES = """\
question,answer,rewordings,counter_examples,expires
Who approves leave?,Your manager.,请假找谁批准,Who approves expenses?,2999-01-01
"""
SKILL = "---\nname: letters\ndescription: Writes letters.\n---\n\nFollow form.md.\n"
LEAVE, TEN_DAYS = "How many days of paid leave do staff get?", "Staff get ten days of paid leave a year [1]."


async def fill(product, run, chat_server, outside):
    await product.run(f"mcp add desk --url {outside.url}/mcp --timeout 9", values={"token": MCP_TOKEN})
    await product.run(f"web set tavily --url {outside.url}", values={"key": SEARCH_KEY})
    await product.run("skill add", files={"letters.zip": zipped({"SKILL.md": SKILL, "form.md": "Dear …"})})
    await run(
        "tool set desk.track safe=on",
        "agent create clerk --kb hr",
        "agent set clerk title=文员 top_k=4 --yes",
        "agent share clerk --group staff",
        "kb publish hr --agent clerk",
        "agent create doer",
        "agent set doer knowledge=none tools=desk skills=letters long_memory=on --yes",
        "skill share letters --user mia",
        "memory enable",
    )
    await product.run("intent import clerk", files={"intents.yaml": INTENTS})
    await product.run("sample import clerk", files={"samples.csv": SAMPLES})

    chat_server.reply(TEN_DAYS)
    cited = await product.ask(LEAVE, kbs=["hr"])
    await run(f"sample add clerk --from-answer {cited.message_id}")
    await feedback.give(product.db, await product.principal(), cited.message_id, liked=False, comment="Too short.")
    chat_server.reply("Ada runs Borealis [1].")
    await product.ask("How are Atlas and Bo related?", kbs=["hr"])
    chat_server.reply("A red disc.")
    await product.ask("What is this?", kbs=["hr"], pictures=[saved(photo("red", (16, 12)), "JPEG")])

    chat_server.reply("Noted.")
    await product.ask("I work in the Berlin office.", agent="doer", conversation_id=(talk := uuid4()))
    chat_server.reply(json.dumps({"notes": [{"part": "profile", "text": "Works in Berlin", "quote": "Berlin office"}]}))
    await Upkeep(product.db, product.services.models).learn_facts(await product.db.value("SELECT id FROM memories"))
    seen = await topics.load(product.db, (await product.principal()).id, talk, 0)
    await topics.advance(product.db, talk, seen, ["Offices"], max(seen.waiting))
    chat_server.reply("Noted.")
    await product.ask("I also cycle to work.", agent="doer", conversation_id=talk)

    chat_server.call(("desk_cancel", {"order": "A-2"}))
    assert (await product.ask("Cancel order A-2", agent="doer")).status == "needs_input"


async def check(product, data, chat_server, outside):
    await check_settings(data)
    await check_intents(data)
    await check_samples(data)
    assert [each["changes"].get("top_k") for each in (await data("agent versions clerk"))["versions"]] == [
        [None, 4],
        None,
    ]
    assert (await product.ask("请假找谁批准", "mia", agent="clerk")).text == "Your manager."
    assert (await product.ask("When do you open?", "mia", agent="clerk")).text == "Nine to five."
    skill = await data("skill show letters", user="mia")
    assert (skill["instructions"], skill["files"]) == ("Follow form.md.", ["form.md"])
    assert "At noon." in (await call_tool(product, "web.search", query="tides")).text

    talk = await product.db.value("SELECT conversation_id FROM topic_indexes")
    memory = await data("memory", conversation_id=talk)
    assert [each["text"] for each in memory["facts"]] == ["Works in Berlin"]
    assert "Offices" in str(memory["topics"])
    shown = await product.db.value("SELECT conversation_id FROM messages WHERE text = 'What is this?'")
    chat_server.responder = lambda *_: "Round."
    await product.ask("Which shape is it?", kbs=["hr"], conversation_id=shown)
    chat_server.responder = None
    assert "data:image/jpeg" in str(chat_server.requests[-1]["messages"])
    # The command looks back only so far.
    for table in ("feedback", "messages"):
        await product.db.execute(f"UPDATE {table} SET created_at = now()")
    [disliked] = (await data("feedback --kind disliked"))["topics"][0]["questions"]
    assert (disliked["question"], disliked["comments"]) == (LEAVE, ["Too short."])

    chat_server.reply("Cancelled.")
    waiting = await product.db.value("SELECT id FROM tool_calls WHERE arguments::text LIKE '%A-2%'")
    assert "Cancelled." in str(await data(f"run approve {waiting}", door="api"))
    assert outside.called == [("cancel", "A-2")]

    chat_server.reply(TEN_DAYS)
    reply = await product.ask(LEAVE, "mia")
    assert (reply.usage.model_calls, reply.text) == (1, TEN_DAYS)
    assert reply.usage.cost > 0


async def check_settings(data):
    clerk, doer = [(await data(f"agent show {name}"))["settings"] for name in ("clerk", "doer")]
    assert (clerk["title"], clerk["top_k"], clerk["kbs"]) == ("文员", 4, ["hr"])
    assert (doer["tools"], doer["skills"], doer["long_memory"]) == (["desk"], ["letters"], True)


async def check_intents(data):
    leave, hours, orders = (await data("intent list clerk"))["intents"]
    assert (leave["name"], leave["kbs"], leave["top_k"], leave["template"]) == ("HR/Leave", ["hr"], 3, "Be brief.")
    assert (hours["reply"], hours["examples"]) == ("Nine to five.", ["When do you open?", "你们几点开门"])
    assert (orders["tool"], orders["arguments"][0]["type"]) == ("desk.track", "code")


async def check_samples(data):
    typed, cited = (await data("sample list clerk"))["samples"]
    assert (typed["answer"], typed["expires"]) == ("Your manager.", "2999-01-01")
    assert (typed["rewordings"], typed["counter_examples"]) == (["请假找谁批准"], ["Who approves expenses?"])
    assert (cited["answer"], cited["status"], cited["cites"][0]["document"]) == (TEN_DAYS, "active", "handbook.md")
