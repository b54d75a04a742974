"""Stores one small file of each format that this version writes, in a folder named after the version."""

import asyncio
import shutil
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from sparkx import __version__
from sparkx.core.settings import DEFAULT_EMBEDDER
from tests.formats import contents
from tests.support.chat_server import ChatServer
from tests.support.installs import opened

# Short names, since the audit log in the backup keeps each line.
LINES = (
    "config export config.yaml",
    "flow export every-kind flow.yaml",
    "intent export clerk intents.yaml",
    "sample export clerk samples.csv",
    "eval export quiz cases.csv",
    "kb export hr hr.sparkx-kb",
    "backup backup.sparkx",
)


async def write(home):
    with closing(ChatServer()) as chat_server:
        async with opened(home, embedder=DEFAULT_EMBEDDER, **contents.SETTINGS) as product:
            await contents.fill(product, chat_server)
            chat_server.verify()
            for line in LINES:
                assert (await product.run(line, door="shell")).tone != "error"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, "made")
        made.mkdir()
        with chdir(made):
            asyncio.run(write(Path(scratch, "home")))
        shutil.copytree(made, Path(__file__).parent / __version__, dirs_exist_ok=True, copy_function=shutil.copyfile)
