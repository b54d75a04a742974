"""A source and its last sync, as a card and as data."""

from typing import Any

from sparkx.commands.call import Call
from sparkx.commands.common import BASE, DELETE, DOCUMENT, STATUS, moment
from sparkx.commands.events import Button, Result, Row, Table, Tone
from sparkx.commands.line import command_line
from sparkx.core.text import Text, joined
from sparkx.ingest.sync import claims
from sparkx.ingest.sync.plan import spelled
from sparkx.ingest.sync.store import Source
from sparkx.knowledge import documents
from sparkx.knowledge.documents import Document

KINDS = {
    "folder": Text("Folder", "目录"),
    "site": Text("Site", "网站"),
    "sitemap": Text("Sitemap", "站点地图"),
    "git": Text("Git repository", "Git 仓库"),
}
EVERY = Text("Sync every", "同步间隔")
BRANCH = Text("Branch", "分支")
_NOTHING_DELETED = Text("No document is deleted until this is put right.", "问题解决之前不会删除任何文档。")
_MOST_PROBLEMS = 100


async def documents_of(call: Call, source: Source) -> list[Document]:
    return await documents.by_ids(call.db, await call.scope(), list((await claims.owned(call.db, source)).values()))


async def card_of(call: Call, source: Source) -> Result:
    own, (_, status, tone) = await documents_of(call, source), status_of(source)
    hidden = await call.db.column(
        "SELECT name FROM documents WHERE kb_id = %s AND id = ANY(%s)",
        [source.kb_id, list((await call.scope()).hidden_documents)],
    )
    problems = [(name, reason) for name, reason in source.report.problems if name not in hidden]
    problems += [(each.name, each.error) for each in own if each.error]
    facts = [
        Row([BASE, source.kb]),
        Row([KINDS[source.kind], source.location]),
        *([Row([BRANCH, source.branch])] if source.branch else []),
        Row([STATUS, status], tone=tone),
        Row([Text("Documents", "文档"), f"{len(own):,}"]),
        Row([EVERY, spelled(source.every)]),
        *([Row([Text("Last sync", "上次同步"), moment(source.synced_at)])] if source.synced_at else []),
        Row([Text("Added by", "添加者"), source.added_by or "—"]),
    ]
    troubled = [Row([name, reason], tone="warning") for name, reason in problems[:_MOST_PROBLEMS]]
    return Result(
        _summary(source),
        as_data(source)
        | {"documents": len(own), "problems": [{"document": name, "error": reason.en} for name, reason in problems]},
        title=source.name,
        tables=[Table([], facts), *([Table([DOCUMENT, Text("Problem", "问题")], troubled)] if troubled else [])],
        buttons=[
            Button(Text("Sync now", "立即同步"), command_line("source sync", source.name), "primary"),
            Button(Text("Documents", "文档"), command_line("doc list", source.kb)),
            Button(Text("Stop syncing", "停止同步"), command_line("source delete", source.name, keep_documents=True)),
            Button(DELETE, command_line("source delete", source.name), "danger"),
        ],
    )


def _summary(source: Source) -> Text:
    report = source.report
    if report.error:
        return joined([report.error, _NOTHING_DELETED])
    if source.synced_at is None:
        return Text("Its first sync has not ended yet.", "首次同步尚未完成。")
    return Text(
        f"{report.added:,} added, {report.updated:,} updated, {report.deleted:,} deleted, "
        f"{report.unchanged:,} unchanged, {report.skipped:,} skipped.",
        f"新增 {report.added} 个，更新 {report.updated} 个，删除 {report.deleted} 个，"
        f"未变 {report.unchanged} 个，跳过 {report.skipped} 个。",
    )


def status_of(source: Source) -> tuple[str, Text, Tone]:
    if source.is_running:
        return "syncing", Text("Syncing", "正在同步"), "plain"
    if source.requested > source.served:
        return "queued", Text("Waiting", "排队中"), "plain"
    if source.report.error:
        return "failed", Text("Failed", "失败"), "error"
    if source.report.skipped:
        return "synced", Text("Synced, some files skipped", "已同步，部分文件被跳过"), "warning"
    return "synced", Text("Synced", "已同步"), "plain"


def as_data(source: Source) -> dict[str, Any]:
    return {
        "source": source.name,
        "kb": source.kb,
        "kind": source.kind,
        "location": source.location,
        "every": spelled(source.every),
        "status": status_of(source)[0],
        "synced_at": source.synced_at and source.synced_at.isoformat(),
        "error": source.report.error and source.report.error.en,
    } | source.report.counts
