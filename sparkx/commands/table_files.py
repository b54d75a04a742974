"""Tables that commands read from a file and hand back as one."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from sparkx.commands.call import Call
from sparkx.commands.events import Result, Words
from sparkx.commands.parameters import Ask
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.evaluation.importing import keep_files
from sparkx.ingest.fetch import gather
from sparkx.ingest.named_table import Column, NamedRow, read_table

File = Annotated[str, Ask(Text("File", "文件"), in_form=False)]

# Without the byte-order mark, Excel reads Chinese as the system's old encoding.
CSV_ENCODING = "utf-8-sig"


async def given_table(call: Call, file: str | None, columns: Sequence[Column], what_to_give: Text) -> list[NamedRow]:
    """From the one file that is attached or named."""
    settings, attached = call.services.settings, [(each.name, each.path) for each in call.attachments]
    items = gather(settings, attachments=attached, locations=[file] if file else [], by_operator=call.door == "shell")
    with tempfile.TemporaryDirectory(prefix="sparkx-") as folder:
        paths = list((await keep_files(settings, items, Path(folder))).values())
        if len(paths) != 1:
            raise InvalidInput(what_to_give)
        return await read_table(call.services.child, paths[0], columns)


def in_reply(name: str, text: str, data: Mapping[str, Any], said: Words = "") -> Result:
    return Result(said, {**data, "csv": text}, name, body=text, save_as=name)
