import pytest

from sparkx.ingest.parsers import parse


@pytest.fixture
def read(tmp_path):
    """Parse bytes or text from a file with no extension, as the blob store keeps it."""

    def read(content, format):
        (tmp_path / "blob").write_bytes(content.encode() if isinstance(content, str) else content)
        return parse(tmp_path / "blob", format)

    return read
