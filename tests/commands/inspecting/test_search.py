import asyncio
from datetime import date

import pytest

from sparkx.commands.plain import as_text
from sparkx.commands.search_filters import first_day
from sparkx.core.errors import InvalidInput
from sparkx.knowledge import vector_index
from tests.commands.inspecting.conftest import LEAVE

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "text", ["2024-03-05", "2024/3/5", "2024.3.5", "2024年3月5日", "2024 年 3 月 5 号", "２０２４／３／５", "20240305"]
)
def test_a_day_is_read_as_people_write_it(text):
    assert first_day(text) == date(2024, 3, 5)


def test_a_year_or_a_month_is_its_first_day():
    assert {first_day(text) for text in ("2024", "2024年")} == {date(2024, 1, 1)}
    assert {first_day(text) for text in ("2024-03", "2024年3月")} == {date(2024, 3, 1)}


@pytest.mark.parametrize("text", ["", "3/5/2024", "2024-13", "2023-02-29", "2024-00", "0000", "yesterday"])
def test_what_is_no_date_is_refused(text):
    with pytest.raises(InvalidInput, match="is not a date"):
        first_day(text)


async def test_every_hit_has_its_rank_and_score_at_each_stage(office):
    result = await office.run(f"search {LEAVE}")
    documents = [hit["document"] for hit in result.data["results"]]
    assert documents == ["leave.md", "sick.md", "printer.md"]
    first, _, last = result.data["stages"]
    assert {stage: place["rank"] for stage, place in first.items()} == dict.fromkeys(
        ["keyword", "vector", "fuse", "expand", "diversify"], 1
    )
    assert last["keyword"] is None
    assert last["vector"]["score"] < first["vector"]["score"]
    assert f"Vector search #3 · {last['vector']['score']:.2f}" in as_text(result, "en")


async def test_the_agents_settings_apply_unless_an_option_overrides_them(office):
    await office.run("agent set default top_k=1")
    assert await office.search(LEAVE) == ["leave.md"]
    assert await office.search(LEAVE, top_k=3, mode="keyword") == ["leave.md", "sick.md"]
    asked = await office.run(f"search {LEAVE} --rerank always")
    assert "no rerank model" in asked.text.en
    assert "--kind rerank" in asked.buttons[-1].line
    with pytest.raises(InvalidInput, match="top_k"):
        await office.search(LEAVE, top_k=101)


async def test_search_and_ask_take_the_same_filters(office):
    await office.run("doc set hr sick.md team=health date=2024-03-05")
    for filters in ("--document sick.md", "--where team=health", "--after 2024-03 --before 2024年3月6日"):
        found = await office.run(f"search sick leave {filters}")
        assert [hit["document"] for hit in found.data["results"]] == ["sick.md"]
    await office.run("agent set default evidence=off")
    answered = await office.run(f"ask {LEAVE} --where team=health", door="shell")
    assert {citation["document"] for citation in answered.data["citations"]} == {"sick.md"}


async def test_a_late_channel_is_named_by_search_why_and_trace(office, monkeypatch):
    async def never(*_):
        await asyncio.Event().wait()

    await office.run("agent set default channel_seconds=1")
    with monkeypatch.context() as patch:
        patch.setattr(vector_index, "nearest", never)
        result = await office.run(f"search {LEAVE}")
    assert result.data["failed_channels"] == {"vector": "timeout"}
    assert "Vector search took too long" in result.text.en
    why = (await office.run("why printer.md")).data
    assert (why["verdict"], why["stage"], why["remedy"]) == ("channel_timeout", "vector", {})
    assert [bar.label.en for bar in (await office.run("trace")).waterfall if bar.tone == "error"] == ["Vector search"]
