import gzip
import socket
import ssl
import time
from datetime import UTC, datetime, timedelta
from itertools import repeat

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sparkx.core.errors import TooLarge
from sparkx.ingest.fetch import site as site_module
from sparkx.ingest.fetch import web
from sparkx.ingest.fetch.urls import page_name, parse_url
from sparkx.ingest.intake import document_name
from sparkx.ingest.parsers.decoding import decode_text
from tests.support.site import sitemap, zipped

MEGABYTE = 1024 * 1024


@pytest.mark.parametrize(
    ("path", "kind", "body", "expected"),
    [
        ("/blob/a.md", "text/html", "<p>x", "html"),
        ("/raw/a.md", "text/plain", "# x", "markdown"),
        ("/a.csv", "application/vnd.ms-excel", "a,b", "csv"),
        ("/get?id=1", "application/octet-stream", "%PDF-1.7", "pdf"),
        ("/get?id=2", "application/octet-stream", zipped({"word/document.xml": ""}), "docx"),
        ("/api", "application/json", "{}", "json"),
        ("/", "", "<!DOCTYPE html>", "html"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_the_format_comes_from_content_type_and_content(fetch, site, path, kind, body, expected):
    url = site.put(path, body, kind)
    item = (await fetch(url)).items[url]
    assert (item.format, item.origin) == (expected, url)


async def test_an_archive_at_an_address(fetch, site):
    url = site.put("/download", zipped({"d/a.md": "text"}), "application/octet-stream")
    got = await fetch(url)
    assert got.files == {"d/a.md": b"text"}
    assert got.items["d/a.md"].origin == url


@pytest.mark.parametrize(
    ("text", "encoding", "stated"),
    [("Да", "koi8-r", "KOI8-R"), ("镕", "gbk", "gb2312"), ("年假", "utf-8", "iso-8859-1"), ("年假", "gbk", "utf-8")],
)
async def test_the_charset_is_kept_unless_it_is_wrong(fetch, site, text, encoding, stated):
    url = site.put("/a", text.encode(encoding), f"text/plain; charset={stated}")
    assert decode_text((await fetch(url)).files[url]) == text


def test_names_are_readable_and_differ_when_addresses_do():
    assert page_name(parse_url("https://u:p@Docs.test:443/年假 表?v=2&token=x#top")) == "docs.test/年假 表?v=2"
    paths = ["a", "a/", "a?x=1", "a?x=2", "a/b", "a%2Fb", "a%20", "a%0A", "%C3%A9", "e%CC%81", "%C4%EA", "%25C3%25A9"]
    paths += ["x" * 900 + "1", "x" * 900 + "2"]
    urls = [f"{scheme}://docs.test/{path}" for path in paths for scheme in ("http", "https")]
    assert len({document_name(page_name(parse_url(url))) for url in urls}) == len(urls)


async def test_a_login_goes_to_its_own_origin_and_is_never_shown(fetch, site, new_site):
    other = new_site()
    site.put("/s.xml?token=hunter2", sitemap(site.redirect("/a", other.put("/b", "text")), f"{site.url}/gone"))
    login = site.url.replace("//", "//ann:hunter2@")
    got = await fetch(f"{login}/s.xml?token=hunter2", f"{login}/no?sig=hunter2", "http://ann:hunter2@[/")
    assert list(got.files) == [f"{site.url}/a"]
    assert len(got.errors) == 3
    assert "hunter2" not in repr([got.items, got.errors])
    assert {headers["Authorization"] for _, headers in site.requests} == {"Basic YW5uOmh1bnRlcjI="}
    assert "Authorization" not in other.requests[0][1]


async def test_sizes_are_capped_however_they_come(fetch, site):
    fine = site.put("/fine", gzip.compress(b"a" * MEGABYTE), Content_Encoding="gzip")
    got = await fetch(
        site.put("/stated", Content_Length=10**12),
        site.put("/endless", lambda: repeat(bytes(65536))),
        site.put("/bomb", gzip.compress(bytes(20 * MEGABYTE)), Content_Encoding="gzip"),
        fine,
        max_file_mb=1,
    )
    assert got.files == {fine: b"a" * MEGABYTE}
    assert [type(error) for error in got.errors.values()] == [TooLarge] * 3


async def test_each_failure_names_its_cause(fetch, site, monkeypatch):
    def drip():
        while True:
            time.sleep(0.05)
            yield b"a"

    expected = {
        site.url + "/gone": "404",
        site.put("/down", status=503): "503",
        site.redirect("/loop", "/loop"): "redirects",
        site.redirect("/file", "file:///a.txt"): "http://",
        site.put("/cut", "short", Content_Length=100): "broke off",
        site.put("/cut-gzip", gzip.compress(b"text")[:-6], Content_Encoding="gzip"): "damaged",
        site.put("/film", "x", "video/mp4"): "video/mp4",
        site.put("/bad.xml", sitemap("/a")[:-5]): "XML",
    }
    got = await fetch(*expected)
    for url, cause in expected.items():
        assert cause in str(got.errors[url])
    monkeypatch.setattr(web, "DOWNLOAD_SECONDS", 0.5)
    assert "too long" in str(*(await fetch(site.put("/slow", drip))).errors.values())


async def test_sitemap_indexes_gzip_repeats_and_cycles(fetch, site):
    first, second = site.put("/a?x=1&y=2", "one"), site.put("/b", "two")
    packed = site.put("/1.xml.gz", gzip.compress(sitemap(first, second).encode()), "application/gzip")
    with_image = sitemap(second).replace("</url>", f"<image><loc>{site.url}/logo.png</loc></image></url>")
    index = site.put("/s.xml", sitemap(packed, site.put("/2.xml", with_image), f"{site.url}/s.xml", index=True))
    got = await fetch(index)
    assert got.files == {first: b"one", second: b"two"}
    assert not got.errors
    assert len(site.paths) == len(set(site.paths))


async def test_a_sitemap_is_bounded_and_reads_no_file(fetch, site, monkeypatch, tmp_path):
    monkeypatch.setattr(site_module, "MOST_PAGES", 2)
    url = site.put("/s.xml", sitemap(*(site.put(f"/{number}", "text") for number in range(3))))
    (tmp_path / "secret").write_text("hunter2")
    entity = f'<!DOCTYPE urlset [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    got = await fetch(url, site.put("/e.xml", f"{entity}<urlset><url><loc>{site.url}/&e;</loc></url></urlset>"))
    assert len(got.files) == 2
    assert isinstance(got.errors[url], TooLarge)
    assert "/hunter2" not in site.paths


async def test_the_certificate_is_checked_against_the_name(fetch, new_site, tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = tmp_path / "site.pem"
    pem.write_bytes(
        certificate.public_bytes(serialization.Encoding.PEM)
        + key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    site = new_site(tls=tls)
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **options: resolve("127.0.0.1", *rest, **options))
    monkeypatch.setattr(web, "certificates", lambda: ssl.create_default_context(cafile=pem))
    by_address = site.put("/a", "text")
    got = await fetch(f"https://localhost:{site.port}/a", by_address)
    assert got.files == {f"localhost:{site.port}/a": b"text"}
    assert "certificate" in str(*got.errors.values())
