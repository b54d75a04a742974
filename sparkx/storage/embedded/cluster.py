"""The files of the embedded database, and their creation."""

import hashlib
import os
import re
import secrets
import shutil
import stat
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text
from sparkx.storage.embedded.programs import MAJOR_VERSION, NOT_AS_ROOT, Account, environment
from sparkx.storage.embedded.unprivileged import CANNOT_SWITCH_USER

USER = "sparkx"
# Only a part of the socket's name: nothing listens on TCP.
PORT = 5432
PASSWORD_FILE = "sparkx.password"

# A socket's path holds 103 bytes on macOS, and Postgres and libpq both read a comma as a separator.
_FIT_FOR_A_SOCKET = re.compile(r"[A-Za-z0-9 _./-]{1,88}")
_COMPLAINT = re.compile(r"(?:FATAL|PANIC|error): +(.+)")


@dataclass(frozen=True)
class Cluster:
    folder: Path
    password: str

    @property
    def data(self) -> Path:
        return self.folder / "data"

    @property
    def log(self) -> Path:
        return self.folder / "postgres.log"

    @property
    def name(self) -> str:
        """Marks this cluster's processes. A copy of the folder gets another name, and outsiders cannot predict it."""
        return "sparkx-" + hashlib.sha256(self.password.encode() + bytes(self.folder)).hexdigest()[:20]

    @property
    def socket_folder(self) -> Path:
        beside_data = self.folder / "socket"
        # Not TMPDIR, which may be long and may differ between the processes that share the database.
        return beside_data if _FIT_FOR_A_SOCKET.fullmatch(str(beside_data)) else Path("/tmp", self.name)

    def url(self, database: str = "postgres") -> str:
        host = quote(str(self.socket_folder), safe="")
        return f"postgresql://{USER}:{self.password}@/{database}?host={host}&port={PORT}"

    def make_socket_folder(self, account: Account) -> None:
        self.socket_folder.mkdir(mode=0o700, exist_ok=True)
        found = self.socket_folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid not in (account.uid, os.geteuid()):
            raise Unavailable(
                Text(
                    f"{self.socket_folder} is not SparkX's own folder. Remove it and start again.",
                    f"{self.socket_folder} 不是 SparkX 自己的目录。请删除它后重新启动。",
                )
            )
        account.take(self.socket_folder)


def open_cluster(folder: Path, *, durable: bool) -> Cluster:
    """Creates it on first use. The caller holds the control lock."""
    data = folder / "data"
    if not data.exists():
        _create(data, durable=durable)
    try:
        version = (data / "PG_VERSION").read_text().strip()
        password = (data / PASSWORD_FILE).read_text().strip()
    except FileNotFoundError as error:
        raise Unavailable(
            Text(
                f"The embedded database lacks {error.filename}. Restore the data folder from a backup.",
                f"内置数据库缺少 {error.filename}。请从备份恢复数据目录。",
            )
        ) from None
    if version != MAJOR_VERSION:
        raise Unavailable(
            Text(
                f"{data} was made by PostgreSQL {version}, not {MAJOR_VERSION}. Use the SparkX version that made it.",
                f"{data} 由 PostgreSQL {version} 创建，而非 {MAJOR_VERSION}。请使用创建它的 SparkX 版本。",
            )
        )
    return Cluster(folder, password)


def _create(data: Path, *, durable: bool) -> None:
    """The cluster gets its name only when whole, so an interrupted first start leaves nothing to repair."""
    for abandoned in data.parent.glob("draft-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    account = Account.for_data(data)
    with tempfile.TemporaryDirectory(prefix="draft-", dir=data.parent) as scratch:
        draft, password_file = Path(scratch, "data"), Path(scratch, PASSWORD_FILE)
        with password_file.open("w") as file:
            file.write(secrets.token_hex(24))
            file.flush()
            os.fsync(file.fileno())
        password_file.chmod(0o600)
        account.take(Path(scratch))
        options = [f"--pgdata={draft}", f"--username={USER}", f"--pwfile={password_file}", "--auth=scram-sha-256"]
        # The built-in locale folds the case of all Unicode, and no upgrade of the system changes its order.
        options += ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        options += [] if durable else ["--no-sync"]
        finished = subprocess.run(
            account.command("initdb", *options),
            env=environment(),
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if finished.returncode != 0:
            raise start_failure(finished.returncode, finished.stderr, data.parent)
        password_file.rename(draft / PASSWORD_FILE)
        draft.rename(data)


def start_failure(status: int, output: bytes, place: Path) -> Unavailable:
    if status == CANNOT_SWITCH_USER:
        return Unavailable(NOT_AS_ROOT)
    said = output.decode(errors="replace").strip()
    reason = next(iter(_COMPLAINT.findall(said) or said.splitlines()[-1:]), f"exit status {status}")
    return Unavailable(
        Text(
            f"The embedded database did not start: {reason}. Check {place}, or set SPARKX_DATABASE_URL.",
            f"内置数据库未能启动：{reason}。请检查 {place}，或设置 SPARKX_DATABASE_URL。",
        )
    )
