import pytest

from sparkx.access.scope import load_scope
from sparkx.commands.events import AskFiles
from sparkx.core.errors import Forbidden, InvalidInput, NotFound, UnreadableFile
from sparkx.knowledge import keyword_index, keyword_upkeep, phrases

pytestmark = pytest.mark.slow

UP_TO_DATE = "SELECT NOT EXISTS (SELECT FROM lexicon_terms WHERE scanned_to IS NOT NULL)"


@pytest.fixture
async def product(new_product):
    return await new_product(embedder="none")


async def add(product, kb, *texts):
    """Documents are named by number, and every title is as long as the next."""
    start = await product.db.value("SELECT count(*) FROM documents")
    await product.add(kb, {f"{start + number}.txt": text for number, text in enumerate(texts)})


async def matches(product, query, only=None):
    scope = await load_scope(product.db, await product.principal())
    if only is not None:
        scope = scope.within(await product.db.column("SELECT id FROM documents WHERE name = ANY(%s)", [only]))
    return await keyword_index.find(product.db, scope, query)


async def scores(product, query, only=None):
    """By the chunk's text, best first."""
    texts = {row["id"]: row["text"] for row in await product.db.rows("SELECT id, text FROM chunks")}
    return {texts[chunk]: score for chunk, score in (await matches(product, query, only)).best(100).items()}


async def test_a_quoted_phrase_narrows_whatever_its_case_width_script_and_spacing(product):
    await add(
        product, "kb", "Annual Leave is paid.", "Leave the annual report.", "員工的 ＶＰＮ 帳號", "帐号与员工的vpn"
    )
    assert list(await scores(product, '"annual leave"')) == ["Annual Leave is paid."]
    for query in ("“员工的VPN帐号”", "「員工的vpn帳號」怎么办"):
        assert list(await scores(product, query)) == ["員工的 ＶＰＮ 帳號"]
    assert len(await scores(product, '"annual leave" or "annual report"')) == 2
    assert (await matches(product, '"annual leave"')).is_narrowed


async def test_a_phrase_that_no_visible_chunk_holds_counts_as_plain_words(product):
    await add(product, "kb", "Annual leave is paid.", "Leave the annual report.")
    assert not (await matches(product, '"annual leave"', only=["1.txt"])).is_narrowed
    assert list(await scores(product, '"annual leave"', only=["1.txt"])) == ["Leave the annual report."]
    assert await scores(product, '"leave annual"') == await scores(product, "leave annual")


async def test_a_phrase_is_found_behind_many_chunks_that_score_better(product, monkeypatch):
    monkeypatch.setattr(phrases, "_FIRST_ROUND", 1)
    holder = "Among many other matters, the ＢＬＵＥ 鯨魚 (v2) was named in passing."
    await add(product, "kb", *(f"鲸鱼 blue v2 {'x' * count}" for count in range(1, 7)), holder)
    assert list(await scores(product, '"blue鲸鱼(V2)"')) == [holder]


async def test_a_word_reaches_old_and_new_chunks_and_leaves_no_trace(product, monkeypatch):
    monkeypatch.setattr(keyword_upkeep, "CHUNKS_PER_STEP", 2)
    apart, whole, later = "计划青鸾", "去年公司启动了青鸾计划并且拨款", "今年公司结束了青鸾计划并且结算"
    await add(product, "kb", apart, "别的事情", "其他内容", whole)
    await add(product, "kb", "蓝鲸平台", "平台上的蓝鲸")
    before = await scores(product, "蓝鲸平台")

    await product.run("kb add-words kb 青鸾计划，蓝鲸平台")
    await product.until(UP_TO_DATE)
    after = await scores(product, "蓝鲸平台")
    assert after["蓝鲸平台"] > before["蓝鲸平台"]
    assert after["平台上的蓝鲸"] == before["平台上的蓝鲸"]
    await product.run("kb remove-words kb 藍鯨平台")
    assert await scores(product, "蓝鲸平台") == before

    await add(product, "kb", later)
    posted = await scores(product, "青鸾计划")
    await product.run("kb remove-words kb 青鸾计划")
    plain = await scores(product, "青鸾计划")
    assert {text for text in posted if posted[text] > plain[text]} == {whole, later}
    assert not await product.db.value("SELECT count(*) FROM postings WHERE term LIKE '|%'")


async def test_synonyms_score_as_one_term(product):
    texts = ["pto granted", "vacations granted", "pto vacation", "annual leave", "leave annual", "员工年假为十天"]
    await add(product, "kb", *texts)
    await product.run("kb add-synonyms kb PTO, vacation, annual leave, 年假 --wait")
    found = await scores(product, "PTO")
    assert set(found) == set(texts) - {"leave annual"}
    assert {found[text] for text in texts[:4]} == {found["pto granted"]}
    assert await scores(product, "vacation") == found
    longer = await scores(product, "annual leave")
    assert longer["pto granted"] == longer["annual leave"] > longer["leave annual"]
    chinese = await matches(product, "年假")
    assert list(chinese.coverage_of(chinese.chunk_ids.tolist()).values()) == pytest.approx([1] * 5)

    await product.run("kb remove-words kb vacation")
    assert "vacations granted" not in await scores(product, "PTO")
    assert "annual leave" in await scores(product, "PTO")


async def test_bases_with_different_lexicons_are_searched_together(product):
    await add(product, "one", "blue whale launch", "vacation rules")
    await add(product, "two", "blue whale budget", "vacation photos")
    await product.run("kb add-words one Blue Whale --wait")
    await product.run("kb add-synonyms one pto, vacation")
    found = await scores(product, "blue whale")
    assert found["blue whale launch"] == found["blue whale budget"]
    assert list(await scores(product, "pto")) == ["vacation rules"]


async def test_a_worker_rebuilds_what_an_older_segmenter_indexed(new_product, monkeypatch):
    product = await new_product(embedder="none", worker=False)
    with monkeypatch.context() as older:
        older.setattr(keyword_upkeep, "terms", str.split)
        for module in ("keyword_index", "keyword_upkeep", "lexicon"):
            older.setattr(f"sparkx.knowledge.{module}.SEGMENTER", 1)
        async with product.services.worker.running():
            await add(product, "kb", "軟件版本", "other")
            await product.run("kb add-synonyms kb release, 软件版本 --wait")
    assert not await scores(product, "软件")
    async with product.services.worker.running():
        await product.until(f"{UP_TO_DATE} AND NOT EXISTS (SELECT FROM keyword_entries WHERE segmenter = 1)")
    assert list(await scores(product, "软件")) == list(await scores(product, "release")) == ["軟件版本"]
    assert not await keyword_upkeep.bases_behind(product.db)


async def test_editors_import_list_and_remove_through_each_door(product):
    await product.run("kb create kb")
    assert "kb words kb" in [button.line for button in (await product.run("kb show kb")).buttons]
    assert isinstance(await product.run("kb import-words kb"), AskFiles)
    await product.run("kb import-words kb", files={"w.csv": "词语;同义词\r\n年假;PTO\r\n青鸾计划;\r\n".encode("gbk")})
    path = product.write("pto,年假\n.NET")
    again = await product.run(f"kb import-words kb {path}", door="shell")
    assert (again.data["added"], again.data["already_there"]) == (1, 1)
    await product.run("kb import-words kb", door="api", values={"text": "O'Neil 5\", --x"})
    listed = await product.run("kb words kb")
    assert listed.data["words"] == [".NET", "青鸾计划"]
    assert listed.data["synonyms"] == [["O'Neil 5", "--x"], ["年假", "PTO"]]
    for row in listed.tables[0].rows:
        await product.run(row.buttons[0].line)
    assert (await product.run("kb words kb")).data["total"] == 0


async def test_bad_requests_change_nothing(product):
    await product.run("kb create kb")
    await product.run("user create ann", door="shell")
    await product.run("kb share kb --user ann")
    for line, options, error, words in [
        ("kb add-words kb x", {"user": "ann"}, Forbidden, "editor"),
        ("kb add-words kb good, ???", {}, InvalidInput, "only signs"),
        ("kb add-synonyms kb 软件, 軟件", {}, InvalidInput, "two different"),
        ("kb remove-words kb absent", {}, NotFound, "no entry"),
        (f"kb import-words kb {product.write('word1x')}", {"door": "api"}, InvalidInput, "only in the shell"),
        (f"kb import-words kb {product.folder}/absent", {"door": "shell"}, UnreadableFile, "Check the path"),
        ("kb import-words kb", {"files": {"w.txt": "good\n" + "x" * 65}}, InvalidInput, "Line 2"),
    ]:
        with pytest.raises(error, match=words):
            await product.run(line, **options)
    assert (await product.run("kb words kb")).data["total"] == 0
