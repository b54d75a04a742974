"""Tell from a file's first bytes that it is empty, encrypted or not what its name says."""

from pathlib import Path

from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text

_ZIP = b"PK\x03\x04"
_PDF = b"%PDF-"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
# A password-protected Office file is wrapped in the old container, under this stream name.
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
_CONTAINERS = {"pdf": _PDF, "docx": _ZIP}
_KINDS = {
    _PDF: Text("a PDF", " PDF 文件"),
    _ZIP: Text("a zip archive or an Office file", " zip 压缩包或 Office 文件"),
    _OLD_OFFICE: Text("an old Office file such as .doc", "旧版 Office 文件（如 .doc）"),
    b"{\\rtf": Text("an RTF file", " RTF 文件"),
    b"\x89PNG": Text("a picture", "图片"),
    b"\xff\xd8\xff": Text("a picture", "图片"),
    b"<!DOCTYPE html": Text("a web page", "网页"),
}

EMPTY = Text("The file is empty. Check that it was saved or copied in full.", "文件是空的。请确认已完整保存或复制。")
ENCRYPTED = Text(
    "The file is protected by a password. Save a copy without the password and add that.",
    "文件有密码保护。请另存一份不带密码的副本后再添加。",
)
DAMAGED = Text(
    "The file is damaged, or is not of the type its name says. Open it, save it again and add the new copy.",
    "文件已损坏，或实际类型与扩展名不符。请打开后重新保存，再添加新的副本。",
)


def check_contents(path: Path, format: str) -> None:
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        raise UnreadableFile(EMPTY)
    if start.startswith(_OLD_OFFICE) and _ENCRYPTED_STREAM in path.read_bytes():
        raise UnreadableFile(ENCRYPTED)
    for signature, kind in _KINDS.items():
        # Markup is fine in a text file.
        allowed = signature == _CONTAINERS.get(format) or (signature.startswith(b"<") and format not in _CONTAINERS)
        if start.lower().startswith(signature.lower()) and not allowed:
            raise UnreadableFile(
                Text(
                    f"The file is really {kind.en}, whatever its name says. "
                    "Give it the right extension, or save it as PDF or .docx.",
                    f"文件实际上是{kind.zh}，与扩展名不符。请改为正确的扩展名，或另存为 PDF 或 .docx。",
                )
            )
