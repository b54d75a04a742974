import pytest

from sparkx.core.settings import Settings
from sparkx.ingest.fetch import Fetched, gather
from tests.support.site import new_site, site  # noqa: F401


class Gathered:
    def __init__(self):
        self.files, self.items, self.errors = {}, {}, {}


@pytest.fixture
def fetch(tmp_path):
    """Keywords other than those of `gather` are settings. `files` maps the names of attachments to their bytes."""

    async def run(*locations, files=None, by_operator=True, records=False, **settings):
        attachments = [(name, tmp_path / f"upload-{number}") for number, name in enumerate(files or {})]
        for name, path in attachments:
            path.write_bytes(files[name])
        gathered = Gathered()
        async for item in gather(
            Settings(**settings),
            attachments=attachments,
            locations=[str(each) for each in locations],
            by_operator=by_operator,
            records=records,
        ):
            if isinstance(item, Fetched):
                assert item.name not in gathered.files
                gathered.files[item.name], gathered.items[item.name] = item.path.read_bytes(), item
            else:
                gathered.errors[item.name] = item.error
        return gathered

    return run
