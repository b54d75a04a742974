import shutil
import subprocess
import sys

import pytest

from sparkx.core.errors import DiskFull

FILL_TABLE = """
    CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN RAISE 'could not extend file' USING ERRCODE = 'disk_full'; END $$;
    CREATE TRIGGER no_room BEFORE INSERT ON {} FOR EACH ROW EXECUTE FUNCTION no_room()
"""


@pytest.mark.slow
def test_a_really_full_disk_is_named_and_keeps_nothing_half_written(tmp_path):
    (small := tmp_path / "small").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4m small "$0" && exec "$@"', small]
    # Postgres will not run as the namespace's root.
    mounted += ["unshare", "--map-user=1000", "--map-group=1000"]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare, and the right to mount a tmpfs in a namespace")
    steps = [sys.executable, "-m", "tests.storage.full_disk", small, tmp_path]
    finished = subprocess.run([*mounted, *steps], capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr[-3000:]


async def test_postgres_being_full_is_told_at_every_door(new_product):
    product = await new_product(embedder="none", worker=False)
    client = await product.client()
    await product.db.execute(FILL_TABLE.format("knowledge_bases"))
    reply = await client.post("/api/v1/commands", json={"line": "kb create hr"})
    assert (reply.status_code, reply.json()["error"]["code"]) == (507, "disk_full")
    for door in ("chat", "shell"):
        with pytest.raises(DiskFull) as refusal:
            await product.run("kb create hr", door=door)
        assert refusal.value.message.en.startswith("The database's disk is full")


@pytest.mark.parametrize("table", ["chunks", "vectors"])
async def test_a_document_that_met_a_full_disk_says_so_and_can_be_retried(product, table):
    await product.db.execute(FILL_TABLE.format(table))
    assert "disk is full" in str(await product.add("hr", {"a.md": "Ten days of leave."}))
    await product.db.execute("DROP FUNCTION no_room CASCADE")
    await product.run("doc retry hr a.md")
    await product.until("SELECT 1 FROM versions WHERE status = 'ready'")
    assert await product.search("leave") == ["a.md"]
