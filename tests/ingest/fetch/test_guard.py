"""The classifier is tested without any connection, and the rest only against servers that the tests start."""

import socket
from ipaddress import ip_address

import pytest

from sparkx.core.errors import Forbidden
from sparkx.ingest.fetch.guard import Guard, is_public
from tests.support.site import sitemap

NOT_PUBLIC = """
    127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 192.0.0.100 224.0.0.1
    240.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_addresses_that_are_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["8.8.8.8", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8"])
def test_public_addresses(address):
    assert is_public(ip_address(address))


def test_the_allow_list_takes_names_addresses_and_networks():
    guard = Guard("Wiki.corp, 10.1.0.0/16,[fd00::1]")
    assert guard.permits("wiki.corp.", ip_address("192.168.0.1"))
    assert guard.permits("any", ip_address("::ffff:10.1.2.3"))
    assert guard.permits("any", ip_address("fd00::1"))
    assert not guard.permits("not.wiki.corp", ip_address("10.2.0.1"))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]"])
async def test_no_spelling_reaches_loopback(fetch, site, host):
    site.put("/a", "text")
    got = await fetch(f"http://{host}:{site.port}/a", by_operator=False)
    assert [type(error) for error in got.errors.values()] == [Forbidden]
    assert not site.requests


@pytest.mark.parametrize("trust", [{"by_operator": False, "allowed_hosts": "127.0.0.1"}, {"by_operator": True}])
async def test_trust_in_one_host_does_not_pass_to_where_it_leads(fetch, site, new_site, trust):
    other = new_site("127.0.0.2")
    inner, own = other.put("/a", "secret"), site.put("/own", "text")
    pages = site.put("/pages.xml", sitemap(inner, own))
    index = site.put("/index.xml", sitemap(pages, other.put("/s.xml", sitemap()), index=True))
    got = await fetch(site.redirect("/away", inner), index, **trust)
    assert list(got.files) == [own]
    assert [type(error) for error in got.errors.values()] == [Forbidden] * 3
    assert not other.requests


async def test_the_connection_goes_to_the_address_that_was_checked(fetch, site, monkeypatch):
    site.put("/a", "text")
    resolve, answers = socket.getaddrinfo, ["127.0.0.1"]

    def resolve_once(host, *arguments, **options):
        return resolve(answers.pop() if host in ("docs.test", b"docs.test") else host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_once)
    got = await fetch(f"http://docs.test:{site.port}/a", by_operator=False, allowed_hosts="127.0.0.1")
    assert list(got.files.values()) == [b"text"]
    assert site.requests[0][1]["Host"] == f"docs.test:{site.port}"
