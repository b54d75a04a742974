"""Read a file into blocks. A format is one line of `FORMATS` and a module with `read(path, options)`."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePath

from sparkx.core.content import ParsedDocument
from sparkx.core.errors import UnreadableFile
from sparkx.core.extensions import blamed, installed
from sparkx.core.text import Text
from sparkx.extend import Parser
from sparkx.ingest.parsers.cleaning import cleaned
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.signatures import real_format

FORMATS: dict[str, tuple[str, ...]] = {
    "pdf": (".pdf",),
    "docx": (".docx",),
    "pptx": (".pptx", ".pptm", ".ppsx"),
    "xlsx": (".xlsx", ".xlsm"),
    "xls": (".xls",),
    "csv": (".csv", ".tsv"),
    "html": (".html", ".htm", ".xhtml"),
    "epub": (".epub",),
    "json": (".json", ".jsonl", ".ndjson"),
    "eml": (".eml", ".mht", ".mhtml"),
    "office": (".doc", ".ppt", ".rtf", ".odt", ".ods", ".odp"),
    "markdown": (".md", ".markdown"),
    "text": (".txt", ".text"),
    "image": (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif"),
    "record": (),
}
"""The name of each format, which is also its module's, and its file name extensions."""

_ADDED = {each.name: each for each in installed(Parser) if each.name not in (*FORMATS, "qa", "zip")}
FORMATS = {name: tuple(map(str.lower, each.extensions)) for name, each in _ADDED.items()} | FORMATS
EXTENSIONS = {extension: name for name, extensions in FORMATS.items() for extension in extensions}

_NO_TEXT = Text(
    "The file holds no text. Check that it is the right file.",
    "文件中没有文字。请确认是否选对了文件。",
)
_WEB_PAGE = Text(
    "The file is really a web page, whatever its name says. If it was downloaded, check that it is not a login page.",
    "文件实际上是网页，与扩展名不符。如果是下载得到的，请确认它不是登录页面。",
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
    """The result has at least one block, and its text can be stored as it is. `format` is the one its name says."""
    real = real_format(path, format)
    if real in _ADDED:
        with blamed(real, UnreadableFile):
            document = cleaned(import_module(f"{__name__}.markdown").parsed(_ADDED[real].read(path)))
    else:
        document = cleaned(import_module(f"{__name__}.{real}").read(path, options or ParseOptions()))
    if not document.blocks:
        raise UnreadableFile(_NO_TEXT)
    if real == "html" and format in ("pdf", "image", "pptx", "epub"):
        return replace(document, warnings=(_WEB_PAGE, *document.warnings))
    return document
