from tests.support.documents import make_pdf

FILES = {
    "a.md": "# Leave\n\nStaff get ten days of paid holiday every year.",
    "b.md": "# 设备\n\n笔记本电脑每三年更换一次。",
    "c.md": "# Errors\n\nThe gateway reports ZX-4471 when its certificate has expired.",
}


async def test_meaning_crosses_languages_and_codes_match_exactly(product):
    await product.add("kb", FILES)
    assert (await product.search("每年有多少天带薪假期"))[0] == "a.md"
    assert (await product.search("How often are laptops replaced?"))[0] == "b.md"
    assert (await product.search("zx-4471"))[0] == "c.md"


async def test_a_hit_is_its_whole_parent_once_with_the_page_of_the_match(product):
    filler = " ".join(f"Rule {number} concerns the tidiness of shelf {number}." for number in range(25))
    await product.add("kb", {"rules.pdf": make_pdf([filler, "The fire alarm is tested on Wednesdays."])})
    results = (await product.run("search when is the fire alarm tested")).data["results"]
    assert results[0]["page"] == 2
    assert "Wednesdays" in results[0]["text"]
    assert "Rule 24" in results[0]["text"]
    assert len({hit["text"] for hit in results}) == len(results)


async def test_kbs_narrow_the_search(product):
    await product.add("one", {"a.md": FILES["a.md"]})
    await product.add("two", {"c.md": FILES["c.md"]})
    assert await product.search("paid holiday", kb="two") == ["c.md"]
    assert await product.search("paid holiday") == ["a.md", "c.md"]


async def test_without_its_model_search_goes_on_by_keywords_and_vectors_follow_later(new_product, tmp_path):
    broken = await new_product(worker=False, embedder=str(tmp_path / "no-such-folder"))
    async with broken.services.worker.running():
        assert (await broken.add("kb", FILES)).tone == "warning"
    reply = await broken.ask("How many days of holiday?")
    assert "ten days" in reply.text
    assert "keywords_only" in [notice.code for notice in reply.notices]

    mended = await new_product()
    await mended.until("SELECT count(*) = 3 FROM vectors")
    assert (await mended.search("How often are laptops replaced?"))[0] == "b.md"
