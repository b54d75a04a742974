"""How a workspace file goes to a browser. None may ever run as a page, as it would have the reader's login."""

from pathlib import Path, PurePosixPath
from urllib.parse import quote

from starlette.responses import FileResponse

_SVG = "image/svg+xml"
_PICTURES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".bmp": "image/bmp",
    ".svg": _SVG,
}
_HEADERS = {
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def picture_type(path: str) -> str | None:
    return _PICTURES.get(PurePosixPath(path).suffix.lower())


def address(project_id: int, path: str, *, download: bool = False) -> str:
    """Where the chat serves it."""
    return f"/chat/files/{project_id}/{quote(path)}" + ("?download=1" if download else "")


def response(path: str, blob: Path, *, download: bool) -> FileResponse:
    """An SVG is always an attachment: an <img> still draws it, without its scripts, and a visit only saves it."""
    picture = None if download else picture_type(path)
    return FileResponse(
        blob,
        headers=_HEADERS,
        media_type=picture or "application/octet-stream",
        filename=PurePosixPath(path).name,
        content_disposition_type="attachment" if picture in (None, _SVG) else "inline",
    )
