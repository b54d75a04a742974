"""A repository's latest files as a zip archive. Nothing is checked out, so no link, hook or filter has any effect."""

import asyncio
import os
import re
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import httpx

from sparkx.core.errors import InvalidInput, TooLarge, Unavailable
from sparkx.core.settings import Settings
from sparkx.core.text import Text, storable
from sparkx.ingest.fetch import is_url
from sparkx.ingest.fetch.guard import Guard
from sparkx.ingest.fetch.limits import MEGABYTE
from sparkx.ingest.fetch.urls import parse_url, port_of, shown
from sparkx.ingest.fetch.web import basic_login

GIT_SECONDS = 600

# Earlier versions ignore http.curloptResolve, and would look the host up again.
_OLDEST_VERSION = (2, 37)
_NO_GIT = Text(
    "Repositories need git 2.37 or later on the server. Ask the operator to install it.",
    "同步代码仓库需要服务器上装有 git 2.37 或更高版本。请联系运维人员安装。",
)
_TOO_SLOW = Text(
    f"git took more than {GIT_SECONDS // 60} minutes. Try again later.",
    f"git 运行超过 {GIT_SECONDS // 60} 分钟，请稍后重试。",
)


async def snapshot(settings: Settings, location: str, branch: str, scratch: Path, *, by_operator: bool) -> Path:
    git = _Git(scratch, settings.max_unpacked_mb)
    if is_url(location):
        url = parse_url(location)
        version = re.search(r"(\d+)\.(\d+)", await git.run("version"))
        if not version or (int(version[1]), int(version[2])) < _OLDEST_VERSION:
            raise Unavailable(_NO_GIT)
        git.allow(url.scheme, await _http_options(settings, url, by_operator))
        remote = shown(url)
    else:
        git.allow("file", {})
        remote = Path(location).as_uri()
    chosen = [f"--branch={branch}"] if branch else []
    await git.run("clone", "--quiet", "--bare", "--depth=1", "--no-tags", "--template=", *chosen, "--", remote, "clone")
    # Many projects keep their documentation out of archives.
    (scratch / "clone/info").mkdir(exist_ok=True)
    (scratch / "clone/info/attributes").write_text("* -export-ignore -export-subst\n")
    await git.run("--git-dir=clone", "archive", "--format=zip", "-1", "--output=files.zip", "HEAD")
    return scratch / "files.zip"


async def _http_options(settings: Settings, url: httpx.URL, by_operator: bool) -> dict[str, str]:
    host = url.raw_host.decode()
    # curl must read the same host and port from the address as the guard did.
    if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F:]+", host):
        raise InvalidInput(Text("That is not a host's name. Check the address.", "主机名无效，请检查地址。"))
    addresses = await Guard(settings.allowed_hosts, host if by_operator else None).addresses(host, port_of(url))
    pinned = ",".join(f"[{each}]" if ":" in each else each for each in addresses)
    return {
        # The star stands for any host, however curl spells it.
        "http.curloptResolve": f"*:{port_of(url)}:{pinned}",
        "http.followRedirects": "false",
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": "60",
    } | ({"http.extraHeader": f"Authorization: {basic_login(url)}"} if url.userinfo else {})


class _Git:
    """It sees none of the server's own git settings, logins or proxies."""

    def __init__(self, scratch: Path, limit_mb: int) -> None:
        self._scratch = scratch
        self._limit_mb = limit_mb
        self._environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(scratch),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "",
        }
        if issuers := os.environ.get("SSL_CERT_FILE"):
            self._environment["GIT_SSL_CAINFO"] = issuers

    def allow(self, protocol: str, options: dict[str, str]) -> None:
        """Options go by the environment, where other users cannot read a login."""
        self._environment |= {"GIT_ALLOW_PROTOCOL": protocol, "GIT_CONFIG_COUNT": str(len(options))}
        for number, (key, value) in enumerate(options.items()):
            self._environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}

    async def run(self, *arguments: str) -> str:
        """Returns the last line that it printed."""
        if (program := shutil.which("git")) is None:
            raise Unavailable(_NO_GIT)
        with (self._scratch / "output").open("w+b") as output:
            process = await asyncio.create_subprocess_exec(
                program,
                *arguments,
                cwd=self._scratch,
                env=self._environment,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            await self._watch(process)
            output.seek(0)
            lines = storable(output.read(8192).decode(errors="replace")).splitlines() or [""]
        if process.returncode:
            cause = next((line for line in lines if line.startswith("fatal: ")), lines[-1]).removeprefix("fatal: ")
            raise Unavailable(
                Text(
                    f"git failed: {cause[:200]}. Check the address, the branch and the login.",
                    f"git 运行失败：{cause[:200]}。请检查地址、分支和登录信息。",
                )
            )
        return lines[-1]

    async def _watch(self, process: asyncio.subprocess.Process) -> None:
        deadline = time.monotonic() + GIT_SECONDS
        try:
            while process.returncode is None:
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), 0.5)
                if await asyncio.to_thread(self._bytes_used) > self._limit_mb * MEGABYTE:
                    raise TooLarge(
                        Text(
                            f"The repository needs over {self._limit_mb} MB. "
                            "Have the operator raise SPARKX_MAX_UNPACKED_MB.",
                            f"该仓库所需空间超过 {self._limit_mb} MB。请运维人员调高 SPARKX_MAX_UNPACKED_MB。",
                        )
                    )
                if time.monotonic() > deadline:
                    raise Unavailable(_TOO_SLOW)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()

    def _bytes_used(self) -> int:
        total = 0
        for folder, _, names in os.walk(self._scratch):
            for name in names:
                with suppress(FileNotFoundError):
                    total += Path(folder, name).stat().st_size
        return total
