"""The answer to "what documents are here?", which needs no model."""

import re
from collections.abc import Mapping

from sparkx.access.scope import Scope
from sparkx.agents.markup import as_name, as_text, shortened
from sparkx.core.events import Citation
from sparkx.core.sentences import sentence_spans
from sparkx.core.text import Language, Text, counted, joined, say
from sparkx.knowledge import bases, library
from sparkx.knowledge.library import Entry
from sparkx.knowledge.sources import Source
from sparkx.storage.database import Database

MOST_LISTED = 20
_MOST_BASES = 20
_LONGEST_DESCRIPTION = 160

_AROUND_A_BASE = re.compile(
    r"^(?:(?:the|this|my|your|our)\b ?|这个|我的|你的|我们的)?(?:(?:knowledge ?bases?|kb|知识库) ?)?"
    r"|(?: ?\b(?:knowledge ?bases?|kbs?|base)| ?知识库)$|[\"“”《》]",
    re.IGNORECASE,
)
_EVERYWHERE = ("", "here", "total", "all", "library", "system", "sparkx", "系统", "库")
_THIS_CONVERSATION = re.compile(r"chat|conversation|本?对话|会话", re.IGNORECASE)


async def scope_named(db: Database, scope: Scope, subject: str) -> Scope | None:
    """None when the words name no base, as in "what documents are in a visa application?"."""
    name = _AROUND_A_BASE.sub("", subject).strip().casefold()
    if not subject:
        return scope
    readable = await bases.readable(db, scope)
    if named := [base.id for base in readable if base.name.casefold() in (name, subject.casefold())]:
        return scope.narrowed_to(named)
    if _THIS_CONVERSATION.fullmatch(name):
        return scope.narrowed_to(scope.levels.keys() - {base.id for base in readable})
    return scope if name in _EVERYWHERE else None


async def listing(db: Database, scope: Scope, language: Language) -> tuple[str, list[Citation], list[Entry]]:
    counts = await library.counts_by_base(db, scope)
    live = [say(_searched_live(base.name), language) for base in await bases.readable(db, scope) if base.connector]
    if not counts:
        nothing = Text("There are no documents here yet.", "这里还没有文档。")
        return "\n\n".join(live) or say(nothing, language), [], []
    entries = await library.newest(db, scope, MOST_LISTED)
    openings = await library.openings(db, scope, entries)
    citations: list[Citation] = []
    lines = []
    for entry in entries:
        line = f"- {as_name(entry.full_name if len(counts) > 1 else entry.name)}{say(_description(entry), language)}"
        if source := openings.get(entry.id):
            citations.append(_citation(len(citations) + 1, source))
            line += f" [{len(citations)}]"
        lines.append(line)
    paragraphs = [say(_totals(counts), language), "\n".join(lines)]
    if sum(counts.values()) > len(entries):
        rest = Text(
            f"These are the newest {len(entries)}. `/doc list` shows the others.",
            f"以上是最新的 {len(entries)} 份，其余可用 `/doc list` 查看。",
        )
        paragraphs.append(say(rest, language))
    return "\n\n".join([*paragraphs, *live]), citations, entries


def _searched_live(kb: str) -> Text:
    return Text(
        f"{as_name(kb)} is searched live in another service, so its documents are not listed.",
        f"{as_name(kb)} 实时检索外部服务，因此不列出其中的文档。",
    )


def _totals(counts: Mapping[str, int]) -> Text:
    parts = [
        Text(f"{n:,} in {as_name(kb)}", f"{as_name(kb)} {n:,} 份")
        if kb
        else Text(f"{n:,} in this conversation", f"本对话 {n:,} 份")
        for kb, n in list(counts.items())[:_MOST_BASES]
    ]
    if rest := sum(list(counts.values())[_MOST_BASES:]):
        parts.append(Text(f"{rest:,} in other knowledge bases", f"其他知识库 {rest:,} 份"))
    total, where = sum(counts.values()), joined(parts, ", ", "，")
    return Text(f"You can read {counted(total, 'document')}: {where.en}.", f"您可以查看 {total:,} 份文档：{where.zh}。")


def _description(entry: Entry) -> Text:
    if not entry.live_version_id:
        if entry.is_indexing:
            return Text(" (still being indexed)", "（仍在建立索引）")
        return Text(" (could not be read)", "（未能读取）")
    about = entry.summary or (entry.title if entry.title != entry.stem else "")
    about = as_text(shortened(about, _LONGEST_DESCRIPTION))
    described = Text(f": {about}", f"：{about}") if about else Text("", "")
    return joined([described, Text("(some pages unread)", "（部分页面未读取）")]) if entry.unread_pages else described


def _citation(n: int, source: Source) -> Citation:
    sentences = [source.text[start:end] for start, end in sentence_spans(source.text)]
    quote = next((sentence for sentence in sentences if not sentence.startswith("#")), source.text)
    return Citation(n, source.kb, source.document, source.page, quote, source.chunk_id)
