"""Read a file into blocks. A format is one line of `FORMATS` and a module with `read(path, options)`."""

from importlib import import_module
from pathlib import Path, PurePath

from sparkx.core.content import ParsedDocument
from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.parsers.cleaning import cleaned
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.signatures import check_contents

FORMATS: dict[str, tuple[str, ...]] = {
    "pdf": (".pdf",),
    "docx": (".docx",),
    "markdown": (".md", ".markdown"),
    "text": (".txt", ".text"),
    "record": (),
}
"""The name of each format, which is also its module's, and its file name extensions."""

EXTENSIONS = {extension: name for name, extensions in FORMATS.items() for extension in extensions}

_NO_TEXT = Text(
    "The file holds no text. Check that it is the right file.",
    "文件中没有文字。请确认是否选对了文件。",
)


def format_of(name: str) -> str:
    extension = PurePath(name.strip()).suffix.lower()
    if extension in EXTENSIONS:
        return EXTENSIONS[extension]
    supported = ", ".join(EXTENSIONS)
    what = Text(f"{extension} files", f" {extension} 文件") if extension else Text("files of no type", "无扩展名的文件")
    raise UnreadableFile(
        Text(
            f"SparkX cannot read {what.en}. Save it as one of these types: {supported}.",
            f"SparkX 无法读取{what.zh}。请另存为以下类型之一：{supported}。",
        )
    )


def parse(path: Path, format: str, options: ParseOptions | None = None) -> ParsedDocument:
    """The result has at least one block, and its text can be stored as it is."""
    check_contents(path, format)
    document = cleaned(import_module(f"{__name__}.{format}").read(path, options or ParseOptions()))
    if not document.blocks:
        raise UnreadableFile(_NO_TEXT)
    return document
