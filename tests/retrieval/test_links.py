"""No embedder runs here, so a document that shares no word with the question can be found by a link alone."""

import pytest

from sparkx.access.scope import load_scope
from sparkx.core.tracing import Trace
from sparkx.knowledge import keyword_upkeep, link_index
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings

NOISE = {
    f"noise-{n}.md": f"Parking permit number {n} is approved where staff live. 停车位 {n} 的上限是多少。"
    for n in range(3)
}
TRAVEL = {"travel.md": "Hotel bookings for trips abroad are made by Orla Quinlan.", **NOISE}
ORLA = {"0007.md": "Orla Quinlan\n\nShe sits in Dublin, with the Harbour Desk."}
WHERE = "Where does the person who makes hotel bookings live?"


@pytest.fixture
async def product(new_product):
    return await new_product(embedder="none")


async def found(product, question, user="admin", **settings):
    scope = await load_scope(product.db, await product.principal(user))
    result = await search(product.db, product.services.models, scope, question, RetrievalSettings(**settings), Trace())
    assert not result.notices
    return {hit.source.document: hit for hit in result.hits}


@pytest.mark.parametrize(
    ("citing", "cited", "question"),
    [
        ("出差的酒店费用按《住宿标准》执行。", {"住宿标准（2024版）.md": "一线城市每晚六百元。"}, "出差酒店费用的上限"),
        ("出差的酒店费用参照公司住宿标准执行。", {"a1.md": "# 住宿标准\n\n一线城市每晚六百元。"}, "出差酒店费用的上限"),
        ("Hotel bookings follow FIN-204.", {"a2.md": "Document no.: FIN-204\n\nSix hundred a night."}, WHERE),
        ("Hotel bookings follow the lodging rules.", {"Lodging_Rules_v2.md": "Six hundred a night."}, WHERE),
        ("Hotel bookings need a Sponsor.", {"a3.md": '"Sponsor" means a director in Dublin.'}, WHERE),
    ],
    ids=["cited title", "bare title", "code", "file name", "defined term"],
)
@pytest.mark.parametrize("is_cited_first", [True, False])
async def test_a_link_is_followed_whatever_the_order_of_upload(product, citing, cited, question, is_cited_first):
    for files in [cited, {"travel.md": citing} | NOISE][:: 1 if is_cited_first else -1]:
        await product.add("hr", files)
    assert cited.keys() - await found(product, question, link_hops=0)
    assert list(await found(product, question))[:2] == ["travel.md", *cited]


async def test_a_shared_name_links_to_the_passage_that_has_the_rest_of_the_question(product):
    notes = {"lunch.md": "Cake came from Orla Quinlan.", "moves.md": "From June, Orla Quinlan will live in Dublin."}
    await product.add("hr", TRAVEL | notes)
    assert list(await found(product, WHERE))[:2] == ["travel.md", "moves.md"]


async def test_a_long_document_is_entered_at_the_chunk_that_suits_the_question(product):
    sections = [f"# Part {n}\n\nRule {n} is about {topic}." for n, topic in enumerate(["taxis", "meals", "a limit"])]
    await product.add(
        "hr", {"travel.md": "Hotel bookings follow the Lodging Rules.", "Lodging Rules.md": "\n\n".join(sections)}
    )
    hits = await found(product, "What is the limit for hotel bookings?", top_k=2)
    assert "a limit" in hits["Lodging Rules.md"].source.text


async def test_a_second_hop_goes_on_from_the_first_and_tells_its_way(product):
    await product.add("hr", TRAVEL | ORLA | {"Harbour Desk.md": "Quay Street 4."})
    assert "Harbour Desk.md" not in await found(product, WHERE, link_hops=1, top_k=10)
    path = (await found(product, WHERE, link_hops=2, top_k=10))["Harbour Desk.md"].path
    assert [(edge.source, edge.target) for edge in path] == [("travel", "Orla Quinlan"), ("0007", "Harbour Desk")]


async def test_no_link_is_followed_from_a_hit_that_has_the_whole_question_or_for_a_quoted_phrase(product):
    await product.add("hr", TRAVEL | ORLA)
    assert list(await found(product, "hotel bookings for trips abroad")) == ["travel.md"]
    assert list(await found(product, 'Where does the person for "trips abroad" live?')) == ["travel.md"]


async def test_a_common_name_links_nothing(product):
    minutes = "".join(f'{{"_id": "m{n}", "text": "Signed by Orla Quinlan, {n}."}}\n' for n in range(link_index.COMMON))
    await product.add("hr", TRAVEL)
    await product.run("doc add hr --records", files={"minutes.jsonl": minutes})
    await product.until(f"SELECT count(*) >= {link_index.COMMON} FROM link_mentions WHERE name = 'orla quinlan'")
    assert (await found(product, WHERE, top_k=10)).keys() == TRAVEL.keys()


async def test_links_neither_lead_to_nor_through_what_is_restricted(product):
    await product.add("hr", TRAVEL | ORLA | {"Harbour Desk.md": "Quay Street 4."})
    for line in ("user create mia --role member", "kb share hr --user mia", "doc restrict hr 0007.md --user admin"):
        await product.run(line)
    assert {"0007.md", "Harbour Desk.md"} < (await found(product, WHERE, link_hops=2, top_k=10)).keys()
    assert (await found(product, WHERE, "mia", link_hops=2, top_k=10)).keys() == TRAVEL.keys()


async def test_b25_links_follow_a_document_that_is_disabled_replaced_or_deleted(product):
    await product.add("hr", TRAVEL | ORLA)
    for line, is_linked in (("doc disable hr 0007.md", False), ("doc enable hr 0007.md", True)):
        await product.run(line)
        assert ("0007.md" in await found(product, WHERE)) == is_linked
    await product.add("hr", {"0007.md": "Niamh Doyle\n\nShe sits in Cork."})
    assert "0007.md" not in await found(product, WHERE)
    await product.run("doc rollback hr 0007.md --to 1")
    assert "0007.md" in await found(product, WHERE)

    await product.run("doc delete hr 0007.md --yes")
    left = await product.db.column("SELECT name FROM link_subjects UNION SELECT name FROM link_mentions")
    assert "orla quinlan" in left
    assert not {"harbour desk", "dublin", "niamh doyle"} & set(left)


async def test_chunks_indexed_before_there_were_links_get_them(product):
    await product.add("hr", TRAVEL | ORLA)
    await product.db.execute("TRUNCATE link_mentions, link_subjects")
    assert "0007.md" not in await found(product, WHERE)
    await product.db.execute("UPDATE keyword_entries SET segmenter = 2")
    for base_id in await keyword_upkeep.bases_behind(product.db):
        await keyword_upkeep.advance(product.db, base_id)
    assert "0007.md" in await found(product, WHERE)


async def test_why_names_links_when_they_took_a_documents_place(product):
    await product.add("hr", TRAVEL | ORLA)
    second = list(await found(product, WHERE, link_hops=0))[1]
    await product.run(f"search {WHERE} --top-k 2")
    assert "linked_down" in str((await product.run(f"why {second}")).data)
