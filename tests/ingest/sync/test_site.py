import pytest

from sparkx.core.errors import Forbidden
from sparkx.ingest.sync import crawl
from tests.support.site import sitemap

pytestmark = pytest.mark.slow


def page(*links):
    return "<html><body><p>A page of the handbook.</p>" + "".join(f'<a href="{link}">More</a>' for link in links)


async def test_a_sitemap_deletes_only_when_it_is_read_whole(product, site, names):
    a, b, c = (site.put(path, page()) for path in ("/a", "/b", "/c"))
    site.put("/sitemap.xml", sitemap(site.put("/1.xml", sitemap(a, b)), site.put("/2.xml", sitemap(c)), index=True))
    login = site.url.replace("//", "//ann:hunter2@")
    await product.run(f"source add docs {login}/sitemap.xml --name web", user="ann")
    assert "Authorization" in site.requests[-1][1]
    assert "hunter2" not in repr(await product.db.rows("SELECT * FROM sync_sources"))
    site.put("/1.xml", sitemap(a))
    site.put("/2.xml", status=500)
    assert "500" in (await product.run("source sync web")).data["error"]
    assert await names() == [a, b, c]
    site.put("/2.xml", sitemap(c))
    site.put("/c", status=503)
    assert (await product.run("source sync web")).tone == "warning"
    assert await names() == [a, c]
    site.put("/sitemap.xml", page())
    assert (await product.run("source sync web")).tone == "error"
    assert await names() == [a, c]


async def test_a_crawl_keeps_to_its_folder_depth_and_robots(product, site, new_site, names):
    other = new_site()
    site.put("/robots.txt", "User-agent: *\nDisallow: /d/private", "text/plain")
    site.redirect("/d/moved", "/d/private")
    start = site.put("/d/", page("one#top", "one", "private", "moved", "/blog", "dead", "mailto:a@b.test", other.url))
    one, two = site.put("/d/one", page("two", "./")), site.put("/d/two", page("three"))
    await product.run(f"source add docs {start} --name web --depth 2")
    assert await names() == [start, one, two]
    assert sorted(site.paths) == ["/d/", "/d/dead", "/d/moved", "/d/one", "/d/two", "/robots.txt"]
    assert not other.requests
    site.put("/d/one", status=500)
    assert (await product.run("source sync web")).tone == "error"
    assert await names() == [start, one, two]
    site.put("/d/one", status=404)
    await product.run("source sync web")
    assert await names() == [start]


async def test_a_crawl_that_is_cut_short_or_meets_a_notice_deletes_nothing(product, site, names, monkeypatch):
    start = site.put("/", page(*(site.put(f"/{number}", page()) for number in range(5))))
    await product.run(f"source add docs {start} --name web")
    monkeypatch.setattr(crawl, "MOST_PAGES", 3)
    assert "more than" in (await product.run("source sync web")).data["error"]
    site.put("/", page())
    assert "Only the first page" in (await product.run("source sync web")).data["error"]
    assert len(await names()) == 6


async def test_a_source_has_the_present_rights_of_whoever_added_it(product, site, new_site):
    private = new_site("127.0.0.2")
    with pytest.raises(Forbidden):
        await product.run(f"source add docs {private.url}")
    assert not private.requests
    await product.run(f"source add docs {site.put('/', page())} --name web", user="ann")
    await product.run("kb share docs --user ann --role reader")
    site.requests.clear()
    assert "no longer" in (await product.run("source sync web")).data["error"]
    assert not site.requests
