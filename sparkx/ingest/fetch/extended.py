"""Sources from other packages."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sparkx import extend
from sparkx.core import extensions
from sparkx.core.errors import Forbidden, SparkXError
from sparkx.core.text import Text
from sparkx.ingest.fetch.items import Fetched, Items, Skipped

_OPERATOR_ONLY = Text(
    "That kind of address is read with the server's own rights, so it can be named only from its shell.",
    "这类地址使用服务器自身的权限读取，因此只能在服务器终端中使用。",
)


def source_for(address: str) -> extend.Source | None:
    scheme = address.strip().partition("://")[0].lower()
    if scheme in ("http", "https"):
        return None
    return next((each for each in extensions.installed(extend.Source) if each.name.lower() == scheme), None)


async def files_of(source: extend.Source, address: str, *, by_operator: bool) -> Items:
    if not by_operator:
        raise Forbidden(_OPERATOR_ONLY)
    with tempfile.TemporaryDirectory(prefix="sparkx-source-") as folder:
        path = Path(folder) / "file"

        def next_name() -> str | None:
            for name, content in files:
                path.write_bytes(content)
                return name
            return None

        # A generator may hold what works only on the thread that made it, as a SQLite connection does.
        thread = ThreadPoolExecutor(1)
        try:
            files = await extensions.called(source.name, lambda: iter(source.files(address.strip())), thread)
            while (name := await extensions.called(source.name, next_name, thread)) is not None:
                yield Fetched(name, path)
        except SparkXError as error:
            yield Skipped(f"{source.name}://", error, hides_others=True)
        finally:
            thread.shutdown(wait=False)
