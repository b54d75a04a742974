import pytest

from sparkx.chat.history import conversation_view
from sparkx.commands.plain import as_text
from sparkx.core.errors import Conflict, NotFound
from tests.support.graph import plant

FILES = {
    "teams.md": "The canteen opens at noon. Orla Quinlan leads the Harbour Desk.",
    "systems.md": "The Harbour Desk runs Ledger Gate. 王建国审批 Ledger Gate 的变更。",
}
TYPES = {"Orla Quinlan": "person", "Harbour Desk": "team", "Ledger Gate": "system", "王建国": "person"}
FACTS = {
    "teams.md": [("Orla Quinlan", "leads", "Harbour Desk")],
    "systems.md": [("Harbour Desk", "runs", "Ledger Gate"), ("王建国", "审批", "Ledger Gate")],
}
LINKED = {
    "travel.md": "Hotel bookings for trips abroad are made by Orla Quinlan.",
    "0007.md": "Orla Quinlan\n\nShe sits in Dublin.",
} | {f"noise-{n}.md": f"Parking permit number {n} is approved where staff live." for n in range(3)}
WHERE = "Where does the person who makes hotel bookings live?"


@pytest.fixture
async def product(new_product, chat_server):
    model = {"llm_base_url": chat_server.base_url, "llm_model": chat_server.model, "llm_api_key": chat_server.api_key}
    product = await new_product(embedder="none", **model)
    for line in ("user create mia --role member", "kb create hr", "kb share hr --user mia"):
        await product.run(line)
    return product


async def show(product, words):
    return await product.run(f"graph show {words}", user="mia", door="api")


def triples(result):
    return [(fact["source"], fact["label"], fact["target"], fact["document"]) for fact in result.data["facts"]]


async def test_facts_come_as_text_and_data_under_the_readers_rights(product):
    await product.add("hr", FILES)
    await plant(product.db, "hr", TYPES, FACTS)
    shown = await show(product, "the harbour  DESK")
    leads = ("Orla Quinlan", "leads", "Harbour Desk", "teams.md")
    assert triples(shown) == [("Harbour Desk", "runs", "Ledger Gate", "systems.md"), leads]
    assert shown.data["facts"][1]["quote"] == "Orla Quinlan leads the Harbour Desk."
    assert " | ".join(leads) in as_text(shown, "en")
    for typed, meant in [("Ledgr Gate", "Ledger Gate"), ("quinlan", "Orla Quinlan"), ("王建", "王建国")]:
        with pytest.raises(NotFound, match=f"Did you mean one of these.\n  {meant} · "):
            await show(product, typed)
    for typed in ("%", "Zebra", "x" * 900):
        with pytest.raises(NotFound, match="Check its spelling"):
            await show(product, typed)

    await product.run("doc restrict hr systems.md --user admin")
    assert triples(await show(product, "Harbour Desk")) == [leads]
    gate = shown.data["neighbours"][0]["id"].removeprefix("entity:")
    for words in ("Ledger Gate", "Ledgr Gate", f"it --entity {gate}"):
        with pytest.raises(NotFound) as refused:
            await show(product, words)
        assert "Ledger" not in str(refused.value)


async def test_a_name_in_two_bases_is_a_choice(product):
    for kb in ("hr", "ops"):
        await product.add(kb, FILES)
        await plant(product.db, kb, TYPES, FACTS)
    assert (await show(product, "Orla Quinlan")).data["node"]["kb"] == "hr"
    with pytest.raises(Conflict, match="Several entities") as refused:
        await product.run("graph show Orla Quinlan", door="shell")
    [option] = [line.split(":")[0] for line in str(refused.value).splitlines() if line.endswith("ops")]
    for choice in (option, "--kb ops"):
        assert (await product.run(f"graph show Orla Quinlan {choice}", door="shell")).data["node"]["kb"] == "ops"


async def test_without_entities_it_lists_the_documents_that_mention_the_name(product):
    await product.add("hr", LINKED)
    shown = await show(product, "orla quinlan")
    assert "/graph build" in shown.text.en
    about = ("0007.md", "is about", "Orla Quinlan", "0007.md")
    assert triples(shown) == [about, ("travel.md", "mentions", "Orla Quinlan", "travel.md")]
    with pytest.raises(NotFound, match=r"Did you mean one of these.\n  Orla Quinlan"):
        await show(product, "Orla Quinlin")
    await product.run("doc restrict hr travel.md --user admin")
    assert triples(await show(product, "Orla Quinlan")) == [about]


@pytest.mark.parametrize(
    ("change", "is_erased"),
    [
        ("doc restrict hr travel.md --user admin", False),
        ("doc disable hr travel.md", False),
        ("doc delete hr travel.md --yes", True),
        ("chunk edit hr travel.md 1 --text Nothing", True),
    ],
)
async def test_a_path_lasts_as_long_as_the_chunk_that_states_it(product, chat_server, change, is_erased):
    await product.add("hr", LINKED)
    chat_server.reply("She sits in Dublin [2].")
    api = await product.client("mia")
    reply = (await api.post("/api/v1/ask", json={"question": WHERE})).json()
    [cited] = reply["citations"]
    step = {"source": "travel", "label": "", "target": "Orla Quinlan", "kb": "hr", "document": "travel.md"}
    assert (cited["document"], reply["paths"]) == ("0007.md", [{"n": cited["n"], "steps": [step]}])

    async def reloaded():
        answer = (await api.get(f"/api/v1/conversations/{reply['conversation_id']}")).json()["messages"][-1]
        view = await conversation_view(product.db, await product.principal("mia"), reply["conversation_id"], "en")
        [under] = view.elements.values()
        return len(answer["citations"]), answer["paths"], under["props"]["paths"]

    _, paths, [drawn] = await reloaded()
    assert (paths, drawn["numbers"]) == (reply["paths"], [cited["n"]])
    await product.run(change)
    assert await reloaded() == (1, [], [])
    assert await product.db.value("SELECT count(*) FROM path_steps") == (0 if is_erased else 1)
