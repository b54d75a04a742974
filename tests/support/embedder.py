"""The real local embedder, loaded once for the whole run. The first run downloads it."""

import pytest

from sparkx.core.settings import DEFAULT_EMBEDDER, Settings


@pytest.fixture(scope="session")
def embedder():
    from sparkx.models.local.embedder import load_embedder

    loaded = load_embedder(Settings(embedder=DEFAULT_EMBEDDER))
    yield loaded
    loaded.close()
