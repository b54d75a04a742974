from contextlib import closing

import pytest

from tests.support.service import Service
from tests.support.site import new_site, site  # noqa: F401


@pytest.fixture
def service():
    with closing(Service()) as running:
        yield running


@pytest.fixture
async def product(new_product, chat_server):
    model = {"llm_base_url": chat_server.base_url, "llm_model": chat_server.model, "llm_api_key": chat_server.api_key}
    return await new_product(embedder="none", allowed_hosts="127.0.0.1", **model)
