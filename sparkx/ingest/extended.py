"""Ingest steps from other packages."""

from dataclasses import replace

from sparkx import extend
from sparkx.core import extensions
from sparkx.core.content import ParsedDocument
from sparkx.core.errors import UnreadableFile
from sparkx.ingest.parsers.cleaning import cleaned


def rewritten(document: ParsedDocument) -> ParsedDocument:
    """Blocks."""
    for step in extensions.installed(extend.IngestStep):
        with extensions.blamed(step.name, UnreadableFile):
            blocks = (
                replace(
                    each,
                    text=each.text and step.rewrite(each.text),
                    rows=tuple(tuple(map(step.rewrite, row)) for row in each.rows),
                )
                for each in document.blocks
            )
            document = cleaned(replace(document, title=step.rewrite(document.title), blocks=tuple(blocks)))
    return document
