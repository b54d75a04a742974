"""Calling a connector's service, within its time and its rate limit."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import cast

from sparkx.connectors import store
from sparkx.connectors.connector import Asked, Connector, ConnectorFailure, Item, Link, Options, Service
from sparkx.core.errors import Unavailable
from sparkx.core.text import Text, counted
from sparkx.models.embedder import Embedder

logger = logging.getLogger(__name__)

# After two timeouts in a row. Otherwise a service that hangs would hold up every answer for its whole timeout.
_REST_SECONDS = 30


def over_limit(connector: Connector, pause: float = 0) -> ConnectorFailure:
    en, zh = connector.label.en, connector.label.zh
    text = Text(f"{en} is getting too many requests. Try again later.", f"发往 {zh} 的请求过于频繁，请稍后重试。")
    return ConnectorFailure(text, pause=pause)


def strange_reply(connector: Connector) -> ConnectorFailure:
    return ConnectorFailure(
        Text(
            f"What answered is not the API of {connector.label.en}. Check the address.",
            f"返回的内容并非来自 {connector.label.zh} 的接口，请检查地址。",
        )
    )


async def checked(link: Link, embedder: Embedder | None) -> Options:
    async with _guarded(link.connector):
        return await _service(link.connector).check(link, embedder)


async def found(link: Link, asked: Asked) -> list[Item]:
    """Raises `Unavailable`. The outcome is noted, for the base's card."""
    connector = link.connector
    if connector.is_untried or connector.is_paused:
        raise ConnectorFailure(connector.trouble or over_limit(connector).message)
    try:
        async with _guarded(connector):
            items = await _service(connector).find(link, asked)
    except Unavailable as error:
        await store.note_outcome(link, error.message, _pause(connector, error))
        raise
    await store.note_outcome(link, None)
    return items


def _pause(connector: Connector, error: Unavailable) -> float:
    if not isinstance(error, ConnectorFailure):
        return 0
    return _REST_SECONDS if error.is_late and error.message == connector.problem else error.pause


def _service(connector: Connector) -> Service:
    return cast(Service, import_module(f"sparkx.connectors.{connector.kind.replace('-', '_')}"))


@asynccontextmanager
async def _guarded(connector: Connector) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(connector.seconds):
            yield
    except TimeoutError:
        label, seconds = connector.label, connector.seconds
        text = Text(
            f"{label.en} did not answer within {counted(seconds, 'second')}. Check it, or allow more with --timeout.",
            f"{label.zh} 在 {seconds} 秒内没有响应。请检查该服务，或用 --timeout 放宽时限。",
        )
        raise ConnectorFailure(text, is_late=True) from None
    except (LookupError, TypeError, AttributeError, ValueError):
        # Replies are read as their makers document them, so one of another shape ends here.
        logger.warning("The reply to the connector %s could not be read", connector.name, exc_info=True)
        raise strange_reply(connector) from None
