"""Runs a command on a workspace, confined, or not at all."""

import asyncio
import hashlib
import json
import os
import platform
import shutil
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from sparkx.core.errors import Unavailable
from sparkx.core.settings import Settings
from sparkx.core.tasks import to_its_end
from sparkx.core.text import Text
from sparkx.ingest.fetch.limits import MEGABYTE
from sparkx.tools.sandbox import layout, system_calls
from sparkx.tools.sandbox.caps import MOST_NEW_FILES, Ended
from sparkx.tools.sandbox.process import Broken, finished
from sparkx.tools.workspace.files import Workspace

INPUTS = f"{layout.JOB}/inputs"

_SECONDS_TO_SET_UP = 30
_FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts")
_ABANDONED_AFTER_SECONDS = 24 * 3600

_NOT_LINUX = Text(
    "The sandbox needs Linux on x86-64 or ARM64. Run SparkX in its container.",
    "沙箱需要 x86-64 或 ARM64 上的 Linux。请在容器中运行 SparkX。",
)
_NOT_INSTALLED = Text(
    "bubblewrap is not installed. Install it (apt install bubblewrap) and restart SparkX.",
    "未安装 bubblewrap。请安装（apt install bubblewrap）后重启 SparkX。",
)


class Sandbox:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._folder = settings.home / "sandbox"
        self._slots = asyncio.Semaphore(settings.sandboxes)
        self._preparing = asyncio.Lock()
        self._bubblewrap = ""
        self._is_probed = False
        self._problem: Text | None = None
        self._fonts: dict[str, Path] | None = None

    @property
    def seconds(self) -> float:
        """For a whole call, which may wait for another to end."""
        return 2 * (self.settings.sandbox_seconds + _SECONDS_TO_SET_UP)

    async def problem(self) -> Text | None:
        """Why nothing can be run here, and the fix. Found out once, by running something."""
        if not self._is_probed:
            async with self._preparing:
                if not self._is_probed:
                    self._problem, self._is_probed = await self._probe(), True
        return self._problem

    async def run(
        self, command: Sequence[str], workspace: Workspace, inputs: Mapping[str, bytes] | None = None
    ) -> Ended:
        """`inputs` are files, by relative path, that the command finds read-only under INPUTS."""
        if problem := await self.problem():
            raise Unavailable(problem)
        fonts = await self._font_cache()
        async with self._slots, self._job() as job:
            await asyncio.to_thread(_write_inputs, job / "inputs", inputs or {})
            before = await workspace.check_out(job / "workspace")
            line = await asyncio.to_thread(self._prepare, job, command, fonts)
            async with finished(line, self.settings.sandbox_seconds + _SECONDS_TO_SET_UP) as (ended, folder):
                if ended.cap:
                    return ended
                # A thread cannot be cancelled, and must not outlive the descriptor that it reads through.
                return replace(ended, files=await to_its_end(workspace.check_in(folder, before)))

    async def run_alone(
        self, command: Sequence[str], inputs: Mapping[str, bytes], result: str, most: int
    ) -> tuple[Ended, bytes]:
        """With an empty workspace that is thrown away. Also up to `most` bytes of the file `result` in it."""
        if problem := await self.problem():
            raise Unavailable(problem)
        async with self._slots, self._job() as job:
            await asyncio.to_thread(_write_inputs, job / "inputs", inputs)
            line = await asyncio.to_thread(self._prepare, job, command, {})
            async with finished(line, self.settings.sandbox_seconds + _SECONDS_TO_SET_UP) as (ended, folder):
                return ended, await asyncio.to_thread(_plain_file, folder / result, most) if ended.is_success else b""

    async def _probe(self) -> Text | None:
        if sys.platform != "linux" or platform.machine() not in system_calls.MACHINES:
            return _NOT_LINUX
        self._bubblewrap = shutil.which("bwrap") or ""
        if not self._bubblewrap:
            return _NOT_INSTALLED
        try:
            await asyncio.to_thread(self._sweep)
            async with self._own_run("python", "-c", "import ssl"):
                return None
        except (Broken, OSError) as error:
            cause = error.cause if isinstance(error, Broken) else error
            return Text(
                f"bubblewrap cannot make a sandbox here ({cause}). It needs version 0.8 or later and leave to make "
                "user namespaces: see docs/sandbox.md, then restart SparkX.",
                f"bubblewrap 无法在此创建沙箱（{cause}）。需要 0.8 或更高版本，并允许创建用户命名空间："
                "请参阅 docs/sandbox.md，然后重启 SparkX。",
            )

    async def _font_cache(self) -> dict[str, Path]:
        """Made by our own script, and only copied into sandboxes, so that one run cannot affect the next."""
        async with self._preparing:
            if self._fonts is None:
                kept = self._folder / f"fonts-{await asyncio.to_thread(_fonts_fingerprint)}"
                # Without it charts are still drawn, only slower.
                with suppress(Broken):
                    if not kept.is_dir():
                        script = ("env", "MPLCONFIGDIR=/workspace", "python", f"{layout.SCRIPTS}/list_fonts.py")
                        async with self._own_run(*script) as folder:
                            await to_its_end(asyncio.to_thread(_keep, folder, kept))
                self._fonts = {"/opt/matplotlib": kept} if kept.is_dir() else {}
            return self._fonts

    @asynccontextmanager
    async def _own_run(self, *command: str) -> AsyncIterator[Path]:
        """With room to spare, however tight the operator's caps are."""
        ample = {"seconds": _SECONDS_TO_SET_UP, "memory": 1024 * MEGABYTE, "processes": 16, "output": MEGABYTE}
        async with self._job() as job:
            line = await asyncio.to_thread(self._prepare, job, command, {}, **ample)
            async with finished(line, 2 * _SECONDS_TO_SET_UP) as (ended, folder):
                if not ended.is_success:
                    raise Broken(ended.cap or ended.output)
                yield folder

    @asynccontextmanager
    async def _job(self) -> AsyncIterator[Path]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        job = Path(tempfile.mkdtemp(prefix="job-", dir=self._folder))
        try:
            (job / "workspace").mkdir()
            yield job
        finally:
            await asyncio.to_thread(shutil.rmtree, job, ignore_errors=True)

    def _prepare(self, job: Path, command: Sequence[str], mounts: Mapping[str, Path], **caps: int) -> list[str]:
        settings, page = self.settings, os.sysconf("SC_PAGE_SIZE")
        given = [path.stat().st_size + page for path in (job / "workspace").rglob("*")]
        order = {
            "command": list(command),
            "environment": layout.ENVIRONMENT,
            "filter": system_calls.filter_for(platform.machine()).hex(),
            "seconds": settings.sandbox_seconds,
            "memory": settings.sandbox_memory_mb * MEGABYTE,
            "processes": settings.sandbox_processes,
            "files": len(given) + MOST_NEW_FILES,
            "output": settings.sandbox_output_kb * 1024,
        }
        (job / "job.json").write_text(json.dumps(order | caps))
        room = settings.sandbox_disk_mb * MEGABYTE
        disks = {"/workspace": sum(given) + room, "/tmp": room, "/dev/shm": room}
        private = [settings.home, Path(os.path.expanduser("~"))]
        return layout.command_line(self._bubblewrap, job, mounts, disks, private)

    def _sweep(self) -> None:
        """Removes what a killed SparkX left behind."""
        for job in self._folder.glob("job-*"):
            with suppress(FileNotFoundError):
                if time.time() - job.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(job, ignore_errors=True)


def _plain_file(path: Path, most: int) -> bytes:
    """A link would be followed out here, and a pipe would never end. Nothing runs any more that could swap it."""
    if path.is_symlink() or not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(most)


def _write_inputs(folder: Path, inputs: Mapping[str, bytes]) -> None:
    for name, content in inputs.items():
        path = Path(os.path.normpath(folder / name))
        if folder not in path.parents:
            raise ValueError(f"{name!r} is not a relative path")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755)


def _fonts_fingerprint() -> str:
    from importlib.metadata import version

    fonts = sorted(str(path) for folder in _FONT_FOLDERS for path in Path(folder).rglob("*"))
    return hashlib.sha256(json.dumps([version("matplotlib"), sys.prefix, fonts]).encode()).hexdigest()[:16]


def _keep(folder: Path, kept: Path) -> None:
    """Another SparkX process may be doing the same."""
    with tempfile.TemporaryDirectory(prefix="job-", dir=kept.parent) as scratch:
        copy = shutil.copytree(folder, Path(scratch, "fonts"))
        for path in (copy, *copy.iterdir()):
            path.chmod(0o755)
        with suppress(OSError):
            copy.rename(kept)
