"""A flow with every kind of node, and runs that have ended or wait."""

from pathlib import Path

from tests.formats.agents import LEAVE, TEN_DAYS
from tests.formats.outside import HOOK_TOKEN
from tests.support.flows import answer, flow_of, publish

EVERY_KIND = Path(__file__).with_name("every-kind.yaml")


async def fill(product, run, chat_server, outside):
    await publish(product, "every-kind", flow_of("say", say=answer("The first version")))
    await publish(product, "every-kind", outside.moved(EVERY_KIND.read_text(encoding="utf-8")))
    await product.run(f"flow secret every-kind {outside.url}", values={"key": f"Bearer {HOOK_TOKEN}"})
    await run("flow share every-kind --user mia")
    await product.ask("Hotel 900", agent="expense-approval")
    chat_server.responder = lambda *_: "Fine."
    await product.ask("models", agent="every-kind")
    chat_server.responder = lambda *_: f"1. {LEAVE}"
    assert (await product.ask(LEAVE, agent="research", kbs=["hr"])).status == "needs_input"


async def check(product, data, chat_server):
    assert len((await data("flow versions every-kind"))["versions"]) == 2
    await check_every_kind(product, data, "mia")
    assert (await product.ask("outside", agent="every-kind")).text == "done noted true true"
    listed = (await data("run list"))["runs"]
    runs = {each["agent"]: each["run_id"] for each in listed if each["status"] == "needs_input"}
    [ended] = [each["run_id"] for each in listed if each["question"] == "models"]
    assert "Fine." in str(await data(f"run thread {ended} editor"))
    claim = await data(f"run resume {runs['expense-approval']} --input approve --wait")
    assert (claim["output"], claim["run_id"]) == ("Approved: 900", runs["expense-approval"])

    chat_server.responder = lambda system, _: "NONE" if system.startswith("You review") else TEN_DAYS
    plan = await product.db.value("SELECT id FROM tool_calls WHERE run_id = %s", [runs["research"]])
    assert "ten days" in str(await data(f"run approve {plan}", door="api"))
    chat_server.responder = lambda *_: "Fine."
    assert (await product.ask("models", agent="every-kind")).text == "Fine. Your manager. Fine."
    chat_server.responder = None


async def check_every_kind(product, data, user="admin"):
    assert (await data("flow check every-kind"))["faults"] == []
    reply = await product.ask("Ann", user, agent="every-kind")
    assert reply.text == "Hello, ANN A+B xyy Approved: 40"
    assert (await data(f"run show {reply.run_id}", user=user))["limits"]["searches"] == 7
