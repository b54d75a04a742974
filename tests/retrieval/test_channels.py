import asyncio

import pytest

from sparkx.access.scope import load_scope
from sparkx.core.errors import Unavailable
from sparkx.core.tracing import Trace
from sparkx.knowledge import keyword_index, vector_index
from sparkx.retrieval.channels import Channel
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings

pytestmark = pytest.mark.slow

FILES = {
    "leave.md": "# Leave\n\nStaff get 10 days of annual leave.",
    "errors.md": "# Errors\n\nERR_1042 means that the disk is full.",
    "pets.md": "# Pets\n\nDogs are welcome on Fridays.",
}


@pytest.fixture
async def find(product):
    await product.add("hr", FILES)

    async def run(text, others=(), user="admin", **settings):
        scope, trace = await load_scope(product.db, await product.principal(user)), Trace()
        chosen = RetrievalSettings(**settings)
        found = await search(product.db, product.services.models, scope, text, chosen, trace, others=others)
        return [hit.source.document for hit in found.hits], found, {span.name: span.details for span in trace.spans}

    return run


async def hang(*_):
    await asyncio.Event().wait()


async def crash(*_):
    raise RuntimeError("broken")


async def test_a_mode_runs_only_its_channel(find):
    by_words, _, spans = await find("休假 ERR_1042", mode="keyword")
    assert by_words == ["errors.md"]
    assert not {"vector", "embed"} & spans.keys()
    by_meaning, _, spans = await find("员工每年有几天假期", mode="vector")
    assert by_meaning[0] == "leave.md"
    assert "keyword" not in spans


@pytest.mark.parametrize(("fault", "named"), [(hang, "timeout"), (crash, "error")])
@pytest.mark.parametrize(
    ("channel", "module", "function"), [("vector", vector_index, "nearest"), ("keyword", keyword_index, "find")]
)
async def test_a_failing_channel_costs_only_its_own_hits(find, monkeypatch, fault, named, channel, module, function):
    await find("annual leave")
    monkeypatch.setattr(module, function, fault)
    documents, found, spans = await find("annual leave", channel_seconds=1.5)
    assert documents[0] == "leave.md"
    assert spans[channel]["failed"] == named
    assert [notice.code for notice in found.notices] == ["channel_failed"]


async def test_no_working_channel_is_an_error_and_not_an_empty_result(find, monkeypatch):
    monkeypatch.setattr(keyword_index, "find", crash)
    with pytest.raises(Unavailable, match="search failed"):
        await find("annual leave", mode="keyword")


async def test_another_channel_lifts_its_hits_but_cannot_widen_the_scope(find, product):
    pets = await product.db.value("SELECT id FROM chunks WHERE text LIKE '%%Dogs%%'")

    async def always_pets(_):
        return {pets: 1.0}

    others = [Channel("mine", always_pets, weight=2), Channel("broken", crash)]
    assert (await find("annual leave", others))[0][:2] == ["pets.md", "leave.md"]
    for line in ("user create bob --role member", "user create eve --role member", "kb share hr --user bob"):
        await product.run(line)
    await product.run("doc restrict hr pets.md --user eve")
    assert (await find("annual leave", others, user="bob"))[0] == ["leave.md", "errors.md"]


async def test_a_stored_question_leads_documents_that_share_more_words(find, product):
    await product.add("hr", {"talk.md": "Where can I park my car? Can I park my car? People ask where to park a car."})
    await product.run('qa add hr --question "Where do I leave my vehicle?" --answer "Use level B2."')
    documents, _, spans = await find("Where can I leave my car?")
    assert documents[0].startswith("Q: ")
    assert spans["qa"]["hits"]
    assert (await find("What does ERR_1042 mean?"))[2]["qa"]["hits"] == []


async def test_a_copy_of_a_file_takes_no_second_place(find, product):
    await product.add("old", {"leave.md": FILES["leave.md"]})
    documents, _, spans = await find("annual leave")
    assert documents.count("leave.md") == 1
    assert len(spans["dedupe"]["dropped"]) == 1


async def test_a_passage_must_reach_one_of_the_thresholds_that_are_set(find):
    assert (await find("annual leave", keyword_threshold=0.9))[0] == ["leave.md"]
    assert (await find("annual leave", vector_threshold=0.999))[0] == []
    assert (await find("annual leave", vector_threshold=0.999, keyword_threshold=0.9))[0] == ["leave.md"]


async def test_a_quoted_phrase_holds_the_vector_channel_too(find):
    assert (await find('holidays "disk is full"'))[0] == ["errors.md"]
