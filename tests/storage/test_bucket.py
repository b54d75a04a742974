"""Blobs in a real MinIO."""

import io
import os

import pytest

from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.storage.blobs import Blobs
from sparkx.storage.bucket import Bucket
from tests.support.outside import minio_in


def test_a_blob_is_read_by_another_machine_and_leaves_its_cache(s3_url, tmp_path):
    here, there = (Blobs(tmp_path / name, Bucket(s3_url)) for name in ("here", "there"))
    blob = here.put(io.BytesIO(b"minutes"))
    assert list(there.stored()) == [blob]
    assert there.fetched(blob.digest).read_bytes() == b"minutes"

    here.delete(blob.digest)
    os.utime(there.path(blob.digest), (0, 0))
    there.tidy()
    assert not there.fetched(blob.digest).exists()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_tidying_never_takes_an_only_copy(tmp_path):
    blobs = Blobs(tmp_path)
    path = blobs.path(blobs.put(io.BytesIO(b"minutes")).digest)
    (draft := tmp_path / "left.part").touch()
    for each in (path, draft):
        os.utime(each, (0, 0))
    blobs.tidy()
    assert (path.exists(), draft.exists()) == (True, False)


async def test_documents_and_workspace_files_go_through_the_bucket(new_product, s3_url):
    product = await new_product(embedder="none", s3_url=s3_url)
    await product.add("hr", {"leave.md": "Staff get 25 days of leave."})
    await product.run("files add", files={"notes.txt": "Bring a pen."})
    blobs = product.services.blobs
    for blob in blobs.stored():
        blobs.path(blob.digest).unlink()
    client = await product.client()
    assert (await client.get("/api/v1/kbs/hr/originals/leave.md")).text == "Staff get 25 days of leave."
    assert (await client.get("/api/v1/files/notes.txt")).text == "Bring a pen."


def test_a_wrong_key_or_a_stopped_server_is_named_without_the_secret(tmp_path):
    with minio_in(tmp_path / "minio") as minio, pytest.raises(Unavailable, match="Correct the key") as refused:
        Bucket(minio.url.replace("only", "wrong") + "/files").check()
    assert "wrong" not in str(refused.value)
    with pytest.raises(Unavailable, match="Check that it is running"):
        Blobs(tmp_path / "cache", Bucket(f"{minio.url}/files")).put(io.BytesIO(b"x"))
    assert list((tmp_path / "cache").iterdir()) == []


@pytest.mark.parametrize("url", ["files", "ftp://host/files", "http://host", "http://key:se/cret@host/files"])
def test_a_bad_address_says_how_to_write_one(url):
    with pytest.raises(InvalidInput, match="Write it as"):
        Bucket(url)
