import time

import pytest

from sparkx.core.errors import Forbidden, InvalidInput, NotFound, TooLarge, Unavailable, UnreadableFile
from sparkx.core.settings import Settings
from sparkx.tools.web import fetching
from sparkx.tools.web.fetching import fetch_page
from tests.support.documents import make_pdf
from tests.support.lookups import call_tool, tool_named
from tests.support.site import zipped

pytestmark = pytest.mark.slow
ALLOWING = Settings(allowed_hosts="127.0.0.1")


async def test_a_page_and_a_pdf_come_as_markdown(new_product, site):
    product = await new_product(worker=False, embedder="none", allowed_hosts="127.0.0.1")
    tool = await tool_named(product, "web.fetch")
    assert (tool.safe, tool.idempotent, tool.off) == (False, True, None)
    page = "<title>潮汐</title><script>track()</script><h1>潮汐表</h1><p>今日高潮在六点。</p>".encode("gbk")
    target = site.put("/tides", page, "text/html; charset=gbk")
    output = await call_tool(product, "web.fetch", url=site.redirect("/old", target))
    assert output.text == f"潮汐\n{target}\n\n# 潮汐表\n\n今日高潮在六点。"
    pdf = site.put("/download", make_pdf(["High water is at six."]), "application/octet-stream")
    assert "High water is at six." in (await call_tool(product, "web.fetch", url=pdf)).text


async def test_a_private_address_is_never_asked_directly_or_by_redirect(site, new_site):
    private = new_site("127.0.0.2")
    inside = private.put("/", "<p>Internal.</p>")
    for settings, address in ((Settings(allowed_hosts=None), inside), (ALLOWING, site.redirect("/go", inside))):
        with pytest.raises(Forbidden, match="private address"):
            await fetch_page(settings, address)
    assert (site.paths, private.paths) == (["/go"], [])


async def test_what_is_no_page_is_refused(site, tmp_path):
    with pytest.raises(InvalidInput, match="http://"):
        await fetch_page(ALLOWING, tmp_path.as_uri())
    with pytest.raises(NotFound):
        await fetch_page(ALLOWING, f"{site.url}/gone")
    with pytest.raises(UnreadableFile, match="zip"):
        await fetch_page(ALLOWING, site.put("/a.zip", zipped({"a.txt": "A"}), "application/zip"))


async def test_size_and_time_are_bounded(site, monkeypatch):
    def endless(piece, pause):
        while True:
            yield piece
            time.sleep(pause)

    long = await fetch_page(ALLOWING, site.put("/long", "Words here. " * 20_000, "text/plain"))
    assert len(long.markdown) == fetching.MOST_CHARACTERS
    assert "Only the first 200,000" in long.warnings[0]
    with pytest.raises(TooLarge, match="/doc add"):
        await fetch_page(ALLOWING, site.put("/big", lambda: endless(b"a" * 2**20, 0)))
    monkeypatch.setattr(fetching, "FETCH_SECONDS", 0.3)
    with pytest.raises(Unavailable, match="took over"):
        await fetch_page(ALLOWING, site.put("/slow", lambda: endless(b"a", 0.05)))
