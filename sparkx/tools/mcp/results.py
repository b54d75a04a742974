"""A server's result as text for the model, with its binary parts as files of the workspace."""

import asyncio
import base64
import hashlib
import json
import mimetypes
import re
from collections.abc import Awaitable, Callable

from mcp import types

from sparkx.core.errors import SparkXError
from sparkx.core.text import storable
from sparkx.tools.tool import Output

Write = Callable[[str, bytes], Awaitable[object]]


async def output_of(result: types.CallToolResult, tool: str, write: Write) -> Output:
    parts, files = [], []
    for block in result.content:
        match block:
            case types.TextContent(text=text):
                parts.append(text)
            case types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, text=text)):
                parts.append(f"Resource {uri}:\n{text}")
            case types.ResourceLink():
                parts.append(f"Link to {block.title or block.name}: {block.uri} {block.description or ''}".strip())
            case (
                types.ImageContent(data=data, mimeType=kind)
                | types.AudioContent(data=data, mimeType=kind)
                | types.EmbeddedResource(resource=types.BlobResourceContents(blob=data, mimeType=kind))
            ):
                try:
                    files.append(await _save(data, kind or "", tool, write))
                    parts.append(f"Saved {kind or 'a file'} in the workspace as {files[-1]}")
                except (SparkXError, ValueError) as error:
                    # The call itself has succeeded, and must not look as if it needed repeating.
                    parts.append(f"A file in the result could not be saved: {error}")
    if result.structuredContent and not _is_told(result):
        parts.append(json.dumps(result.structuredContent, ensure_ascii=False))
    text = storable("\n".join(parts)) or ("The tool failed." if result.isError else "The tool returned nothing.")
    return Output(text, is_error=result.isError, files=tuple(dict.fromkeys(files)))


def _is_told(result: types.CallToolResult) -> bool:
    """Most servers repeat the structured content as text, but some put only a remark there."""
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    is_wrapper = list(result.structuredContent or ()) == ["result"]
    return any(is_wrapper or text.lstrip().startswith(("{", "[")) for text in texts)


async def _save(encoded: str, kind: str, tool: str, write: Write) -> str:
    data = await asyncio.to_thread(base64.b64decode, encoded)
    stem = re.sub(r"[^\w-]+", "-", tool)[:60]
    suffix = mimetypes.guess_extension(kind.partition(";")[0].replace("audio/wav", "audio/x-wav")) or ".bin"
    path = f"results/{stem}-{hashlib.sha256(data).hexdigest()[:8]}{suffix}"
    await write(path, data)
    return path
