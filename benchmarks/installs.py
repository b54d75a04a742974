"""An install that holds the sets, each in a knowledge base of its name."""

import argparse
import asyncio
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from sparkx.access import users
from sparkx.access.scope import load_scope
from sparkx.commands.call import Call
from sparkx.commands.catalogue import build_registry
from sparkx.commands.line import command_line
from sparkx.core.settings import Settings
from sparkx.knowledge import bases, keyword_upkeep
from sparkx.services import open_services
from sparkx.storage.startup import ready_database


async def run_command(services, line):
    call = Call(services, (await users.get(services.db, "admin")).principal, "shell")
    return [event async for event in build_registry().run(call, line, None)][-1]


@asynccontextmanager
async def loaded(home, data, names, embedder=None):
    """Yields the services, and a function from names of sets to the admin's scope on them.

    Sets that `home` lacks are loaded through `doc add`, so a second run on the same home starts at once.
    """
    settings = Settings(home=Path(home).absolute())
    with ready_database(settings) as conninfo:
        async with open_services(settings, conninfo, embedder) as services:
            db, admin = services.db, (await users.get(services.db, "admin")).principal
            present = await db.column("SELECT name FROM knowledge_bases")
            if missing := [name for name in names if name not in present]:
                async with services.worker.running():
                    for name in missing:
                        await run_command(services, command_line("kb create", name))
                        corpus = str(Path(data) / name / "corpus.jsonl")
                        await run_command(services, command_line("doc add", name, corpus) + " --records --wait")
            for base_id in await keyword_upkeep.bases_behind(db):
                while await keyword_upkeep.advance(db, base_id):
                    pass
            whole = await load_scope(db, admin)
            ids = dict(zip(names, await asyncio.gather(*(bases.get(db, whole, name) for name in names)), strict=True))
            yield services, lambda *chosen: whole.narrowed_to({ids[name].id for name in chosen})


def run_on_sets(main, description, **flags):
    """Calls `main(home, options)` with the command line's DATA and --home. `flags` are further options."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--home", type=Path, help="an install to keep the loaded sets in")
    for name, settings in flags.items():
        parser.add_argument(f"--{name}", **settings)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(options.home or Path(scratch), options))
