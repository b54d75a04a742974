from uuid import uuid4

import pytest

from sparkx.conversations import store
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.knowledge import vector_index
from sparkx.models.rerankers import Reranker, Rerankers
from tests.commands.inspecting.conftest import HANDBOOK, LEAVE

pytestmark = pytest.mark.slow


async def verdict(product, document, **options):
    return (await product.run(f"why {document}", **options)).data["verdict"]


async def test_the_button_applies_the_least_top_k_that_keeps_the_document(office):
    await office.run("agent set default top_k=1")
    await office.search(LEAVE)
    result = await office.run("why SICK")
    assert (result.data["verdict"], result.data["rank"], result.data["remedy"]) == ("below_top_k", 2, {"top_k": 2})
    await office.run(result.buttons[0].line)
    assert await office.search(LEAVE) == ["leave.md", "sick.md"]
    assert await verdict(office, "sick.md") == "found"


async def test_a_threshold_is_lowered_no_further_than_it_must_be(office):
    await office.run("agent set default keyword_threshold=0.9")
    await office.search("annual leave days")
    data = (await office.run("why sick.md")).data
    assert data["verdict"] == "below_threshold"
    least = data["remedy"]["keyword_threshold"]
    for threshold, is_kept in [(least, True), (least + 0.05, False)]:
        await office.run(f"agent set default keyword_threshold={threshold}")
        assert ("sick.md" in await office.search("annual leave days")) == is_kept


async def test_a_channel_that_fails_in_a_second_search_is_not_taken_for_a_remedy(office, monkeypatch):
    async def fail(*_):
        raise OSError

    await office.run("agent set default top_k=1")
    await office.search(LEAVE)
    await office.run("doc disable hr leave.md")
    monkeypatch.setattr(vector_index, "nearest", fail)
    assert (await office.run("why sick.md")).data["remedy"] == {"mode": "keyword"}


async def test_two_settings_are_named_when_neither_is_enough(office):
    await office.run("agent set default mode=keyword top_k=1")
    await office.search(LEAVE)
    data = (await office.run("why printer.md")).data
    assert (data["verdict"], data["remedy"]) == ("no_channel", {"mode": "hybrid", "top_k": 3})


async def test_when_no_setting_helps_the_missing_words_are_named(new_product):
    product = await new_product(embedder="none")
    await product.add("hr", HANDBOOK)
    await product.search("Where are the photocopiers? 打印机")
    result = await product.run("why printer.md")
    assert (result.data["remedy"], result.data["missing_words"]) == (None, ["photocopiers", "打印机"])
    for button in result.buttons[:2]:
        assert (await product.run(button.line)).fields


async def test_documents_that_could_not_be_searched(office):
    await office.add("hr", {"broken.pdf": b"%PDF-1.7 and no more"})
    await office.add("it", {"vpn.md": "Staff get the VPN on their first day."})
    await office.run("doc disable hr printer.md")
    await office.search(LEAVE, kb="hr", document="leave.md")
    await office.add("hr", {"new.md": "Leave is booked online."})
    verdicts = [await verdict(office, name) for name in ("broken.pdf", "printer.md", "vpn.md", "sick.md", "new.md")]
    assert verdicts == ["failed", "disabled", "outside_bases", "filtered_out", "added_later"]
    await office.run((await office.run("why printer.md")).buttons[0].line)
    assert "printer.md" in await office.search("printer")


async def test_a_document_still_waiting_is_not_indexed(new_product):
    product = await new_product(worker=False)
    await product.run("kb create hr")
    await product.run(f"doc add hr {product.write('Staff get leave.').rename(product.folder / 'a.md')}", door="shell")
    await product.search(LEAVE)
    assert await verdict(product, "a.md") == "not_indexed"


async def test_a_duplicate_names_the_copy_that_stayed(office):
    await office.add("old", {"leave.md": HANDBOOK["leave.md"]})
    kept = (await office.run(f"search {LEAVE}")).data["results"][0]["kb"]
    with pytest.raises(InvalidInput, match="--kb"):
        await office.run("why leave.md")
    result = await office.run(f"why leave.md --kb {'hr' if kept == 'old' else 'old'}")
    assert result.data["verdict"] == "duplicate"
    assert f"{kept} / leave.md" in result.text.en


async def test_mmr_is_blamed_for_a_passage_that_repeats_a_better_one(office):
    await office.add("hr", {"again.md": "# Annual leave\nStaff get 17 days of annual leave here."})
    await office.run("agent set default top_k=2 diversity=0.9")
    (lost,) = {"leave.md", "again.md"} - set(await office.search(LEAVE))
    result = await office.run(f"why {lost}")
    assert (result.data["verdict"], list(result.data["remedy"])) == ("diversified_out", ["diversity"])
    await office.run(result.buttons[0].line)
    assert lost in await office.search(LEAVE)


async def test_rerank_is_blamed_for_what_it_pushes_down(office, monkeypatch):
    async def prefer_the_printer(_, passages):
        return [0.99 if "printer" in text else 0.01 if "Sick" in text else 0.9 for text in passages]

    async def get(_):
        return Reranker("scripted", prefer_the_printer)

    monkeypatch.setattr(Rerankers, "get", get)
    await office.run("agent set default top_k=2 diversity=0 rerank=always")
    await office.search(LEAVE)
    data = (await office.run("why sick.md")).data
    assert (data["verdict"], data["rank"], data["remedy"]) == ("reranked_down", 3, {"rerank": "off"})


async def test_the_evidence_check_is_loosened_for_a_refused_question(office):
    assert (await office.ask("Which volcanoes erupted on Jupiter's moons?")).status == "no_evidence"
    result = await office.run("why printer.md")
    assert (result.data["verdict"], list(result.data["remedy"])) == ("too_little_evidence", ["evidence"])
    await office.run(result.buttons[0].line)
    assert (await office.ask("Which volcanoes erupted on Jupiter's moons?")).status == "answered"


async def test_cited_uncited_and_too_long_for_the_prompt(product, chat_server):
    rules = " ".join(f"Rule {number} says that leave is booked early." for number in range(22))
    await product.add("hr", {"leave.md": HANDBOOK["leave.md"], "rules.md": rules})
    await product.run(f"model add m --base-url {chat_server.base_url} --model {chat_server.model} --no-check")
    await product.run("model set m --no-check", values={"key": chat_server.api_key})
    chat_server.reply("Staff get 17 days of annual leave [1].")
    await product.ask(LEAVE)
    assert [await verdict(product, name) for name in ("leave.md", "rules.md")] == ["cited", "not_cited"]
    await product.run("model set m context_tokens=1024 --no-check")
    chat_server.reply("Staff get 17 days of annual leave [1].")
    await product.ask(LEAVE * 20)
    assert await verdict(product, "rules.md") == "did_not_fit"


async def test_this_conversations_last_search_comes_before_a_later_one_elsewhere(office):
    conversation_id = uuid4()
    await store.ensure(office.db, await office.principal(), conversation_id)
    here = await office.run("search printer", conversation_id=conversation_id)
    elsewhere = await office.run("search leave")
    for within, expected in [(conversation_id, here), (uuid4(), elsewhere)]:
        result = await office.run("why sick.md", conversation_id=within)
        assert result.data["trace_id"] == expected.data["trace_id"]


async def test_a_hidden_document_is_like_one_that_does_not_exist(office):
    for line in ("user create mia", "kb share hr --user mia --role reader", "doc restrict hr sick.md --user admin"):
        await office.run(line)
    await office.run("agent set default top_k=1")
    trace_id = (await office.run(f"search {LEAVE}", user="mia")).data["trace_id"]
    assert await verdict(office, f"sick.md --trace {trace_id}") == "not_shared"
    with pytest.raises(NotFound) as hidden:
        await office.run("why sick.md", user="mia")
    await office.run("doc delete hr sick.md --yes")
    with pytest.raises(NotFound) as absent:
        await office.run("why sick.md", user="mia")
    assert hidden.value.message == absent.value.message
    result = await office.run("why printer.md", user="mia")
    assert result.data["remedy"] == {"top_k": 2}
    assert not [button for button in result.buttons if button.line.startswith("agent")]
