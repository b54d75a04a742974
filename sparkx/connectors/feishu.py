"""The documents and wiki pages that a Feishu (or Lark) app can read, under the app's own token."""

import asyncio
import html
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from sparkx.connectors import store
from sparkx.connectors.connector import Asked, Item, Link, Options
from sparkx.connectors.http import Reply, Session, session_of
from sparkx.connectors.words import keywords
from sparkx.core.errors import InvalidInput
from sparkx.core.tasks import side_by_side
from sparkx.core.text import Text
from sparkx.models.embedder import Embedder

Unit = dict[str, Any]

# Clients give the limit as 30 or as 50.
_LONGEST_QUERY = 30
_PAGE_SIZE, _MOST_LISTS = 20, 3
# The content of five documents may be read in a second.
_DOCUMENTS_READ = 4
_RENEWED_EARLY_SECONDS = 600
_HIGHLIGHT = re.compile(r"</?(?:hb?|em)>")
_STALE_TOKEN = (99991661, 99991663, 99991668, 99991671)
# Of one document: not found, deleted, not shared with the app, or too large to be sent.
_UNREADABLE = (131005, 131006, 1770002, 1770003, 1770004, 1770032, 1770033)
_LACKS_SCOPE = (99991672, 99991676)
_SCOPES = "search:docs:read, wiki:node:read, docx:document:readonly"
_ADD_SCOPES = Text(
    f"Give the app the scopes {_SCOPES}, and publish a new version of it.",
    f"请为应用开通 {_SCOPES} 权限，并发布新版本。",
)
_CHECK_APP = Text(
    "Check the App ID and App Secret, and that the app is enabled.", "请检查 App ID 和 App Secret，并确认应用已启用。"
)


class _App:
    def __init__(self, link: Link, session: Session) -> None:
        self._link, self._session = link, session
        self._renewing = asyncio.Lock()
        sealed = link.connector.sealed_token
        self._token = sealed and link.secrets.decrypt(sealed)
        if self._token:
            session.authorise(self._token)

    async def data(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        """Empty for a document that cannot be read. Success is code 0 in the body, whatever the HTTP status."""
        used = self._token or await self._renewed(None)
        reply = await self._session.send(method, f"/open-apis{path}", **request)
        if reply.body.get("code") in _STALE_TOKEN:
            await self._renewed(used)
            reply = await self._session.send(method, f"/open-apis{path}", **request)
        if reply.body.get("code") in _UNREADABLE:
            return {}
        return dict(self._body(reply, _ADD_SCOPES if reply.body.get("code") in _LACKS_SCOPE else None)["data"])

    async def _renewed(self, stale: str | None) -> str:
        async with self._renewing:
            if not self._token or self._token == stale:
                login = {"app_id": self._link.connector.options["app_id"], "app_secret": self._link.key}
                self._session.hide(login["app_secret"])
                reply = await self._session.send("POST", "/open-apis/auth/v3/tenant_access_token/internal", json=login)
                granted = self._body(reply, _CHECK_APP if reply.body.get("code") else None)
                self._token = str(granted["tenant_access_token"])
                self._session.authorise(self._token)
                await store.keep_token(self._link, self._token, int(granted["expire"]) - _RENEWED_EARLY_SECONDS)
            return self._token

    def _body(self, reply: Reply, advice: Text | None) -> dict[str, Any]:
        if reply.body.get("code") != 0:
            raise self._session.refusal(reply, advice)
        return reply.body


async def check(link: Link, embedder: Embedder | None) -> Options:
    """An empty query lists documents, and reading one shows whether the app has all its scopes."""
    options = link.connector.options
    if "app_id" not in options:
        raise InvalidInput(
            Text("Feishu needs the app's ID, as --app-id.", "飞书需要应用的 App ID，请用 --app-id 指定。")
        )
    async with session_of(link) as session:
        await _documents(_App(link, session), options, "", 1)
    return options


async def find(link: Link, asked: Asked) -> list[Item]:
    """Documents with all the keywords that fit a query; failing those, with any."""
    words = keywords(asked.text)
    async with session_of(link) as session:
        app = _App(link, session)
        for query in dict.fromkeys(_query(words, between) for between in (" ", " OR ") if words):
            if items := await _documents(app, link.connector.options, query, _DOCUMENTS_READ):
                return items
    return []


def _query(words: Sequence[str], between: str) -> str:
    query = words[0][:_LONGEST_QUERY]
    for word in words[1:]:
        if len(query + between + word) <= _LONGEST_QUERY:
            query += between + word
    return query


async def _documents(app: _App, options: Options, query: str, count: int) -> list[Item]:
    """The filter that is left out leaves its side out of the search."""
    only = {"doc_types": ["DOCX"]}
    space = options.get("space")
    sides = {"wiki_filter": only | {"space_ids": [space]}} if space else {"doc_filter": only, "wiki_filter": only}
    request = {"query": query, "page_size": _PAGE_SIZE, **sides}
    items: list[Item] = []
    for _ in range(_MOST_LISTS):
        listed = await app.data("POST", "/search/v2/doc_wiki/search", json=request)
        waiting = listed.get("res_units") or []
        while waiting and (missing := count - len(items)):
            batch, waiting = waiting[:missing], waiting[missing:]
            items += filter(None, await side_by_side(_read(app, unit) for unit in batch))
        if len(items) == count or not listed.get("has_more"):
            break
        request["page_token"] = listed["page_token"]
    return items


async def _read(app: _App, unit: Unit) -> Item | None:
    about = unit["result_meta"]
    token, kind = about["token"], about.get("doc_types", "docx")
    if unit.get("entity_type") == "WIKI":
        # A wiki node's token is not the id of its document.
        node = (await app.data("GET", "/wiki/v2/spaces/get_node", params={"token": token})).get("node", {})
        token, kind = node.get("obj_token"), node.get("obj_type", "")
    if kind.lower() != "docx":
        return None
    content = (await app.data("GET", f"/docx/v1/documents/{quote(token, safe='')}/raw_content")).get("content")
    title = html.unescape(_HIGHLIGHT.sub("", unit.get("title_highlighted", "")))
    # A line is a paragraph, and the first is the title.
    text = content and content.removeprefix(f"{title}\n").replace("\n", "\n\n")
    return Item(title, about.get("url", ""), text) if text else None
