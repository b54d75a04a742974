"""The web as a source. A page's likeliest passages are stored with the conversation, so that they can be cited."""

import asyncio
from dataclasses import dataclass, replace

from sparkx.access.grants import Level
from sparkx.connectors import kept
from sparkx.connectors.connector import Item
from sparkx.connectors.passages import likeliest
from sparkx.core.errors import SparkXError
from sparkx.core.tasks import side_by_side
from sparkx.core.text import Text
from sparkx.knowledge import bases, sources
from sparkx.knowledge.terms import terms
from sparkx.retrieval.found import Hit
from sparkx.tools.web.fetching import fetch_page
from sparkx.tools.web.searching import WebResult, search_web
from sparkx.workflows.execution import Visit

_PAGES, _PASSAGES = 3, 4
# No file can have this name.
_HOLDER = "/web"
_LEAST_COVERAGE = 0.4


@dataclass(frozen=True, slots=True)
class Gathered:
    hits: list[Hit]
    problems: list[Text]


async def gathered(visit: Visit, question: str) -> Gathered:
    """A page that cannot be read is stood in for by what the search engine showed of it."""
    runtime, budget = visit.run.runtime, visit.run.lease.budget
    try:
        budget.take("searches")
        await visit.run.save(visit.step)
        await visit.run.before_acting()
        results = (await search_web(runtime.db, runtime.secrets, question, _PAGES)).results
    except SparkXError as error:
        return Gathered([], [Text(f"The web search failed. {error.message.en}", f"网页搜索失败。{error.message.zh}")])
    if not results:
        return Gathered([], [Text("The web search found nothing.", "网页搜索没有结果。")])
    await visit.run.before_acting()
    items = await side_by_side(_read(visit, each) for each in results)
    unread = sum(not each.is_markdown for each in items)
    only_snippets = Text(
        f"Of {len(items)} web pages, {unread} could not be read, so only their snippets were used.",
        f"{len(items)} 个网页中有 {unread} 个无法读取，只使用了搜索摘要。",
    )
    return Gathered(await _stored(visit, question, items), [only_snippets] * bool(unread))


async def _read(visit: Visit, result: WebResult) -> Item:
    try:
        page = await fetch_page(visit.run.runtime.settings, result.url)
    except SparkXError:
        return Item(result.title, result.url, result.snippet)
    return Item(page.title or result.title, page.url, page.markdown, is_markdown=True)


async def _stored(visit: Visit, question: str, items: list[Item]) -> list[Hit]:
    turn, asked = visit.turn, set(terms(question))
    found = await asyncio.to_thread(
        likeliest, [each for each in items if each.text.strip()], question, _PASSAGES, "web"
    )
    if not (parts := [each for each in found if len(asked.intersection(each.terms)) >= _LEAST_COVERAGE * len(asked)]):
        return []
    base = await bases.of_conversation(turn.db, turn.scope.principal, turn.stored_in)
    async with turn.db.transaction() as tx:
        await bases.lock(tx, base.id)
        named = [base.id, _HOLDER]
        holder = await tx.value("SELECT id FROM documents WHERE kb_id = %s AND name = %s", named) or await tx.value(
            "INSERT INTO documents (kb_id, name) VALUES (%s, %s) RETURNING id", named
        )
    rows = await kept.keep(turn.db, base.id, holder, parts)
    turn.scope = replace(turn.scope, levels={**turn.scope.levels, base.id: Level.OWNER})
    by_parent = {
        each.parent_id: each for each in (await sources.of_chunks(turn.db, turn.scope, [r[0] for r in rows])).values()
    }
    return [Hit(each, 1.0, None) for each in by_parent.values()]
