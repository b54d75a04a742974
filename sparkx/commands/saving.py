"""The one way in which a command writes a file that the operator names."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

from sparkx.commands.files_on_disk import absolute
from sparkx.commands.parameters import Ask
from sparkx.core.errors import Conflict, InvalidInput, cannot_write, reporting_full_disk
from sparkx.core.text import Text
from sparkx.storage.disk import written_whole

Overwrite = Annotated[bool, Ask(Text("Replace the file if it exists", "文件已存在时替换"), in_form=False)]


def place_for(location: str, *, overwrite: bool) -> Path:
    """Where the bytes go: a link is followed, and not replaced. Blocks."""
    named = absolute(location)
    place = Path(os.path.realpath(named))
    if location.endswith(os.sep) or (os.path.exists(named) and not os.path.isfile(place)):
        raise InvalidInput(Text(f"{location} is not a file. Name a file.", f"{location} 不是文件，请指定文件名。"))
    if os.path.lexists(named) and not overwrite:
        raise Conflict(
            Text(
                f"{named} exists. Choose another name, or add --yes to replace it.",
                f"{named} 已存在。请换一个名称，或加上 --yes 替换它。",
            )
        )
    return place


@contextmanager
def new_file(location: str, *, overwrite: bool) -> Iterator[BinaryIO]:
    """It appears whole or not at all, and only its owner may read it. Blocks."""
    place = place_for(location, overwrite=overwrite)
    try:
        with reporting_full_disk(place.parent), written_whole(place) as file:
            yield file
            # An export can take minutes, in which the name may have been taken.
            place_for(location, overwrite=overwrite)
    except OSError as error:
        raise cannot_write(absolute(location), error) from error


async def save(location: str, content: bytes, *, overwrite: bool) -> str:
    """Returns the file's absolute path."""

    def write() -> str:
        with new_file(location, overwrite=overwrite) as file:
            file.write(content)
        return str(absolute(location))

    return await asyncio.to_thread(write)


def wrote(path: str) -> Text:
    return Text(f"Wrote {path}.", f"已写入 {path}。")
