"""One record of a JSON Lines or CSV file, stored as {"title", "text"}. Its text is taken as it is."""

import json
import re
from pathlib import Path

from sparkx.core.content import Block, ParsedDocument
from sparkx.ingest.parsers.options import ParseOptions


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    record = json.loads(path.read_bytes())
    title = record.get("title", "")
    paragraphs = re.split(r"\n[^\S\n]*\n", record["text"].strip() or title)
    return ParsedDocument(tuple(Block("paragraph", text) for text in paragraphs), title)
