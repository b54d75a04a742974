import asyncio
import io
import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest
from PIL import Image

from sparkx.core.errors import TooLarge, Unavailable
from sparkx.tools.sandbox import layout
from tests.support.sandbox import Bench

pytestmark = pytest.mark.slow


@pytest.fixture
def new_bench(new_product):
    async def create(**settings):
        return await Bench.of(await new_product(worker=False, embedder="none", **settings))

    return create


def running(mark):
    return [each for each in psutil.process_iter(["cmdline"]) if (each.info["cmdline"] or [""])[0] == mark]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.05)


def sleepers(mark):
    return f"setsid bash -c 'exec -a {mark} sleep 40' & (exec -a {mark} sleep 40); wait"


async def test_programs_work_on_the_workspace_and_their_changes_are_kept(new_bench):
    bench = await (await new_bench()).ready()
    for path in ("数据/a.txt", "old.txt", "same.txt"):
        await bench.workspace.write(path, "你好".encode())
    output = await bench.shell("pwd; cat 数据/a.txt | tee b.txt; rm old.txt; ln -s /opt/job/job.json link; mkfifo pipe")
    assert (output.text, output.files, output.is_error) == ("Wrote b.txt\n/workspace\n你好", ["b.txt"], False)
    assert [file.path for file in await bench.workspace.list()] == ["b.txt", "same.txt", "数据/a.txt"]
    assert (await bench.python("text = open('b.txt').read()\nlen(text)")).text == "2"
    pool = "import multiprocessing as m\ndef twice(n): return 2 * n\nwith m.Pool(2) as p: print(p.map(twice, [1, 2]))"
    assert (await bench.python(pool)).text == "[2, 4]"
    failed = await bench.python("print('before')\n1 / 0")
    assert failed.is_error
    assert failed.text.startswith("Failed with exit status 1.\nbefore\nTraceback")
    assert "line 2" in failed.text
    assert "run_code" not in failed.text
    assert "SyntaxError" in (await bench.python("def (")).text
    assert (await bench.shell(r"printf 'a\0b\xff'")).text == "ab\ufffd"
    assert not list((bench.product.services.settings.home / "sandbox").glob("job-*"))
    assert all(tool.in_order and not tool.safe for tool in await bench.toolbox.built_in("sandbox"))


async def test_a_spreadsheet_and_charts_with_chinese_labels(new_bench):
    bench = await (await new_bench()).ready()
    output = await bench.python("""
import os, pandas as pd
print(any(name.startswith("fontlist") for name in os.listdir(os.environ["MPLCONFIGDIR"])))
import matplotlib.pyplot as plt
pd.DataFrame({"地区": ["华东", "华北"], "销量": [3, -5]}).to_excel("sales.xlsx", index=False)
pd.read_excel("sales.xlsx").plot.bar(x="地区", title="销量")
plt.show()
plt.plot([1, 2]); plt.savefig("line.png"); plt.show()
""")
    assert output.files == ["chart-1.png", "line.png", "sales.xlsx"], output.text
    assert output.text.splitlines()[1] == "True"
    assert Image.open(io.BytesIO(await bench.workspace.read("chart-1.png"))).format == "PNG"
    has_chinese_font = any(Path("/usr/share/fonts").rglob("*CJK*"))
    assert not (has_chinese_font and "missing from" in output.text)


async def test_it_sees_no_secret_and_no_network(new_bench, monkeypatch, tmp_path):
    monkeypatch.setenv("SOME_TOKEN", "very-secret")
    bench = await (await new_bench()).ready()
    home = bench.product.services.settings.home
    (home / "note").write_text("very-secret")
    hidden = [home / "note", Path(__file__), Path(sys.prefix, "pyvenv.cfg"), "/etc/passwd", "/run", "/var", "/sys"]
    seen = await bench.python(f"import os\n[path for path in {list(map(str, hidden))} if os.path.exists(path)]")
    assert seen.text == "[]"
    assert "very-secret" not in (await bench.shell("env; cat /proc/*/environ")).text
    status = (await bench.shell("cat /proc/self/status")).text
    assert "CapEff:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status
    assert (
        await bench.shell("for d in / /dev /usr/lib /opt/job /opt/packages/0; do test -w $d && echo $d; done; :")
    ).text == "It ended without printing anything."
    assert "unshare failed" in (await bench.shell("unshare --user true")).text
    assert "PermissionError" in (await bench.python("import os; os.memfd_create('uncounted')")).text
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()}, 2)"
        assert "ConnectionRefusedError" in (await bench.python(code)).text
        socket.create_connection(server.getsockname(), 2).close()


async def test_a_data_folder_among_the_shown_ones_stays_hidden(new_bench, monkeypatch, tmp_path):
    (tmp_path / "home").mkdir()
    for path in ("home/note", "package.py"):
        (tmp_path / path).write_text("")
    tmp_path.chmod(0o755)
    monkeypatch.setattr(layout, "_package_folders", lambda: [tmp_path])
    bench = await (await new_bench()).ready()
    assert (await bench.shell("cd /opt/packages/0; find . -type f")).text == "./package.py"


HOLDERS = """
import os, time
for _ in range({}):
    if not os.fork():
        held = b"x" * ({} << 20)
        time.sleep(1.5)
        os._exit(0)
time.sleep(1.5)
"""
THREADS = "import threading, time\nfor _ in range(30): threading.Thread(target=time.sleep, args=[1]).start()"


async def test_each_cap_holds_and_is_named(new_bench):
    bench = await (
        await new_bench(sandbox_memory_mb=100, sandbox_processes=12, sandbox_disk_mb=2, sandbox_output_kb=4)
    ).ready()
    await bench.workspace.write("big.bin", bytes(3 << 20))
    for tool, program, cap in [
        (bench.python, HOLDERS.format(4, 50), "memory limit of 100 MB"),
        (bench.python, "b'x' * (300 << 20)", "memory limit of 100 MB"),
        (bench.python, HOLDERS.format(30, 0), "limit of 12 processes"),
        (bench.python, THREADS, "limit of 12 processes"),
        (bench.shell, "head -c 9M /dev/zero > big.bin", "disk limit of 2 MB"),
        (bench.shell, "head -c 9M /dev/zero > /tmp/a; true", "disk limit of 2 MB"),
        (bench.shell, "head -c 9M /dev/zero > /dev/shm/a", "disk limit of 2 MB"),
        (bench.python, "for n in range(11_000): open(f'/tmp/{n}', 'w')", "disk limit of 10,000 new files"),
        (bench.shell, "echo 1 > new.txt; seq 100000", "output limit of 4 KB"),
    ]:
        output = await tool(program)
        assert output.is_error, program
        assert output.text.startswith(f"Stopped at the {cap}"), (program, output.text)
        assert len(output.text) < 4200
    assert [(file.path, file.size) for file in await bench.workspace.list()] == [("big.bin", 3 << 20)]
    assert (await bench.shell("head -c 1M /dev/zero > more.bin")).files == ["more.bin"]
    shared_by_forks = await bench.python("shared = b'x' * (50 << 20)" + HOLDERS.format(4, 0))
    assert not shared_by_forks.is_error, shared_by_forks.text


async def test_the_kernel_itself_refuses_processes_past_the_cap(new_bench):
    """Also for root, and also between two looks of the supervisor."""
    bench = await (await new_bench()).ready()
    code = "import os, resource\nresource.setrlimit(resource.RLIMIT_NPROC, (2, 2))\nos.fork()"
    assert "BlockingIOError" in (await bench.python(code)).text
    assert (await bench.shell("ulimit -Hu")).text == "66"


async def test_time_runs_out_and_runs_take_turns(new_bench):
    bench = await (await new_bench(sandbox_seconds=1, sandboxes=1, workspace_mb=1)).ready()
    mark = uuid.uuid4().hex
    output = await bench.shell(f"echo begun; {sleepers(mark)}")
    assert output.text == "Stopped at the time limit of 1 s. No file was changed.\nbegun"
    assert not running(mark)
    outputs = await asyncio.gather(*(bench.shell("date +%s%N; sleep 0.3; date +%s%N") for _ in range(2)))
    first, second = sorted(each.text.split() for each in outputs)
    assert first[1] < second[0]
    with pytest.raises(TooLarge):
        await bench.shell("truncate -s 5M sparse")


async def test_a_cancelled_call_leaves_no_process_and_no_file(new_bench):
    bench = await (await new_bench()).ready()
    mark = uuid.uuid4().hex
    call = asyncio.create_task(bench.shell(f"echo 1 > half.txt; {sleepers(mark)}"))
    await until(lambda: len(running(mark)) == 2)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert not running(mark)
    assert not await bench.workspace.list()


PARENT = """
import asyncio, sys
from sparkx.core.settings import Settings
from sparkx.storage.database import open_database
from sparkx.tools.sandbox.runner import Sandbox
from sparkx.tools.workspace.files import Workspace

async def main(home, url, project, script):
    async with open_database(url) as db:
        await Sandbox(Settings(home=home)).run(["bash", "-c", script], Workspace(db, None, int(project)))

asyncio.run(main(*sys.argv[1:]))
"""


async def test_it_dies_with_a_killed_parent(new_bench, database_url):
    bench = await (await new_bench()).ready()
    mark, home = uuid.uuid4().hex, bench.product.services.settings.home
    arguments = [str(home), database_url, str(bench.context.project_id), sleepers(mark)]
    with subprocess.Popen([sys.executable, "-c", PARENT, *arguments]) as parent:
        try:
            await until(lambda: len(running(mark)) == 2)
            family = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    await until(lambda: not any(map(is_alive, family)))
    (left,) = (home / "sandbox").glob("job-*")
    os.utime(left, (0, time.time() - 2 * 24 * 3600))
    await (await new_bench()).ready()
    assert not left.exists()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("bwrap", "cause"), [(None, "not installed"), ("/bin/false", "cannot make a sandbox here")])
async def test_without_a_working_bubblewrap_nothing_runs(new_bench, monkeypatch, tmp_path, bwrap, cause):
    monkeypatch.setattr("shutil.which", lambda name: bwrap)
    bench = await new_bench()
    off = {name: tool.off.en for name, tool in (await bench.tools()).items() if tool.off}
    assert list(off) == ["sandbox.python", "sandbox.shell", "skills.run"]
    assert all(cause in reason for reason in off.values())
    with pytest.raises(Unavailable, match=cause):
        await bench.shell(f"echo 1 > {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()
    status = await bench.product.run("status")
    assert status.data["sandbox"] is False
    assert cause in str(status.tables)
