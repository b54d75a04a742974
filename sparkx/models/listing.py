"""The models to offer someone who is adding one. Importing this takes seconds."""

import openai

from sparkx.core.errors import ModelFailure
from sparkx.models.chat.probe import list_models
from sparkx.models.endpoint import Endpoint


async def offered_models(endpoint: Endpoint) -> list[str]:
    """Raises for a wrong address or key. Many rerank servers have no list, and some keys may not read it."""
    try:
        return await list_models(endpoint)
    except ModelFailure as failure:
        if isinstance(failure.__context__, openai.APIConnectionError | openai.AuthenticationError):
            raise
        return []
