"""The pages that are shared with a Notion integration. Notion searches titles only, so pages are found by theirs."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from sparkx.connectors.connector import Asked, Item, Link, Options
from sparkx.connectors.http import Reply, Session, session_of
from sparkx.connectors.notion_markdown import as_markdown
from sparkx.connectors.words import keywords, overlaps
from sparkx.core.errors import InvalidInput
from sparkx.core.tasks import side_by_side
from sparkx.core.text import Text
from sparkx.knowledge.terms import terms
from sparkx.models.embedder import Embedder

Page = dict[str, Any]

_HEADERS = {"Notion-Version": "2026-03-11"}
_PAGE_SIZE = 100
# Notion limits the requests of each integration, so a question makes ten at most.
_WORDS_SEARCHED, _LISTS_FOR_A_WORD, _PAGES_READ = 3, 2, 3
_ADVICE = {
    401: Text("Copy the integration's secret again.", "请重新复制该集成的密钥。"),
    403: Text("Give the integration the capability to read content.", "请为该集成开启读取内容的权限。"),
}
_NOTHING_SHARED = Text(
    "The integration can see no page. In Notion, add it to a page under ••• → Connections, and try again.",
    "该集成看不到任何页面。请在 Notion 页面的“••• → 连接”中添加它，然后重试。",
)


async def check(link: Link, embedder: Embedder | None) -> Options:
    async with session_of(link, _HEADERS) as session:
        session.authorise(link.key)
        pages, _ = await _search(session, "", 1)
        if not pages:
            raise InvalidInput(_NOTHING_SHARED)
        await _read(session, pages[0])
    return {}


async def find(link: Link, asked: Asked) -> list[Item]:
    """A whole question is in no title. So the latest pages are listed, and if there are more its words are searched."""
    async with session_of(link, _HEADERS) as session:
        session.authorise(link.key)
        pages, has_more = await _search(session, "", 1)
        words = keywords(asked.text)[:_WORDS_SEARCHED] if has_more else []
        for more, _ in await side_by_side(_search(session, word, _LISTS_FOR_A_WORD) for word in words):
            pages += more
        chosen = _by_title(list({page["id"]: page for page in pages}.values()), asked.text)[:_PAGES_READ]
        return [item for item in await side_by_side(_read(session, page) for page in chosen) if item]


async def _search(session: Session, word: str, lists: int) -> tuple[list[Page], bool]:
    """Also says whether there are more."""
    request = {"filter": {"property": "object", "value": "page"}, "page_size": _PAGE_SIZE}
    request |= {"query": word} if word else {"sort": {"timestamp": "last_edited_time", "direction": "descending"}}
    pages = []
    for _ in range(lists):
        listed = _body(session, await session.send("POST", "/v1/search", json=request))
        pages += [page for page in listed["results"] if not (page.get("in_trash") or page.get("is_archived"))]
        if not listed["has_more"]:
            return pages, False
        request["start_cursor"] = listed["next_cursor"]
    return pages, True


def _by_title(pages: Sequence[Page], question: str) -> list[Page]:
    """Those whose title shares a term with the question, best first."""
    titles = [set(terms(_title(page))) for page in pages]
    scores = overlaps(question, titles)
    order = sorted(range(len(pages)), key=lambda index: (-scores[index], len(titles[index])))
    return [pages[index] for index in order if scores[index]]


async def _read(session: Session, page: Page) -> Item | None:
    """The search lags, so it may list a page that is gone or no longer shared."""
    reply = await session.send("GET", f"/v1/pages/{quote(page['id'], safe='')}/markdown")
    if reply.status == 404 and reply.body.get("code") == "object_not_found":
        return None
    return Item(_title(page), page.get("url", ""), as_markdown(_body(session, reply)["markdown"]), is_markdown=True)


def _title(page: Page) -> str:
    """In a database, the property that holds it can have any name."""
    titles = [each["title"] for each in page.get("properties", {}).values() if each.get("type") == "title"]
    return "".join(piece["plain_text"] for title in titles for piece in title)


def _body(session: Session, reply: Reply) -> dict[str, Any]:
    if reply.status != 200:
        raise session.refusal(reply, _ADVICE.get(reply.status))
    return reply.body
