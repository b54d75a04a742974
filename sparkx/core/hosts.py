"""Telling this machine from the others."""

from urllib.parse import urlsplit


def is_on_this_machine(url: str) -> bool:
    """Such an address is reached without the proxy, which cannot reach this machine's own ports."""
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
