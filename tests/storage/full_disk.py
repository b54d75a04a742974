"""Run by test_full_disk.py, where the folder `small` is a file system of a few megabytes."""

import asyncio
import io
import os
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from sparkx.chat.uploads import Uploads
from sparkx.core.errors import DiskFull
from sparkx.storage.embedded.sharing import embedded_postgres
from tests.support.installs import opened, restore
from tests.support.postgres import run_sql

BIG = b"Staff get ten days of leave.\n" * 20_000


@contextmanager
def nearly_full(small):
    """Leaves room to begin a file, and none to finish it."""
    filler = small / "filler"
    with filler.open("wb", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(1 << 16))
        file.truncate(file.tell() - (1 << 17))
    before = sorted(path for path in small.rglob("*") if path.is_file())
    yield
    assert sorted(path for path in small.rglob("*") if path.is_file()) == before
    filler.unlink()


async def main(small, roomy, url, empty_url):
    async with opened(small / "home", url) as product:
        product.folder, uploads = roomy, Uploads(small / "uploads")
        for line in ("kb create hr", "project create notes"):
            await product.run(line)
        client, source = await product.client(), roomy / "big.txt"
        source.write_bytes(BIG)
        with nearly_full(small):
            reply = await client.post("/api/v1/kbs/hr/documents", files={"file": ("big.txt", BIG)})
            assert (reply.status_code, reply.json()["error"]["code"]) == (507, "disk_full"), reply.text
            for line, options in (
                (f"doc add hr {source}", {"door": "shell"}),
                ("doc add hr", {"files": {"big.txt": BIG}}),
                ("files add", {"files": {"big.txt": BIG}}),
            ):
                try:
                    outcome = await product.run(line, **options)
                except DiskFull:
                    continue
                assert (outcome.tone, "disk is full" in str(outcome)) == ("error", True), outcome
            with pytest.raises(DiskFull):
                await uploads.add(await product.principal(), "big.txt", io.BytesIO(BIG))
        assert await product.db.column("SELECT blob FROM versions UNION ALL SELECT blob FROM workspace_files") == []

        await product.run(f"backup {small}/file", door="shell")
        earlier = (small / "file").read_bytes()
        await product.run(f"doc add hr {source}", door="shell")
        await product.run("files add", files={f"{n}.bin": os.urandom(99) for n in range(5)})
        with nearly_full(small), pytest.raises(DiskFull, match=f"{small} is full"):
            await product.run(f"backup {small}/file --yes", door="shell")
        assert (small / "file").read_bytes() == earlier
        await product.run(f"backup {roomy}/file", door="shell")

        await product.run("files add", files={"big.txt": BIG})
        await product.run("doc add hr", door="api", files={"noise.txt": os.urandom(200_000).hex()})
        for line in (f"files download big.txt --to {small}", f"kb export hr {small}/hr.sparkx-kb"):
            with nearly_full(small), pytest.raises(DiskFull, match=f"{small} is full"):
                await product.run(line, door="shell")

    with nearly_full(small), pytest.raises(DiskFull):
        await restore(roomy / "file", small / "new", empty_url)
    assert (await restore(roomy / "file", small / "new", empty_url)).data["originals"] == 6


if __name__ == "__main__":
    with embedded_postgres(Path(sys.argv[2], "postgres"), durable=False) as cluster:
        run_sql(cluster.url(), "CREATE DATABASE empty")
        asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2]), cluster.url(), cluster.url("empty")))
