"""A run's answer as a file, with its sources. It is made on request, under the reader's present rights."""

import asyncio
import html
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from sparkx.access.principal import Principal
from sparkx.agents.markup import as_name, as_text
from sparkx.conversations import outcomes
from sparkx.core.errors import Conflict
from sparkx.core.events import Citation
from sparkx.core.text import Text, language_of_text, say
from sparkx.knowledge import sources
from sparkx.knowledge.sources import Source
from sparkx.runs import reports
from sparkx.runs.store import Run
from sparkx.storage.database import Database

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

Format = Literal["md", "html", "docx"]

_TYPES = {
    "md": "text/markdown; charset=utf-8",
    "html": "text/html; charset=utf-8",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}
_NO_REPORT = Text(
    "That run has no report. /run show says how far it is.", "该运行还没有报告。可用 /run show 查看进度。"
)
_WITHHELD = Text(
    "The report is withheld: a source of it was deleted, or is no longer shared with you. Ask again.",
    "报告的来源已被删除或不再与您共享，因此不再提供。请重新提问。",
)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PAGE = """<!doctype html>
<html lang="{language}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.6 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto; padding: 0 1rem }}
blockquote {{ border-left: 3px solid #bbb; margin: 0; padding-left: 1rem }}
pre {{ overflow-x: auto }}
</style>
{body}</html>
"""


@dataclass(frozen=True, slots=True)
class Report:
    name: str
    content: bytes
    media_type: str

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Disposition": f'attachment; filename="{self.name}"', "Cache-Control": "no-store"}


async def report_of(db: Database, owner: Principal, run: Run, format: Format) -> Report:
    answer = (await outcomes.of_run(db, owner, run)).answer
    if run.status != "finished" or answer is None:
        raise Conflict(_NO_REPORT)
    if not answer.text:
        raise Conflict(_WITHHELD)
    cited = await sources.of_chunks(db, await reports.scope_of(db, owner, run), [c.chunk_id for c in answer.citations])
    heading = f"### {say(Text('Sources', '来源'), language_of_text(run.title))}"
    listed = [_entry(each, cited.get(each.chunk_id)) for each in answer.citations]
    markdown = "\n\n".join([answer.text, *[heading] * bool(listed), *listed]) + "\n"
    write = {"md": _as_markdown, "html": _as_html, "docx": _as_docx}[format]
    content = await asyncio.to_thread(write, run.title, markdown)
    return Report(f"report-{run.id.hex[:8]}.{format}", content, _TYPES[format])


def _entry(citation: Citation, source: Source | None) -> str:
    place = source and source.place_label and say(source.place_label, language_of_text(citation.quote))
    address = source.origin if source and source.origin.startswith(("http://", "https://")) else ""
    about = [as_name(citation.document), as_text(citation.kb), as_text(place or ""), address and as_name(address)]
    return f"[{citation.n}] {', '.join(filter(None, about))}\n\n> {as_text(citation.quote)}"


def _parser() -> "MarkdownIt":
    """A model or a page may have written any of it, so nothing in the file loads or leads anywhere."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["image", "link", "autolink", "reference"])


def _as_markdown(_title: str, markdown: str) -> bytes:
    return markdown.encode()


def _as_html(title: str, markdown: str) -> bytes:
    body = _parser().render(markdown)
    return _PAGE.format(language=language_of_text(title), title=html.escape(title), body=body).encode()


def _as_docx(title: str, markdown: str) -> bytes:
    import docx

    document, file = docx.Document(), io.BytesIO()
    document.core_properties.title, document.core_properties.author = _NOT_IN_XML.sub("", title)[:200], "SparkX"
    for style, pieces in _paragraphs(_NOT_IN_XML.sub("", markdown)):
        paragraph = document.add_paragraph(style=style)
        for text, is_bold in pieces:
            paragraph.add_run(text).bold = is_bold or None
    document.save(file)
    return file.getvalue()


def _paragraphs(markdown: str) -> Iterator[tuple[str, list[tuple[str, bool]]]]:
    """Each with its style in Word, and its pieces of text with whether they are bold."""
    styles = ["Normal"]
    for token in _parser().parse(markdown):
        if token.type in ("heading_open", "list_item_open", "blockquote_open"):
            heading = f"Heading {max(1, int(token.tag[1]) - 1)}" if token.type == "heading_open" else ""
            styles.append(heading or ("Quote" if token.type == "blockquote_open" else "List Bullet"))
        elif token.type in ("heading_close", "list_item_close", "blockquote_close"):
            styles.pop()
        elif token.type in ("fence", "code_block"):
            yield "macro", [(token.content.rstrip(), False)]
        elif token.type == "inline":
            pieces, is_bold = [], False
            for child in token.children or ():
                is_bold = child.type == "strong_open" or (is_bold and child.type != "strong_close")
                pieces.append(("\n" if child.type.endswith("break") else child.content, is_bold))
            yield styles[-1], pieces
