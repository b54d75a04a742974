"""One knowledge base of Dify, through its Knowledge API."""

import re
from typing import Any
from urllib.parse import quote

from sparkx.connectors.asking import over_limit
from sparkx.connectors.connector import Asked, Item, Link, Options
from sparkx.connectors.http import Reply, Session, session_of
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, joined, storable
from sparkx.models.embedder import Embedder

_LONGEST_QUERY = 250
_PAGE_SIZE, _MOST_PAGES = 100, 20
_NAMES_SHOWN = 10
# Dify Cloud answers 403 to a workspace that is over its plan's rate, for a minute.
_LOCKED_OUT_SECONDS = 60
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ADVICE = {
    401: Text(
        "Use a key from Knowledge → Service API; an app's key does not work.",
        "请使用“知识库 → 服务 API”中的密钥，应用的密钥无效。",
    ),
    403: Text(
        "Check that API access is on for that knowledge base, and the limits of the Dify plan.",
        "请确认该知识库已开启 API 访问，并检查 Dify 套餐的限额。",
    ),
    404: Text(
        "Check that the address ends in /v1, and that the knowledge base exists.",
        "请确认地址以 /v1 结尾，且该知识库存在。",
    ),
}


async def check(link: Link, embedder: Embedder | None) -> Options:
    """`dataset` is a name, an id, or the address of its page in Dify."""
    given = link.connector.options.get("dataset", "")
    async with session_of(link) as session:
        session.authorise(link.key)
        dataset = found[0].lower() if (found := _ID.search(given)) else await _named(session, given)
        await _retrieve(session, dataset, "test")
    return {"dataset": given, "dataset_id": dataset}


async def find(link: Link, asked: Asked) -> list[Item]:
    dataset = link.connector.options["dataset_id"]
    async with session_of(link) as session:
        session.authorise(link.key)
        segments = await _retrieve(session, dataset, asked.text[:_LONGEST_QUERY])
    console = link.connector.url.removesuffix("/v1").replace("//api.dify.ai", "//cloud.dify.ai")
    return [_item(segment, f"{console}/datasets/{dataset}/documents") for segment in segments]


async def _retrieve(session: Session, dataset: str, query: str) -> list[dict[str, Any]]:
    """With the query alone, the settings that the base has in Dify apply. Partial ones break some versions."""
    reply = await session.send("POST", f"/datasets/{dataset}/retrieve", json={"query": query})
    return [record["segment"] for record in _body(session, reply)["records"]]


async def _named(session: Session, name: str) -> str:
    ids: dict[str, str] = {}
    for page in range(1, _MOST_PAGES + 1):
        listed = _body(session, await session.send("GET", "/datasets", params={"page": page, "limit": _PAGE_SIZE}))
        ids |= {storable(each["name"]): each["id"] for each in listed["data"] if _ID.fullmatch(each["id"])}
        if not listed["has_more"]:
            break
    if same := ids.get(name) or next((ids[each] for each in ids if each.casefold() == name.casefold()), None):
        return same
    known = joined([*list(ids)[:_NAMES_SHOWN], *["…"] * (len(ids) > _NAMES_SHOWN)] or ["—"], ", ", "、")
    raise InvalidInput(
        Text(
            f"Name one of the knowledge bases in Dify with --dataset. It has: {known.en}",
            f"请用 --dataset 指定 Dify 中的一个知识库。现有：{known.zh}",
        )
    )


def _body(session: Session, reply: Reply) -> dict[str, Any]:
    if reply.status == 403 and "rate limit" in str(reply.body.get("message")):
        raise over_limit(session.connector, _LOCKED_OUT_SECONDS)
    if reply.status != 200:
        raise session.refusal(reply, _ADVICE.get(reply.status))
    return reply.body


def _item(segment: dict[str, Any], documents_url: str) -> Item:
    """In a base of questions and answers, `content` is the question."""
    text = "\n\n".join(filter(None, [segment["content"], segment.get("answer")]))
    name = (segment.get("document") or {}).get("name") or ""
    return Item(name, f"{documents_url}/{quote(segment['document_id'], safe='')}", text)
