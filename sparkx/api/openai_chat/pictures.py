"""The pictures of a question, which come as data: URLs."""

import base64
import tempfile
from contextlib import suppress
from pathlib import Path

from sparkx.api.openai_chat.request import ChatMessage
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.ingest.viewing import LONGEST_SIDE_SHOWN, MOST_PICTURES, as_jpeg
from sparkx.services import Services

_NO_VISION = Text(
    "SparkX has no vision model. Send text alone, or ask an admin to add one with /model add.",
    "SparkX 尚未配置视觉模型。请只发送文字，或请管理员用 /model add 添加。",
)
_UNREADABLE = Text(
    f"Send up to {MOST_PICTURES} pictures, each a PNG, JPEG, WebP or GIF in a base64 data: URL, not a link.",
    f"最多可发送 {MOST_PICTURES} 张图片，每张须为 base64 data: URL 形式的 PNG、JPEG、WebP 或 GIF。不会下载链接。",
)


async def pictures_of(services: Services, question: ChatMessage) -> list[bytes]:
    addresses = [part.image_url.url for part in question.parts if part.image_url]
    if addresses and await services.models.chats.describe("vision") is None:
        raise InvalidInput(_NO_VISION)
    if len(addresses) > MOST_PICTURES:
        raise InvalidInput(_UNREADABLE)
    return [await _as_jpeg(services, _decoded(address)) for address in addresses]


def _decoded(address: str) -> bytes:
    scheme, _, encoded = address.partition(";base64,")
    if scheme.startswith("data:"):
        with suppress(ValueError):
            return base64.b64decode(encoded)
    raise InvalidInput(_UNREADABLE)


async def _as_jpeg(services: Services, content: bytes) -> bytes:
    with tempfile.NamedTemporaryFile() as copy:
        copy.write(content)
        copy.flush()
        if jpeg := await services.child.call(as_jpeg, Path(copy.name), LONGEST_SIDE_SHOWN):
            return jpeg
    raise InvalidInput(_UNREADABLE)
