"""Extensions that are written wrongly, or meet an unusual moment."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from sparkx import extend
from sparkx.core import extensions
from sparkx.core.errors import Unavailable
from sparkx.ingest.fetch.extended import files_of, source_for
from sparkx.workflows.kinds import Extended


@pytest.fixture
def install(monkeypatch):
    def install(*added):
        entry = SimpleNamespace(name="own", value="own:added", load=lambda: added)
        monkeypatch.setattr(extensions, "entry_points", lambda group: [entry])
        extensions._loaded.cache_clear()

    yield install
    extensions._loaded.cache_clear()


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        ([str.upper], "not made with sparkx.extend"),
        ([extend.IngestStep("same", str.upper), extend.IngestStep("same", str.lower)], "named “same”"),
        ([extend.Tool("nap", "Waits.", {}, asyncio.sleep)], "must not be async"),
        ([extend.Parser("subtitles", ["srt"], str)], "write its extensions like"),
        ([extend.Parser("subtitles", ".srt", str)], "write its extensions like"),
        ([extend.FlowNode("vat", "Adds tax", ["amount"], "total", dict)], "lists of names"),
    ],
)
def test_a_slip_is_named_at_the_start(install, added, cause):
    install(*added)
    with pytest.raises(SystemExit, match=f"own:added cannot be loaded: .*{cause}"):
        extensions.installed(extend.Tool)


@pytest.mark.parametrize("name", ["title", "timeout", "label", "outputs", "_id"])
def test_an_input_cannot_replace_what_every_node_has(name):
    with pytest.raises(SystemExit, match=f"cannot be named “{name}”"):
        Extended.of(extend.FlowNode("ticket", "Opens a ticket", [name], ["number"], dict))


def test_a_source_cannot_take_over_the_web(install):
    install(extend.Source("https", list))
    assert source_for("https://example.com/") is None


async def test_a_source_keeps_a_thread_to_itself():
    def files(_address):
        for _ in range(5):
            yield str(threading.get_ident()), b""

    others = {await asyncio.to_thread(threading.get_ident)}
    threads = {int(each.name) async for each in files_of(extend.Source("own", files), "own://", by_operator=True)}
    assert len(threads) == 1
    assert threads.isdisjoint(others)


async def test_a_turn_stage_is_heard_while_a_choice_is_open(product, install):
    install(extend.TurnStage("emergencies", lambda message, _: "Get out." if "gas" in message else None))
    tree = "- {name: Order, tool: shop.track, arguments: [{name: number, type: code}], examples: [Where is my order]}"
    await product.run("intent import default", files={"tree.yaml": tree})
    asked = await product.ask("Where is my order")
    assert asked.status == "needs_input"
    assert (await product.ask("I smell gas", conversation_id=asked.conversation_id)).text == "Get out."
    assert (await product.ask("cancel", conversation_id=asked.conversation_id)).route == "tool"


async def test_a_channel_without_hits_does_not_hide_that_the_search_is_down(product, install, monkeypatch):
    async def broken(*_):
        raise TimeoutError

    install(extend.Channel("pinned", lambda _: {"missing.md": 1}))
    await product.run("kb create desk")
    for way in ("_by_keywords", "_by_meaning"):
        monkeypatch.setattr(f"sparkx.retrieval.channels.{way}", broken)
    with pytest.raises(Unavailable, match="The search failed"):
        await product.run("search printers")
