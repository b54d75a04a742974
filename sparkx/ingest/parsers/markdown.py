"""Markdown, with tables and front matter. Emphasis is dropped, and a link keeps its address."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from sparkx.core.content import Block, ParsedDocument
from sparkx.ingest.parsers.cleaning import clean_text
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.prose import ends_sentence, unwrapped

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n([\w-]+ *[:=].*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_TITLE = re.compile(r"^title *[:=] *(.+)$", re.M | re.I)
_HIDDEN_HTML = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1>|\Z)", re.S | re.I)
_LINE_TAG = re.compile(r"<br\s*/?>|</(?:p|div|tr|li|h\d|summary)>", re.I)
_CELL_BORDER = re.compile(r"</t[dh]>\s*(?=<t[dh]\b)", re.I)
# Only real tags are dropped: in "List<String>" or "<your name>" the brackets are text.
_TAG = re.compile(
    r"</?(?:a|b|i|u|s|p|em|strong|span|div|img|su[bp]|kbd|code|pre|font|center|details|summary|[uo]l|li|h[1-6r]|mark"
    r"|table|t[rdh]|thead|tbody|picture|source|small|del|ins|blockquote|figure|figcaption)(?:\s[^<>]*)?/?>",
    re.I,
)


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    return parsed(decode_text(path.read_bytes()))


def parsed(text: str) -> ParsedDocument:
    source = clean_text(text)
    title, fields = "", []
    if front := _FRONT_MATTER.match(source):
        source = source[front.end() :]
        title = next((found.strip().strip("\"'") for found in _TITLE.findall(front[2])), "")
        fields = [Block("paragraph", _TITLE.sub("", front[2]))]
    tokens = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").parse(source)
    blocks = list(_blocks(SyntaxTreeNode(tokens)))
    if not title and blocks and blocks[0].level == 1 and sum(block.level == 1 for block in blocks) == 1:
        title = blocks[0].text
    return ParsedDocument((*fields, *blocks), title)


def _blocks(parent: SyntaxTreeNode, depth: int = 0) -> Iterator[Block]:
    for node in parent.children:
        if node.type == "heading":
            yield Block("heading", _inline(node), level=int(node.tag[1]))
        elif node.type == "paragraph":
            yield Block("paragraph", _inline(node))
        elif node.type in ("fence", "code_block"):
            yield Block("code", node.content)
        elif node.type == "html_block":
            yield Block("paragraph", html.unescape(_without_tags(node.content)))
        elif node.type == "table":
            rows = (row for part in node.children for row in part.children)
            yield Block("table", rows=tuple(tuple(map(_inline, row.children)) for row in rows))
        elif node.type in ("bullet_list", "ordered_list"):
            yield from _list_items(node, depth)
        else:
            yield from _blocks(node, depth)


def _list_items(node: SyntaxTreeNode, depth: int) -> Iterator[Block]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = f"{number}." if node.type == "ordered_list" else "-"
        for index, block in enumerate(_blocks(item, depth + 1)):
            labelled = index == 0 and block.kind == "paragraph"
            yield replace(block, kind="list_item", text=f"{'   ' * depth}{marker} {block.text}") if labelled else block


def _inline(node: SyntaxTreeNode) -> str:
    first, *rest = _inline_text(node).split("\r")
    runs = [[first]]
    for line in rest:
        # Where a sentence ends or a "label: value" starts, the writer meant the line to end.
        if ends_sentence(runs[-1][-1]) or re.match(r"[^\s:：]{1,12}(?:: |：)", line):
            runs.append([])
        runs[-1].append(line)
    return "\n".join(map(unwrapped, runs))


def _inline_text(node: SyntaxTreeNode) -> str:
    """A soft line break is given as a carriage return, which the source no longer holds."""
    if node.type in ("softbreak", "hardbreak"):
        return "\r" if node.type == "softbreak" else "\n"
    if node.type in ("text", "code_inline"):
        return node.content
    if node.type == "html_inline":
        return _without_tags(node.content)
    text = "".join(map(_inline_text, node.children))
    address = str(node.attrs["href"]) if node.type == "link" else ""
    if text and node.markup != "autolink" and address.startswith("http") and address != text:
        return f"{text} ({address})"
    return text


def _without_tags(markup: str) -> str:
    return _TAG.sub("", _LINE_TAG.sub("\n", _CELL_BORDER.sub(" | ", _HIDDEN_HTML.sub("", markup))))
