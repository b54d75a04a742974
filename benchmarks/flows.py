"""Flows on two worker processes. Run it alone.

    python -m benchmarks.flows

A branch is an HTTP node whose server takes one second. A run is timed from handing it in until it has ended.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.installs import run_command
from sparkx.commands.line import command_line
from sparkx.core.settings import Settings
from sparkx.services import open_services
from sparkx.storage.startup import ready_database
from tests.support.flows import answer, flow_of, node
from tests.support.service import Service

ROUNDS, AT_ONCE = 7, 50


async def publish(services, folder, name, text):
    (path := folder / f"{name}.yaml").write_text(text)
    await run_command(services, command_line("flow import", name, str(path)))
    await run_command(services, command_line("flow publish", name))


async def seconds_for(services, name, inputs):
    began = time.perf_counter()
    await asyncio.gather(*(run_command(services, f"flow run {name} --input {each}") for each in inputs))
    while await services.db.value("SELECT 1 FROM runs WHERE status IN ('queued', 'running') LIMIT 1"):
        await asyncio.sleep(0.01 * len(inputs) ** 0.5)
    return time.perf_counter() - began


async def measure(services, folder, service):
    for count in (1, 4):
        branches = {f"b{n}": node("http", "say", url=f"{service.url}/wait?wait=1") for n in range(count)}
        await publish(services, folder, f"branches-{count}", flow_of(list(branches), **branches, say=answer("ok")))
    book = node("http", "say", method="POST", url=service.url + "/book/{{ input }}?wait=1")
    await publish(services, folder, "booking", flow_of("book", book=book, say=answer("{{ input }}")))
    # Enough to reach both workers, so that each has imported LangGraph.
    await seconds_for(services, "branches-1", range(64))

    times = {1: [], 4: []}
    for count in [1, 4] * ROUNDS:
        times[count].append(await seconds_for(services, f"branches-{count}", ["go"]))
    one, four = median(times[1]), median(times[4])
    print(f"Four branches: {four:.3f} s against {one:.3f} s for one: {four / one:.2f}")

    seconds = await seconds_for(services, "booking", range(AT_ONCE))
    ended = await services.db.tuples("SELECT status, epoch, count(*) FROM runs WHERE agent = 'booking' GROUP BY 1, 2")
    booked = [service.counts[f"/book/{n}"] for n in range(AT_ONCE)]
    print(
        f"{AT_ONCE} runs at once: {seconds:.1f} s, {seconds / one:.1f} times one run. Requests for each: {set(booked)}"
    )
    # A run is created at epoch 1, and each worker that takes it up adds one.
    assert (ended, booked) == ([("finished", 2, AT_ONCE)], [1] * AT_ONCE), ended


async def main(folder):
    settings = Settings(home=folder / "home", embedder="none")
    own = {"SPARKX_HOME": str(settings.home), "SPARKX_EMBEDDER": "none", "SPARKX_ALLOWED_HOSTS": "127.0.0.1"}
    with ready_database(settings) as conninfo, closing(Service()) as service:
        workers = [subprocess.Popen([sys.executable, "-m", "sparkx", "worker"], env=os.environ | own) for _ in range(2)]
        try:
            async with open_services(settings, conninfo) as services:
                await measure(services, folder, service)
                assert [worker.poll() for worker in workers] == [None, None]
        finally:
            for worker in workers:
                worker.terminate()
                worker.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
