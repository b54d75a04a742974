"""From the settings to a database that is running and migrated."""

import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sparkx.core.errors import DiskFull, Unavailable, is_disk_full
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.storage.backup.before_upgrade import back_up_database
from sparkx.storage.key_check import require_key
from sparkx.storage.migrate import migrate
from sparkx.storage.startup_checks import prepare_database

CONNECT_SECONDS = 10
EMBEDDED_FOLDER = "postgres"

# SQLAlchemy's URLs name a driver, which libpq does not know.
_SCHEME = re.compile(r"^postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)

_BAD_URL = Text(
    "SPARKX_DATABASE_URL is not valid. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
    "with any @, / or % in the password as %40, %2F or %25.",
    "SPARKX_DATABASE_URL 无效。请写成 postgresql://用户:密码@主机:端口/数据库，"
    "密码中的 @、/、% 须分别写作 %40、%2F、%25。",
)
_NOT_ON_WINDOWS = Text(
    "The embedded database does not run on Windows. Run SparkX in WSL or Docker.",
    "内置数据库不支持 Windows。请在 WSL 或 Docker 中运行 SparkX。",
)


@contextmanager
def ready_database(settings: Settings, *, any_key: bool = False) -> Iterator[str]:
    """Yields a libpq connection string, which holds a password. It stays valid if the embedded server restarts.

    `any_key` is for the commands that give the database another secret key.
    """
    with ExitStack() as stack:
        try:
            _make_home(settings.home)
            if settings.database_url:
                conninfo = _conninfo(settings.database_url.get_secret_value())
            else:
                conninfo = _join_embedded(settings.home, stack)
        except OSError as error:
            raise _unusable_home(settings.home, error) from error
        try:
            prepare_database(conninfo)
            migrate(conninfo, None if settings.database_url else partial(back_up_database, settings))
            if not any_key:
                require_key(conninfo, settings)
        except OSError as error:
            raise _unusable_home(settings.home, error) from error
        except psycopg.Error as error:
            raise _failed_setup(error) from error
        yield conninfo


def _make_home(home: Path) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=home).close()


def _join_embedded(home: Path, stack: ExitStack) -> str:
    if sys.platform == "win32":
        raise Unavailable(_NOT_ON_WINDOWS)
    from sparkx.storage.embedded.sharing import embedded_postgres

    return stack.enter_context(embedded_postgres(home / EMBEDDED_FOLDER)).url()


def _conninfo(url: str) -> str:
    url = _SCHEME.sub("postgresql://", url.strip())
    try:
        parts = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        # libpq's own message quotes the URL, password included.
        raise Unavailable(_BAD_URL) from None
    # An unescaped @ or / spills the rest of a password into these parts, which error messages show.
    host, port, database = (parts.get(name, "") for name in ("host", "port", "dbname"))
    if ("@" in host and not host.startswith("/")) or "@" in database or not re.fullmatch(r"[\d,]*", port):
        raise Unavailable(_BAD_URL)
    return make_conninfo("", **{"connect_timeout": str(CONNECT_SECONDS), **parts})


def _unusable_home(home: Path, error: OSError) -> Unavailable:
    if is_disk_full(error):
        return DiskFull(home)
    return Unavailable(
        Text(
            f"Cannot write to the data folder {home}: {error.strerror}. Set SPARKX_HOME to a folder you can write to.",
            f"无法写入数据目录 {home}：{error.strerror}。请将 SPARKX_HOME 设为可写的目录。",
        )
    )


def _failed_setup(error: psycopg.Error) -> Unavailable:
    reason = str(error).partition("\n")[0]
    return Unavailable(
        Text(
            f"The database could not be set up: {reason}. Check its log and its user's rights, then start again.",
            f"数据库初始化失败：{reason}。请检查其日志和用户权限，然后重新启动。",
        )
    )
