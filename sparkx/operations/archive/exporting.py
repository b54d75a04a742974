"""Writing a base's archive, from one snapshot."""

import asyncio
import hashlib
import zipfile
from collections import Counter
from typing import IO

from sparkx import __version__
from sparkx.access.grants import Level
from sparkx.access.scope import Scope
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.text import Text
from sparkx.ingest.fetch.limits import MEGABYTE
from sparkx.knowledge import base_settings, bases, originals, spaces
from sparkx.knowledge.bases import Base
from sparkx.operations.archive import container, corrections, queries, records
from sparkx.operations.archive.streaming import in_batches
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database

_BASE = """
    SELECT name, description, entity_types, EXISTS (SELECT FROM graph_builds WHERE kb_id = id) AS has_graph
    FROM knowledge_bases WHERE id = %s
"""


async def exportable(db: Database, scope: Scope, name: str) -> Base:
    """Only an owner may read every document, and all that the graph has drawn from them."""
    base = await bases.get(db, scope, name, Level.OWNER)
    if base.connector:
        raise Conflict(
            Text(
                f"“{base.name}” is searched live in another service, and holds nothing here to export. Connect the"
                " other SparkX to that service with /kb connect.",
                f"“{base.name}”实时检索外部服务，本地没有可导出的内容。请在另一个 SparkX 中用 /kb connect 连接该服务。",
            )
        )
    return base


async def write(db: Database, blobs: Blobs, base: Base, target: IO[bytes]) -> Counter[str]:
    """Returns how many records each part has."""
    async with db.transaction() as tx:
        await tx.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        await originals.hold(tx)
        if (described := await tx.row(_BASE, [base.id])) is None:
            raise NotFound(Text("The knowledge base has just been deleted.", "该知识库刚刚已被删除。"))
        space = await spaces.of_base(tx, base.id)
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
            writer = container.Writer(archive)
            counts = await _write_records(tx, writer, base.id, space.id if space else None)
            with writer.member(container.ORIGINALS) as member:
                async for rows in in_batches(tx, queries.ORIGINALS, {"base": base.id}):
                    for digest, _, name in rows:
                        await asyncio.to_thread(_copy_original, blobs, digest, name, member)
            manifest = records.Manifest(
                format="sparkx-kb",
                version=records.VERSION,
                written_by=__version__,
                settings=(await base_settings.load(tx, base.id)).model_dump(),
                embedder=records.Embedder(identity=space.identity, model=space.label, dimensions=space.dimensions)
                if space
                else None,
                members=writer.members,
                **described,
            )
            archive.writestr(container.MANIFEST, manifest.model_dump_json(indent=2))
    return counts


async def _write_records(tx: Database, writer: container.Writer, base_id: int, space_id: int | None) -> Counter[str]:
    counts, corrected = Counter[str](), await corrections.of_base(tx, base_id)
    for kind in records.KINDS:
        with writer.member(f"{kind.part}.jsonl") as member:
            if kind not in queries.QUERIES:
                lines = sorted(each.model_dump_json() for each in corrected if isinstance(each, kind))
                counts[kind.part] = _write_lines(member, lines)
                continue
            query = f"SELECT row_to_json(record)::text FROM ({queries.QUERIES[kind]}) record"
            size = 10 if kind is records.Version else 500
            async for rows in in_batches(tx, query, {"base": base_id, "space": space_id}, size):
                counts[kind.part] += await asyncio.to_thread(_write_lines, member, [line for (line,) in rows])
    return counts


def _write_lines(member: container.Summed, lines: list[str]) -> int:
    member.write("".join(f"{line}\n" for line in lines).encode())
    return len(lines)


def _copy_original(blobs: Blobs, digest: str, name: str, member: container.Summed) -> None:
    read = hashlib.sha256()
    if (path := blobs.fetched(digest)).exists():
        with path.open("rb") as original:
            while piece := original.read(MEGABYTE):
                read.update(piece)
                member.write(piece)
    if read.hexdigest() != digest:
        raise Conflict(
            Text(
                f"An original file of “{name}” is missing or damaged. Delete the document, add it again, then export.",
                f"“{name}”的原始文件已丢失或损坏。请删除该文档并重新添加，然后再导出。",
            )
        )
