"""One of each thing that people store.

Stored releases hold what `fill` made then, so `check` must keep passing for them all.
"""

import json
from functools import partial

from tests.formats import agents, flows, knowledge, people
from tests.formats.outside import Outside
from tests.support.connector_servers import serving

SETTINGS = {"allowed_hosts": "127.0.0.1"}
"""For the install that is filled or checked, which must be opened without a worker."""

# An outdated graph gets its job only at the worker's next sweep.
_IDLE = """
    SELECT NOT EXISTS (SELECT FROM procrastinate_jobs WHERE scheduled_at IS NULL)
    AND NOT EXISTS (SELECT FROM graph_outdated) AND NOT EXISTS (SELECT FROM graph_communities WHERE due_at IS NOT NULL)
"""


async def fill(product, chat_server):
    run = partial(_run, product)
    with serving(Outside()) as outside:
        async with product.services.worker.running():
            for name, kind in (("big", "chat"), ("eyes", "vision")):
                line = f"model add {name} --kind {kind} --base-url {chat_server.base_url} --model {chat_server.model}"
                await product.run(f"{line} --no-check", values={"key": chat_server.api_key})
            await run("model set big input_price=2 --no-check")
            await people.fill_users(product, run)
            chat_server.responder = knowledge.reading
            await knowledge.fill(product, run)
            await product.until(_IDLE)
            chat_server.responder = None
            await agents.fill(product, run, chat_server, outside)
            await run("eval run quiz --yes")
            await people.fill(product, run, outside)
            await flows.fill(product, run, chat_server, outside)
            # Last, since a sync at the new address replaces the page, which erases the steps of any run that read it.
            await knowledge.fill_from_outside(product, run, outside)
            await product.until(_IDLE)
            chat_server.responder = None


async def check(product, chat_server):
    data = partial(data_of, product)
    with serving(Outside()) as outside:
        await outside.take_over(product, chat_server)
        async with product.services.worker.running():
            await knowledge.check(product, data)
            await knowledge.check_install(product, data)
            await people.check(product, data)
            await agents.check(product, data, chat_server, outside)
            await flows.check(product, data, chat_server)


async def data_of(product, line, **options):
    """As `--json` prints it."""
    result = await product.run(line, **options)
    assert result.tone != "error", (line, result)
    return json.loads(json.dumps(result.data, default=str))


async def _run(product, *lines):
    for line in lines:
        await data_of(product, line)
