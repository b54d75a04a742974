"""Making a base from an archive, in one transaction."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psycopg
from pydantic import ValidationError

from sparkx.access.principal import Principal
from sparkx.core.errors import InvalidInput, TooLarge, Unavailable
from sparkx.core.names import checked_name
from sparkx.graph import types
from sparkx.ingest import reindex_job
from sparkx.ingest.embed_job import UNEMBEDDED
from sparkx.ingest.read_job import chunk_settings
from sparkx.knowledge import base_settings, bases, originals, spaces
from sparkx.knowledge.base_settings import IngestSettings
from sparkx.knowledge.bases import Base
from sparkx.models.embedder import Embedder
from sparkx.models.embedders import SPACE_COLUMNS, Space
from sparkx.models.remote.embedder import REMOTE_PREFIX
from sparkx.operations.archive import loading_documents, loading_graph, original_files, records
from sparkx.operations.archive.container import MANIFEST, Reader, damaged
from sparkx.operations.archive.loading import Loading, Rows, Unsound
from sparkx.services import Services
from sparkx.storage.blobs import Blob

_LOADERS: dict[type[records.Record], Callable[[Loading, Rows], Awaitable[None]]] = {
    records.Word: loading_documents.words,
    records.Document: loading_documents.documents,
    records.Version: loading_documents.versions,
    records.Passage: loading_documents.passages,
    records.Title: loading_documents.titles,
    records.Chunk: loading_documents.chunks,
    records.Vector: loading_documents.vectors,
    records.Picture: loading_documents.pictures,
    records.Entity: loading_graph.entities,
    records.Namesake: loading_graph.namesakes,
    records.Mention: loading_graph.mentions,
    records.Fact: loading_graph.facts,
    records.Tie: loading_graph.ties,
    records.Extracted: loading_graph.extracted,
    records.Reply: loading_graph.replies,
    records.Community: loading_graph.communities,
    records.CaseSet: loading_documents.case_sets,
    records.Case: loading_documents.cases,
}
# NUL, a repeated key, or a name too long for its index.
_REFUSED_BY_POSTGRES = (psycopg.DataError, psycopg.IntegrityError, psycopg.errors.ProgramLimitExceeded)
_NOTE_UNEMBEDDED = f"""
    UPDATE versions v SET embedded_count = 0 FROM documents d WHERE d.id = v.document_id AND d.kb_id = %(base)s
    AND EXISTS (SELECT FROM chunks c WHERE c.version_id = v.id AND {UNEMBEDDED})
"""


@dataclass(frozen=True, slots=True)
class Imported:
    """`counts` are of records, by part. With `is_reindexing` the vectors are being made anew."""

    base: Base
    counts: Counter[str]
    has_vectors: bool
    is_reindexing: bool
    has_graph: bool


async def load(services: Services, owner: Principal, path: Path, name: str | None) -> Imported:
    kept: list[Blob] = []
    with closing(await asyncio.to_thread(Reader, path, services.settings)) as reader:
        try:
            return await _load(services, owner, reader, name or _own_name(reader.manifest), kept)
        except BaseException as error:
            if kept:
                await asyncio.shield(_release(services, kept))
            if isinstance(error, _REFUSED_BY_POSTGRES):
                raise damaged(MANIFEST) from error
            raise


async def _load(services: Services, owner: Principal, reader: Reader, name: str, kept: list[Blob]) -> Imported:
    manifest = reader.manifest
    await bases.ensure_free(services.db, name)
    same = await _same_embedder(services, manifest.embedder)
    embedder = same or await services.models.embedders.default()
    async with services.db.transaction() as tx:
        # The planner knows nothing of rows this new, and would read whole tables for each batch.
        await tx.execute("SET LOCAL enable_seqscan = off")
        base = await bases.create(tx, owner, name, manifest.description)
        space = await spaces.record(tx, embedder) if embedder else None
        into = Loading(tx, services.settings, owner, base, manifest, space.id if space and same else None)
        await _configure(into)
        counts = Counter({kind.part: await _load_part(into, reader, kind) for kind in records.KINDS})
        if await tx.value("SELECT 1 FROM documents WHERE kb_id = %s AND latest_version_id IS NULL LIMIT 1", [base.id]):
            raise damaged("versions.jsonl")
        if space and not same:
            await reindex_job.begin(tx, base.id, space)
        else:
            # The worker takes these up as soon as an embedder answers.
            await tx.execute(_NOTE_UNEMBEDDED, {"base": base.id, "space": into.space_id})
        await original_files.check(tx, reader, base.id)
        await original_files.keep(tx, services.blobs, reader, base.id, kept)
    await spaces.build_graphs(services.db)
    return Imported(base, counts, bool(same), bool(space and not same), manifest.has_graph)


def _own_name(manifest: records.Manifest) -> str:
    try:
        return checked_name(manifest.name)
    except InvalidInput:
        raise damaged(f"{MANIFEST} name") from None


async def _same_embedder(services: Services, wanted: records.Embedder | None) -> Embedder | None:
    """Among those that this install has. The archive's word is never taken for a model to fetch or a folder to open."""
    if wanted is None:
        return None
    known = await services.db.record(
        Space,
        f"SELECT {SPACE_COLUMNS} FROM vector_spaces s WHERE embedder = %s AND dimensions = %s",
        [wanted.identity, wanted.dimensions],
    )
    remote_model = wanted.model if wanted.identity.startswith(REMOTE_PREFIX) else ""
    with suppress(Unavailable):
        found = await services.models.embedders.of_space(
            known or Space(0, wanted.identity, wanted.dimensions, remote_model)
        )
        if found and (found.identity, found.dimensions) == (wanted.identity, wanted.dimensions):
            return found
    return None


async def _configure(into: Loading) -> None:
    tx, base_id, manifest = into.tx, into.base.id, into.manifest
    try:
        chunk_settings(chosen := IngestSettings.model_validate(manifest.settings, strict=True))
        if manifest.entity_types is not None:
            types.parse(",".join(manifest.entity_types))
    except (ValidationError, InvalidInput):
        raise damaged(f"{MANIFEST} settings") from None
    await base_settings.save(tx, base_id, chosen)
    await tx.execute(
        "UPDATE knowledge_bases SET space_id = %s, entity_types = %s WHERE id = %s",
        [into.space_id, manifest.entity_types, base_id],
    )
    if manifest.has_graph:
        # Nobody here has agreed to pay for extraction.
        await tx.execute("INSERT INTO graph_builds (kb_id, state) VALUES (%s, 'stopped')", [base_id])


async def _load_part(into: Loading, reader: Reader, kind: type[records.Record]) -> int:
    batches, count = reader.batches(kind), 0
    while rows := await asyncio.to_thread(lambda: next(batches, None)):
        try:
            await into.renumber(kind, rows)
            await _LOADERS[kind](into, rows)
        except TooLarge:
            raise
        except Unsound as error:
            raise damaged(f"{kind.part}.jsonl {error}".strip()) from None
        except (InvalidInput, *_REFUSED_BY_POSTGRES) as error:
            raise damaged(f"{kind.part}.jsonl") from error
        count += len(rows)
    return count


async def _release(services: Services, kept: list[Blob]) -> None:
    with suppress(Unavailable):
        await services.db.copy("COPY released_blobs FROM STDIN", [[blob.digest] for blob in kept])
        await originals.sweep(services.db, services.blobs)
