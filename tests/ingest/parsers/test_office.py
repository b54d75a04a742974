import shutil
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from sparkx.core.errors import UnreadableFile
from sparkx.ingest.markdown import to_markdown
from sparkx.ingest.parsers import format_of, office
from tests.support.documents import make_docx
from tests.support.office import make_deck, make_workbook, members_of, saved, zipped

RTF = rb"{\rtf1\ansi Leave is ten days.\par}"
needs_libreoffice = pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")


def workbook():
    book = make_workbook({"Sales": [["Region", "Share"], ["华北", 0.25], [None, 0.5]]}, ["A2:A3"])
    book["Sales"]["B2"].number_format = "0%"
    return saved(book)


SOURCES = {
    "docx": lambda: make_docx("# 手册\nLeave is ten days.\n| a | b |\n| 1 | 2 |\nEnd."),
    "pptx": lambda: saved(make_deck({"Plan": "Hire two"})),
    "xlsx": workbook,
}


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")

    def converted(source, target):
        (folder / f"file.{source}").write_bytes(SOURCES[source]())
        command = ["soffice", f"-env:UserInstallation={folder.as_uri()}/profile", "--headless", "--convert-to", target]
        subprocess.run([*command, f"file.{source}"], cwd=folder, check=True, capture_output=True, timeout=120)
        return (folder / f"file.{target}").read_bytes()

    return converted


@pytest.mark.slow
@needs_libreoffice
@pytest.mark.parametrize(("source", "target"), [("docx", "doc"), ("pptx", "ppt"), ("xlsx", "ods"), ("xlsx", "xls")])
def test_an_older_type_reads_like_the_new_one(read, converted, source, target):
    old = read(converted(source, target), format_of(f"file.{target}"))
    assert to_markdown(old) == to_markdown(read(SOURCES[source](), source))


@pytest.mark.slow
@needs_libreoffice
def test_linked_content_is_not_fetched(read, converted, tmp_path):
    requests = []

    class Recorder(BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return False

    (tmp_path / "other.txt").write_text("Another file.")
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        links = (
            '<text:p><draw:frame svg:width="1cm" svg:height="1cm">'
            f'<draw:image xlink:href="http://127.0.0.1:{server.server_port}/a.png"/></draw:frame></text:p>'
            f'<text:section text:name="s"><text:section-source xlink:href="{(tmp_path / "other.txt").as_uri()}"/>'
            "<text:p>Stored copy.</text:p></text:section></office:text>"
        )
        members = members_of(converted("docx", "odt"))
        members["content.xml"] = members["content.xml"].replace(b"</office:text>", links.encode())
        text = to_markdown(read(zipped(members), "office"))
        server.shutdown()
    assert text.endswith("Stored copy.")
    assert requests == []


def test_without_libreoffice_the_message_says_so(read, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(UnreadableFile, match=r"needs LibreOffice.*\.docx"):
        read(RTF, "office")


def test_a_conversion_that_hangs_is_ended_with_its_children(read, monkeypatch, tmp_path):
    program = tmp_path / "soffice"
    program.write_text(f"#!/bin/sh\nsleep 60 &\necho $! > {tmp_path}/pid\nwait\n")
    program.chmod(0o755)
    monkeypatch.setattr(shutil, "which", lambda _: str(program))
    monkeypatch.setattr(office, "TIMEOUT_SECONDS", 1)
    with pytest.raises(UnreadableFile, match="did not convert"):
        read(RTF, "office")
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int((tmp_path / "pid").read_text()))
        psutil.wait_procs([child], timeout=1)
        assert child.status() == psutil.STATUS_ZOMBIE
