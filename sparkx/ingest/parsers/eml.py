"""E-mail messages with their attachments, and web pages saved as one file, which have the same form."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import Header, decode_header
from email.message import Message
from email.utils import collapse_rfc2231_value, parsedate_to_datetime
from pathlib import Path

from sparkx.core.content import Block, ParsedDocument
from sparkx.core.errors import InvalidInput, UnreadableFile
from sparkx.core.text import Text, joined
from sparkx.ingest.parsers import format_of, parse
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.ingest.parsers.html import decode_page, parse_page
from sparkx.ingest.parsers.html_blocks import blocks_of
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.packages import metadata_of
from sparkx.ingest.parsers.signatures import DAMAGED, real_format
from sparkx.ingest.parsers.text import text_blocks

_SHOWN_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_DEEPEST = 3
_TOO_DEEP = Text("It is nested in too many messages. Add it by itself.", "嵌套的邮件层数过多。请单独添加。")


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    return _message(_parsed(path.read_bytes()), options, 0)


def _parsed(data: bytes) -> Message:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = decode_text(data).encode()
    try:
        message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip())
    except RecursionError as error:
        raise UnreadableFile(DAMAGED) from error
    return message


def _message(message: Message, options: ParseOptions, depth: int) -> ParsedDocument:
    headers = {name: _header(message, name) for name in _SHOWN_HEADERS}
    blocks = [Block("paragraph", "\n".join(f"{name}: {value}" for name, value in headers.items() if value))]
    warnings: list[Text] = []
    parts = list(_leaves(message))
    for part in filter(_is_body, parts):
        blocks += _body(part, options)
    for done, part in enumerate(parts):
        options.progress(done, len(parts))
        if _is_body(part) or _is_decoration(part):
            continue
        name = _file_name(part) or part.get_content_type()
        try:
            attached = _attachment(part, name, options, depth)
        except InvalidInput as error:
            warnings.append(
                joined([Text(f"The attachment {name} was not read.", f"未读取附件 {name}。"), error.message])
            )
            continue
        blocks += [Block("heading", name, level=1), *map(_nested, attached.blocks)]
        warnings += [joined([name, warning], ": ", "：") for warning in attached.warnings]
    sent = None
    with suppress(ValueError, OverflowError):
        sent = parsedate_to_datetime(headers["Date"])
    metadata = metadata_of(headers["From"], sent, None)
    return ParsedDocument(tuple(blocks), headers["Subject"], warnings=tuple(warnings), metadata=metadata)


def _leaves(message: Message) -> Iterator[Message]:
    """Of alternatives the richest that has a body is read, as a mail program would show it."""
    if message.get_content_maintype() != "multipart" or not message.is_multipart():
        yield message
        return
    groups = [list(_leaves(part)) for part in message.get_payload() if isinstance(part, Message)]
    if message.get_content_subtype() == "alternative":
        groups = [group for group in groups if any(_is_body(part) and _has_text(part) for part in group)][-1:] or groups
    for group in groups:
        yield from group


def _bytes(part: Message) -> bytes:
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""


def _has_text(part: Message) -> bool:
    return bool(re.sub(rb"<[^<>]*>", b"", _bytes(part)).strip())


def _is_body(part: Message) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and part.get_content_disposition() != "attachment" and not part.get_filename()


def _is_decoration(part: Message) -> bool:
    """Logos, style sheets and signatures."""
    embedded = "Content-Location" in part or ("Content-ID" in part and part.get_content_maintype() == "image")
    return (embedded and part.get_content_disposition() != "attachment") or part.get_content_type().endswith(
        "-signature"
    )


def _body(part: Message, options: ParseOptions) -> list[Block]:
    data, charset = _bytes(part), part.get_content_charset()
    if part.get_content_subtype() == "html":
        return blocks_of(parse_page(decode_text(data, charset) if charset else decode_page(data)), options)
    return list(text_blocks(decode_text(data, charset)))


def _attachment(part: Message, name: str, options: ParseOptions, depth: int) -> ParsedDocument:
    inner = part.get_payload(0) if part.is_multipart() and part.get_payload() else None
    if not isinstance(inner, Message):
        with tempfile.TemporaryDirectory() as folder:
            path, format = Path(folder, "attachment"), format_of(name)
            path.write_bytes(_bytes(part))
            if real_format(path, format) != "eml":
                return parse(path, format, options)
        inner = _parsed(_bytes(part))
    if depth == _DEEPEST:
        raise UnreadableFile(_TOO_DEEP)
    return _message(inner, options, depth + 1)


def _nested(block: Block) -> Block:
    """A page of an attachment is no page of the message, and cannot be drawn from it."""
    return replace(block, level=block.level and block.level + 1, place=replace(block.place, page=None, box=None))


def _header(message: Message, name: str) -> str:
    return ", ".join(map(_decoded, message.get_all(name, [])))


def _file_name(part: Message) -> str:
    """Names in raw 8-bit text are decoded first, because the standard library would replace their bytes."""
    plain = Message()
    for header in ("Content-Disposition", "Content-Type"):
        if isinstance(part[header], Header):
            plain[header] = _decoded(part[header])
    return _decoded(collapse_rfc2231_value(plain.get_filename() or part.get_filename() or ""))


def _decoded(value: str | Header) -> str:
    """Mail programs label GBK as GB2312, or send it with no label, which the standard library's policies garble."""
    if isinstance(value, str) and not value.isascii():
        return value
    try:
        pieces = decode_header(value if isinstance(value, Header) else " ".join(value.split()))
        return "".join(text if isinstance(text, str) else decode_text(text, charset) for text, charset in pieces)
    except (HeaderParseError, UnreadableFile):
        return str(value)
