import asyncio
from contextlib import aclosing, suppress

import psutil
import pytest

from sparkx.core.errors import UnreadableFile
from sparkx.core.settings import Settings
from sparkx.ingest.child_process import ChildProcess
from tests.support import parser_faults

pytestmark = pytest.mark.slow


@pytest.fixture
async def child():
    async with aclosing(ChildProcess(Settings(parse_seconds=3, parse_memory_mb=200), background=False)) as process:
        yield process


async def ignore(pid):
    return None


async def wait_until_gone(pid):
    async with asyncio.timeout(10):
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(0.05)


async def test_one_process_serves_many_calls_without_the_servers_secrets(child, monkeypatch):
    monkeypatch.setenv("SPARKX_ADMIN_PASSWORD", "secret")
    first, second = await asyncio.gather(*(child.call(parser_faults.echo, text) for text in ("a", "b")))
    assert (first, second) == (("a", first[1], None), ("b", first[1], None))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (parser_faults.crash, r"crashed \(SIGSEGV\)"),
        (parser_faults.fail, r"failed \(KeyError\)"),
        (parser_faults.hang, "hung.*SPARKX_PARSE_SECONDS"),
        (parser_faults.hog, "200 MB of memory"),
    ],
)
async def test_a_fault_names_its_cause_and_the_next_call_works(child, function, cause):
    with pytest.raises(UnreadableFile, match=cause):
        await child.call(function, handlers={"started": ignore})
    assert (await child.call(parser_faults.echo, "next"))[0] == "next"


async def test_a_slow_parser_that_reports_progress_is_left_to_finish(child):
    assert await child.call(parser_faults.plod, handlers={"started": ignore}) == "finished"


async def test_waiting_for_the_parent_is_not_a_hang(child):
    handlers = {"slow": lambda: asyncio.sleep(3.5, "answer")}
    assert await child.call(parser_faults.wait_for_parent, handlers=handlers) == "answer"


async def test_cancelling_ends_the_programs_that_the_parser_started(child):
    started = asyncio.Queue()
    call = asyncio.create_task(child.call(parser_faults.hang, handlers={"started": started.put}))
    helper = await started.get()
    assert psutil.pid_exists(helper)
    call.cancel()
    await wait_until_gone(helper)
