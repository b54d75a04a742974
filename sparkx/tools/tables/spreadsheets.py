"""The spreadsheets that a call may read, each under a name that can be told without opening it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from sparkx.access.scope import visible
from sparkx.ingest.parsers import EXTENSIONS
from sparkx.storage.database import Database
from sparkx.tools.tables.naming import SEPARATOR, distinct, identifier
from sparkx.tools.tables.table import Table
from sparkx.tools.tool import Context
from sparkx.tools.workspace.files import Workspace

_FORMATS = ("xlsx", "xls", "csv")
# Business systems export web pages under a spreadsheet's name.
_DOCUMENTS = rf"""
    SELECT d.name AS path, coalesce(b.name, 'conversation') AS place, v.format, v.blob,
           d.id AS document_id, v.id AS version_id
    FROM documents d JOIN versions v ON v.id = d.live_version_id JOIN knowledge_bases b ON b.id = d.kb_id
    WHERE {visible("d.kb_id", "d.id")} AND d.enabled
      AND (v.format = ANY(%(formats)s) OR v.format = 'html' AND d.name ~* '\.xlsx?$')
    ORDER BY b.name IS NOT NULL, d.id DESC
"""


@dataclass(frozen=True)
class Spreadsheet:
    """A version of a document, or a file of a project. `place` says where it is, in a word."""

    path: str
    place: str
    format: str
    blob: str
    document_id: int | None = None
    version_id: int | None = None
    project_id: int | None = None
    name: str = ""

    @property
    def origin(self) -> str:
        return f"{self.path} in {self.place}"

    def name_of(self, table: Table) -> str:
        return f"{self.name}{SEPARATOR}{table.part}" if table.part else self.name


async def readable(db: Database, context: Context, workspace: Workspace) -> list[Spreadsheet]:
    """The conversation's first, then the workspace's, then the newest."""
    documents = await db.records(Spreadsheet, _DOCUMENTS, context.scope.params | {"formats": list(_FORMATS)})
    files = [
        Spreadsheet(file.path, "workspace", file_format, file.digest, project_id=workspace.project_id)
        for file in await workspace.list()
        if (file_format := EXTENSIONS.get(PurePosixPath(file.path).suffix.lower(), "")) in _FORMATS
    ]
    return _named(sorted([*files, *documents], key=lambda each: each.place != "conversation"))


async def matching(db: Database, spreadsheets: Sequence[Spreadsheet], wanted: str) -> list[Spreadsheet]:
    """Those with the most of these words in their name, their place or the opening of their text, in that order."""
    words = identifier(wanted).split("_")
    in_openings = dict(
        await db.tuples(
            "SELECT id, count(*) FROM versions, unnest(%s::text[]) word"
            " WHERE id = ANY(%s::int[]) AND strpos(lower(left(markdown, 1000)), word) > 0 GROUP BY id",
            [words, [each.version_id for each in spreadsheets]],
        )
    )

    def likeness(each: Spreadsheet) -> tuple[bool, int, int]:
        names = f"{each.name} {identifier(each.path)} {identifier(each.place)}"
        is_named = each.name == identifier(wanted.partition(SEPARATOR)[0])
        return is_named, sum(word in names for word in words), in_openings.get(each.version_id, 0)

    return sorted((each for each in spreadsheets if any(likeness(each))), key=likeness, reverse=True)


def _named(spreadsheets: Sequence[Spreadsheet]) -> list[Spreadsheet]:
    """Files that would share a name all give it up, so that it never means one now and another later."""
    options = [_names(each) for each in spreadsheets]
    counts = Counter(name for names in options for name in set(names))
    names = distinct(next((name for name in names if counts[name] == 1), names[-1]) for names in options)
    return [replace(each, name=name) for each, name in zip(spreadsheets, names, strict=True)]


def _names(spreadsheet: Spreadsheet) -> list[str]:
    path, place = PurePosixPath(spreadsheet.path), spreadsheet.place
    whole = f"{place} {path}"
    texts = (path.stem, f"{place} {path.parent} {path.stem}", whole, f"{spreadsheet.document_id or ''} {whole}")
    return [name if name[:1].isalpha() else f"t_{name}".rstrip("_") for name in map(identifier, texts)]
