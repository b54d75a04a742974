"""Which of a message's files are pictures to ask the vision model about."""

from collections.abc import Sequence

from sparkx.chat.uploads import Upload
from sparkx.ingest.parsers import FORMATS
from sparkx.ingest.viewing import LONGEST_SIDE_SHOWN, MOST_PICTURES, as_jpeg
from sparkx.services import Services


async def pictures_among(services: Services, files: Sequence[Upload]) -> dict[str, bytes]:
    """JPEGs by upload id. With no vision model, or with many pictures, they are documents like any other file."""
    named = [file for file in files if file.name.lower().endswith(FORMATS["image"])]
    if not 0 < len(named) <= MOST_PICTURES or await services.models.chats.describe("vision") is None:
        return {}
    converted = {file.id: await services.child.call(as_jpeg, file.path, LONGEST_SIDE_SHOWN) for file in named}
    return {file_id: jpeg for file_id, jpeg in converted.items() if jpeg}
