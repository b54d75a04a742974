"""Tells which of the given files hold a test set, and reads it."""

import asyncio
import shutil
from collections.abc import Mapping
from contextlib import aclosing
from pathlib import Path, PurePosixPath

from sparkx.core.errors import InvalidInput, UnreadableFile, cannot_read, naming_file
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.evaluation import beir, spreadsheet
from sparkx.evaluation.cases import Case
from sparkx.evaluation.labels import DocumentNames
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.fetch.items import Items, Skipped
from sparkx.ingest.fetch.limits import file_too_large
from sparkx.ingest.named_table import read_table

_BEIR_FILES = (beir.QUERIES, beir.CORPUS, *beir.QRELS)
_WHAT_TO_GIVE = Text(
    "Give one table (CSV or xlsx), or one BEIR folder with queries.jsonl and qrels.tsv or qrels/test.tsv.",
    "请提供一个表格（CSV 或 xlsx），或一个含 queries.jsonl 和 qrels.tsv（或 qrels/test.tsv）的 BEIR 文件夹。",
)


async def keep_files(settings: Settings, items: Items, folder: Path) -> dict[str, Path]:
    """Copies BEIR's files into `folder`, and enough of the others to tell whether there is just one."""
    kept: dict[str, Path] = {}
    async with aclosing(items):
        async for item in items:
            name = PurePosixPath(item.name).name
            with naming_file(item.name):
                if isinstance(item, Skipped):
                    raise UnreadableFile(item.error.message)
                name = name.lower() if name.lower() in _BEIR_FILES else name
                if name in kept and name in _BEIR_FILES:
                    raise InvalidInput(_WHAT_TO_GIVE)
                if name in _BEIR_FILES or len(kept) < 2:
                    kept[name] = await asyncio.to_thread(_copied, settings, item.path, folder / str(len(kept)))
    return kept


async def cases_in(child: ChildProcess, files: Mapping[str, Path], documents: DocumentNames) -> list[Case]:
    """All the cases or none. A table must name documents that exist, while a BEIR corpus may be loaded later."""
    qrels = next((name for name in beir.QRELS if name in files), None)
    if qrels and beir.QUERIES in files:
        with naming_file(qrels):
            grades = await asyncio.to_thread(beir.grades_in, files[qrels])
        with naming_file(beir.QUERIES):
            return await asyncio.to_thread(beir.cases_in, files[beir.QUERIES], grades)
    if len(files) != 1 or files.keys() & {beir.QUERIES, beir.CORPUS}:
        raise InvalidInput(_WHAT_TO_GIVE)
    [(name, path)] = files.items()
    with naming_file(name):
        rows = await read_table(child, path, spreadsheet.COLUMNS)
        return await asyncio.to_thread(spreadsheet.cases_in, rows, documents)


def _copied(settings: Settings, source: Path, target: Path) -> Path:
    try:
        if source.stat().st_size > settings.max_file_bytes:
            raise file_too_large(settings.max_file_mb)
        return shutil.copyfile(source, target)
    except OSError as error:
        raise cannot_read(error) from None
