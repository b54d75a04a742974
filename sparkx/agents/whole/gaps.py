"""Telling the reader what part of a document an answer does not rest on."""

from collections.abc import Iterable, Iterator, Sequence

from sparkx.agents.whole.condensing import ROUNDS
from sparkx.core.events import Notice
from sparkx.core.text import Text, counted, joined
from sparkx.knowledge.library import Entry
from sparkx.knowledge.sources import Source

_MOST_PLACES = 8

NOTES_DROPPED = Notice(
    "notes_dropped",
    Text(
        f"After {len(ROUNDS)} rounds the notes were still too long for the model, so some were left out.",
        f"经过 {len(ROUNDS)} 轮合并，笔记仍超出模型的上下文，因此略去了一部分。",
    ),
)


def of_document(entry: Entry) -> Iterator[Notice]:
    name = entry.name
    if entry.is_indexing and entry.live_version_id:
        newer = Text(
            f"A newer version of “{name}” is still being indexed, so this is from the earlier one.",
            f"“{name}”的新版本仍在建立索引，本回答依据的是旧版本。",
        )
        yield Notice("still_indexing", newer)
    if entry.unread_pages:
        pages = _listed(map(str, entry.unread_pages))
        unread = Text(
            f"These pages of “{name}” could not be read, and are not covered: {pages.en}.",
            f"“{name}”的以下页面未能读取，回答未涵盖：{pages.zh}。",
        )
        yield Notice("unread_pages", unread)


def nothing_to_read(entry: Entry) -> Text:
    if entry.is_indexing:
        return Text("{} is still being indexed. Ask again in a moment.", "{} 仍在建立索引，请稍后再问。")
    return Text(
        "{} has no text that I can read. `/doc list` shows its state.",
        "{} 没有可读取的文字，可用 `/doc list` 查看其状态。",
    )


def sampled(entry: Entry, read: int, total: int, most_passages: int) -> Notice:
    return Notice(
        "partly_read",
        Text(
            f"“{entry.name}” is too long for one answer, which reads at most {ROUNDS[0]} sections and {most_passages}"
            f" passages. This rests on {read:,} of its {total:,} passages, spread evenly. For detail, name a topic.",
            f"“{entry.name}”篇幅过长，而一次回答最多阅读 {ROUNDS[0]} 个部分、{most_passages} 个段落。"
            f"本回答依据其 {total:,} 个段落中均匀选取的 {read:,} 个，如需细节请就具体主题提问。",
        ),
    )


def failed(entry: Entry, sources: Sequence[Source], cause: Text | None) -> Notice:
    count = len({source.parent_id for source in sources})
    places = _listed(filter(None, (each.place_label or "".join(each.headings[-1:]) for each in sources)))
    where = Text(f" ({places.en})", f"（{places.zh}）") if places.en else Text("", "")
    missing = Text(
        f"The model failed on {counted(count, 'passage')} of “{entry.name}”{where.en}, which this answer leaves out.",
        f"模型未能处理“{entry.name}”的 {count} 个段落{where.zh}，本回答未涵盖这些内容。",
    )
    return Notice("section_failed", joined([missing, cause or Text("Ask again to retry.", "可重新提问以重试。")]))


def _listed(places: Iterable[Text | str]) -> Text:
    distinct = list(dict.fromkeys(places))
    return joined([*distinct[:_MOST_PLACES], *["…"] * (len(distinct) > _MOST_PLACES)], ", ", "、")
