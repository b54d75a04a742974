"""A little of everything. Stored releases hold what `fill` made then, so `check` must keep passing for them all."""

from sparkx.access import users
from tests.support.flows import answer, flow_of, publish

PASSWORD = "a-stored-password"
HANDBOOK = "# Leave\n\nStaff get ten days of paid leave a year.\n\n# Travel\n\nTrains are booked in second class.\n"
DOCUMENTS = {
    "handbook.md": HANDBOOK,
    "食堂.md": "# 食堂\n\n员工食堂中午十二点开门。\n",
    "errors.txt": "ERR_1042 means a full tray.\tSee C:\\printer\n\\.\nThen press Start.",
    "prices.csv": "item,price\ntea,2\ncoffee,3\n",
    "pay.md": "The director's salary is confidential.",
}


async def fill(product, chat_server):
    await product.add("hr", {"handbook.md": "Staff get five days of leave."})
    await product.add("hr", DOCUMENTS)
    await product.run("user create mia --role member")
    await product.run("user reset-password mia", values={"password": PASSWORD})
    for line in (
        "group create staff",
        "group add staff mia",
        "kb share hr --group staff --role reader",
        "doc restrict hr pay.md --user admin",
        "eval create quiz --kb hr",
        "agent create clerk --kb hr",
        "widget create clerk --origin https://shop.example --name shop",
        "widget secret shop --yes",
        "project create notes",
    ):
        await product.run(line)
    await product.run("files add", files={"todo.txt": "Book the train"})
    await publish(product, "greet", flow_of("say", say=answer("Hello, {{ input }}")))
    await product.ask("How many days of leave do staff get?", "mia")
    await product.ask("Hotel 900", agent="expense-approval")
    line = f"model add big --base-url {chat_server.base_url} --model {chat_server.model} --no-check"
    await product.run(line, values={"key": chat_server.api_key})
    await product.until("SELECT NOT EXISTS (SELECT FROM procrastinate_jobs WHERE scheduled_at IS NULL)")


async def check(product, chat_server):
    await check_knowledge(product)
    assert (await users.log_in(product.db, "mia", PASSWORD)).role == "member"
    assert "pay.md" in await product.search("salary", kb="hr")
    assert "pay.md" not in await product.search("salary", "mia", kb="hr")
    workspace = product.services.tools.workspace(await product.db.value("SELECT project_id FROM workspace_files"))
    assert await workspace.read("todo.txt") == b"Book the train"
    assert (await product.ask("Ann", agent="greet")).text == "Hello, Ann"

    waiting = await product.db.row("SELECT id, conversation_id FROM runs WHERE status = 'needs_input'")
    reply = await product.ask("approve", agent="expense-approval", conversation_id=waiting["conversation_id"])
    assert (reply.text, reply.run_id) == ("Approved: 900", waiting["id"])

    chat_server.reply("Staff get ten days of paid leave a year [1].")
    reply = await product.ask("How many days of paid leave do staff get?", "mia")
    assert (reply.usage.model_calls, reply.text) == (1, "Staff get ten days of paid leave a year [1].")


async def check_knowledge(product):
    for query, document in (("paid leave", "handbook.md"), ("食堂几点开门", "食堂.md"), ("ERR_1042", "errors.txt")):
        assert (await product.search(query, kb="hr"))[0] == document
    assert await product.db.value("SELECT count(*) FROM vectors") >= len(DOCUMENTS)
    live = "SELECT blob FROM versions v JOIN documents d ON live_version_id = v.id WHERE d.name = 'handbook.md'"
    assert (await product.services.blobs.fetch(await product.db.value(live))).read_text() == HANDBOOK
