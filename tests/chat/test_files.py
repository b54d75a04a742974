"""A project's files, in Chromium."""

import io

import pytest
from matplotlib.figure import Figure
from playwright.async_api import expect

from tests.support.browser import ChatPage

pytestmark = pytest.mark.slow

SCRIPT = "<script>localStorage.ran = 'yes'</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg" width="80" height="40">{SCRIPT}<circle r="30"/></svg>'


def chart():
    figure, drawn = Figure((5, 3), dpi=100), io.BytesIO()
    figure.subplots().bar(["Q1", "Q2", "Q3"], [12, 19, 15])
    figure.savefig(drawn, format="png")
    return drawn.getvalue()


async def test_files_are_uploaded_previewed_and_downloaded(browser, server, admin, new_user, tmp_path):
    user = await new_user()
    chat = await ChatPage.log_in(browser, server.url, user.name, user.password, locale="zh-CN")
    files = {
        "季度 图表#1.png": chart(),
        "sales.csv": "城市,金额\n北京,<b>12</b>\n".encode("gbk"),
        "logo.svg": SVG.encode(),
        "page.html": SCRIPT.encode(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    await chat.send("/files add", *(tmp_path / name for name in files))
    await chat.send("/files")
    listing = chat.cards.nth(1)

    async def show(name):
        await chat.ready()
        await listing.get_by_role("row", name=name).get_by_role("button", name="预览").click()
        await expect(chat.cards.last.get_by_role("heading")).to_have_text(name)
        return chat.cards.last

    await expect((await show("sales.csv")).get_by_role("cell")).to_have_text(["北京", "<b>12</b>"])
    await expect((await show("page.html")).locator("pre")).to_have_text(SCRIPT)
    await expect((await show("logo.svg")).locator("img")).to_have_js_property("naturalWidth", 80)
    await expect((await show("季度 图表#1.png")).locator("img")).to_have_js_property("naturalWidth", 500)
    await chat.ready()
    await chat.reload()
    picture = chat.page.get_by_alt_text("季度 图表#1.png")
    await expect(picture).to_have_js_property("naturalWidth", 500)

    async with chat.page.expect_download() as started:
        await chat.cards.last.get_by_role("link", name="下载").click()
    saved = await started.value
    assert (saved.suggested_filename, (await saved.path()).read_bytes()) == (
        "季度 图表#1.png",
        files["季度 图表#1.png"],
    )

    address = await picture.get_attribute("src")
    assert (await admin.http.get(address)).status_code == 404
    for name in ("logo.svg", "page.html"):
        async with chat.page.expect_download() as started:
            await chat.page.evaluate("address => { location = address }", f"{address.rpartition('/')[0]}/{name}")
        assert (await started.value).suggested_filename == name
    assert await chat.page.evaluate("localStorage.ran") is None
    assert not chat.crashes
