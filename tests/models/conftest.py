import pytest

from sparkx.core.settings import Settings
from sparkx.models.gateway import Models
from sparkx.storage.database import open_database
from sparkx.storage.secrets import Secrets


@pytest.fixture
async def open_models(database_url, tmp_path):
    opened = []
    async with open_database(database_url) as db:

        def open_one(given=None, **settings):
            opened.append(Models(db, Settings(home=tmp_path, **settings), Secrets(tmp_path), embedder=given))
            return opened[-1]

        yield open_one
        for models in opened:
            await models.aclose()
