"""A server runs on uvloop, which starts programs in its own way. The other tests run on asyncio's loop."""

import asyncio
import os
import signal
from contextlib import aclosing

import pytest
import uvloop

from sparkx.core.errors import UnreadableFile
from sparkx.core.settings import Settings
from sparkx.ingest.child_process import ChildProcess
from sparkx.tools.sandbox.runner import Sandbox
from tests.support import parser_faults


def test_a_program_in_the_sandbox_holds_none_of_the_servers_descriptors(tmp_path):
    async def listed():
        sandbox = Sandbox(Settings(home=tmp_path))
        if problem := await sandbox.problem():
            pytest.skip(problem.en)
        ended, _ = await sandbox.run_alone(["sh", "-c", "ls /proc/$$/fd"], {}, "none", 0)
        return ended.output.split()

    with (tmp_path / "open").open("w") as file:
        os.set_inheritable(file.fileno(), True)
        assert uvloop.run(listed()) == ["0", "1", "2"]


def test_a_parser_that_dies_while_it_waits_for_an_answer_is_told_as_a_crash(tmp_path):
    async def run():
        async with aclosing(ChildProcess(Settings(home=tmp_path))) as child:
            _, pid, _ = await child.call(parser_faults.echo, "")

            async def answer_too_late():
                os.kill(pid, signal.SIGKILL)
                await asyncio.sleep(0.3)

            with pytest.raises(UnreadableFile, match="SIGKILL"):
                await child.call(parser_faults.wait_for_parent, handlers={"slow": answer_too_late})
            assert (await child.call(parser_faults.echo, "again"))[0] == "again"

    uvloop.run(run())
