"""The checks that chunks, postings, links, vectors and original files agree."""

import asyncio
from itertools import islice

from sparkx.core.text import Text, counted, joined
from sparkx.knowledge import originals
from sparkx.monitoring.doctor import indexes
from sparkx.monitoring.doctor.findings import Finding, cause_of
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database

REPAIR = "doctor --repair"

_LISTED_AT_ONCE = 5000
_MOST_NAMED = 20
_RUN_REPAIR = Text(f"Run `sparkx {REPAIR}`.", f"请运行 `sparkx {REPAIR}`。")
_LEFT_BEHIND = Text(
    "Files that were added before the bucket was set are still in the data folder. Unset SPARKX_S3_URL, run "
    "`sparkx backup FILE`, and restore that with the bucket and a new database.",
    "设置存储桶之前添加的文件仍在数据目录中。请取消 SPARKX_S3_URL 后运行 `sparkx backup 文件`，"
    "再使用存储桶和新的数据库恢复。",
)
_LOST_DOCUMENTS = """
    SELECT b.name AS kb, d.name, v.number, blob, count(*) OVER () AS total
    FROM unseen JOIN versions v USING (blob) JOIN documents d ON d.id = v.document_id
    JOIN knowledge_bases b ON b.id = d.kb_id WHERE b.name IS NOT NULL ORDER BY 1, 2, 3 LIMIT %s
"""


async def indexed_bases(db: Database) -> list[tuple[int, str]]:
    """The base of a conversation's files has no name, and goes by its number."""
    return await db.tuples(
        "SELECT id, coalesce(name, '#' || id) FROM knowledge_bases WHERE connector IS NULL ORDER BY 1"
    )


async def examine_indexes(db: Database) -> list[Finding]:
    faults: list[Finding] = []
    chunks = 0
    for base_id, name in await indexed_bases(db):
        agreement = await indexes.compare(db, base_id)
        chunks += agreement.chunks
        faults += _faults(agreement, name)
    agrees = Text(f"Agrees with {counted(chunks, 'chunk')}", f"与 {chunks} 个片段一致")
    clean = [check for check in ("postings", "links", "vectors") if all(each.check != check for each in faults)]
    return [*faults, *(Finding(check, "ok", agrees) for check in clean)]


def _faults(agreement: indexes.Agreement, name: str) -> list[Finding]:
    causes = {}
    if agreement.has_wrong_postings:
        causes["postings"] = Text("It differs from the chunks.", "与片段不一致。")
    if count := agreement.without_links:
        causes["links"] = Text(f"Links are missing for {counted(count, 'chunk')}.", f"{count} 个片段缺少关联。")
    if count := agreement.wrong_vectors:
        causes["vectors"] = Text(
            f"Missing or stray for {counted(count, 'chunk')}.", f"{count} 个片段的向量缺失或多余。"
        )
    faults = [Finding(check, "broken", joined([cause, _RUN_REPAIR]), name, REPAIR) for check, cause in causes.items()]
    if count := agreement.awaiting_vectors:
        waiting = Text(
            f"Waiting for the embedding model: {counted(count, 'chunk')}. A worker adds them once it answers.",
            f"{count} 个片段在等待向量模型。模型恢复后，后台任务会自动补上。",
        )
        faults.append(Finding("vectors", "warning", waiting, name))
    return faults


async def examine_blobs(db: Database, blobs: Blobs) -> list[Finding]:
    try:
        async with db.transaction() as tx:
            total = await _cross_off_stored(tx, blobs)
            lost = await tx.rows(_LOST_DOCUMENTS, [_MOST_NAMED])
            private = await tx.value(
                "SELECT count(*) FROM unseen WHERE blob NOT IN (SELECT blob FROM versions v JOIN documents d"
                " ON d.id = v.document_id JOIN knowledge_bases b ON b.id = d.kb_id WHERE b.name IS NOT NULL)"
            )
    except Exception as error:  # noqa: BLE001 - such as a bucket that is down.
        return [Finding("blobs", "broken", cause_of(error))]
    if any(blobs.is_left_behind(row["blob"]) for row in lost):
        return [Finding("blobs", "broken", _LEFT_BEHIND)]
    findings = [Finding("blobs", "broken", _lost(row["name"], row["number"]), row["kb"]) for row in lost]
    if more := lost and lost[0]["total"] - len(lost):
        text = Text(
            f"{more:,} more are missing. Check SPARKX_HOME and SPARKX_S3_URL, or restore a backup.",
            f"另有 {more} 个文件缺失。请检查 SPARKX_HOME 和 SPARKX_S3_URL，或从备份恢复。",
        )
        findings.append(Finding("blobs", "broken", text))
    if private:
        text = Text(
            f"Missing from people's conversations and projects: {counted(private, 'file')}. Their owners can upload "
            "them again, or delete them.",
            f"用户的对话和项目中有 {private} 个文件缺失。其所有者可重新上传或删除。",
        )
        findings.append(Finding("blobs", "warning", text))
    return findings or [Finding("blobs", "ok", Text(f"All are stored ({total:,})", f"全部完好（{total} 个）"))]


async def _cross_off_stored(tx: Database, blobs: Blobs) -> int:
    """Leaves in `unseen` the blobs that are missing or of another size. Returns how many were wanted.

    A blob is stored before its row commits, and none is swept meanwhile, so a later listing must hold each.
    """
    await originals.hold(tx)
    total = await tx.execute(
        "CREATE TEMP TABLE unseen ON COMMIT DROP AS"
        " SELECT blob, size FROM versions UNION SELECT blob, size FROM workspace_files"
    )
    await tx.execute("CREATE INDEX ON unseen (blob)")
    listing = blobs.stored()
    while batch := await asyncio.to_thread(lambda: list(islice(listing, _LISTED_AT_ONCE))):
        await tx.execute(
            "DELETE FROM unseen WHERE (blob, size) IN (SELECT * FROM unnest(%b::text[], %b::bigint[]))",
            [[each.digest for each in batch], [each.size for each in batch]],
        )
    return total


def _lost(name: str, version: int) -> Text:
    return Text(
        f"“{name}” (version {version}) is missing or damaged. Add the same file again with /doc add, or remove it "
        "with /doc delete.",
        f"“{name}”（第 {version} 版）缺失或已损坏。请用 /doc add 重新添加同一文件，或用 /doc delete 删除。",
    )
