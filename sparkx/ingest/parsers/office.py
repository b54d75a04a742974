"""Old Office files, RTF and OpenDocument, which LibreOffice turns into a type that SparkX reads."""

import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

from sparkx.core.content import ParsedDocument
from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.packages import open_package
from sparkx.ingest.parsers.signatures import CONVERSIONS, DAMAGED, ENCRYPTED, binary_kind

TIMEOUT_SECONDS = 300
_PROGRAMS = ("soffice", "libreoffice", "/Applications/LibreOffice.app/Contents/MacOS/soffice")
# Writer and Calc number the choice "never update links" differently.
_SETTINGS = (
    ("Common/Security/Scripting", "DisableMacrosExecution", "true"),
    ("Common/Security/Scripting", "MacroSecurityLevel", "3"),
    ("Common/Security/Scripting", "DisableActiveContent", "true"),
    ("Common/Security/Scripting", "BlockUntrustedRefererLinks", "true"),
    ("Writer/Content/Update", "Link", "0"),
    ("Calc/Content/Update", "Link", "1"),
)


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    kind = binary_kind(path)
    if kind not in CONVERSIONS:
        raise UnreadableFile(DAMAGED)
    if kind.startswith("od"):
        with open_package(path, options) as package:
            if b"encryption-data" in package.read("META-INF/manifest.xml"):
                raise UnreadableFile(ENCRYPTED)
    with tempfile.TemporaryDirectory(prefix="sparkx-office-") as folder:
        source = Path(shutil.copyfile(path, Path(folder, f"document.{kind}")))
        converted = _convert(source, CONVERSIONS[kind], options)
        document: ParsedDocument = import_module(f"{__package__}.{CONVERSIONS[kind]}").read(converted, options)
        return document


def installed_program() -> str | None:
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


def _convert(source: Path, target: str, options: ParseOptions) -> Path:
    program = installed_program()
    if not program:
        raise UnreadableFile(
            Text(
                f"Reading {source.suffix} files needs LibreOffice, which is not installed. "
                f"Install it on the server, or save the file as .{target}.",
                f"读取 {source.suffix} 文件需要 LibreOffice，但尚未安装。请在服务器上安装，或把文件另存为 .{target}。",
            )
        )
    profile = f"-env:UserInstallation={_new_profile(source.parent / 'profile').as_uri()}"
    command = [program, profile, "--headless", "--norestore", "--convert-to", target, "--outdir", str(source.parent)]
    converted = source.with_suffix(f".{target}")
    if not _finishes([*command, str(source)], options):
        raise UnreadableFile(
            Text(
                f"LibreOffice did not convert the file in {TIMEOUT_SECONDS} seconds. Save it as .{target}.",
                f"LibreOffice 未能在 {TIMEOUT_SECONDS} 秒内完成转换。请另存为 .{target} 后再添加。",
            )
        )
    if not converted.exists():
        raise UnreadableFile(
            Text(
                "LibreOffice could not open the file: it is damaged or has a password, or a part of LibreOffice "
                f"is not installed. Save it as .{target} without a password and add that.",
                f"LibreOffice 无法打开文件：文件已损坏、有密码，或 LibreOffice 缺少组件。"
                f"请另存为不带密码的 .{target} 后再添加。",
            )
        )
    return converted


def _new_profile(folder: Path) -> Path:
    """A profile of its own also lets conversions run side by side."""
    items = "".join(
        f'<item oor:path="/org.openoffice.Office.{group}"><prop oor:name="{name}"><value>{value}</value></prop></item>'
        for group, name, value in _SETTINGS
    )
    (folder / "user").mkdir(parents=True)
    (folder / "user" / "registrymodifications.xcu").write_text(
        f'<?xml version="1.0"?><oor:items xmlns:oor="http://openoffice.org/2001/registry">{items}</oor:items>'
    )
    return folder


def _finishes(command: list[str], options: ParseOptions) -> bool:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None and time.monotonic() < deadline:
                options.progress(0, 1)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
            return process.poll() is not None
        finally:
            if process.poll() is None:
                _kill_with_children(process.pid)


def _kill_with_children(pid: int) -> None:
    """`soffice` is a launcher; the work is done by its child."""
    launcher = psutil.Process(pid)
    for process in (*launcher.children(recursive=True), launcher):
        with suppress(psutil.NoSuchProcess):
            process.kill()
