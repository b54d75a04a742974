"""Which hosts may be fetched from. A name is judged by the addresses it resolves to, whatever its spelling."""

import asyncio
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from sparkx.core.errors import Forbidden, Unavailable
from sparkx.core.text import Text

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Protocol assignments, relays, documentation and Azure's host agent, which some Python versions call global.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "3fff::/20")))


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        if carried := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(carried)
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _SPECIAL)


class Guard:
    """`allowed_hosts` is the operator's setting. `trusted_host` is the one host that the operator named."""

    def __init__(self, allowed_hosts: str | None, trusted_host: str | None = None) -> None:
        self._names = {_folded(trusted_host)} if trusted_host else set()
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in (allowed_hosts or "").replace(",", " ").split():
            try:
                self._networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                self._names.add(_folded(entry))

    def permits(self, host: str, address: Address) -> bool:
        if isinstance(address, IPv6Address) and address.ipv4_mapped:
            address = address.ipv4_mapped
        return is_public(address) or _folded(host) in self._names or any(address in each for each in self._networks)

    async def addresses(self, host: str, port: int) -> list[str]:
        """Connect to these and never to the name, which may resolve to something else the next time."""
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise Unavailable(
                Text(f"The host {host} was not found. Check the address.", f"找不到主机 {host}，请检查地址。")
            ) from None
        resolved = dict.fromkeys(ip_address(entry[4][0]) for entry in found)
        if permitted := [str(address) for address in resolved if self.permits(host, address)]:
            return permitted
        raise Forbidden(
            Text(
                f"{host} is a private address. The operator can allow it in SPARKX_ALLOWED_HOSTS.",
                f"{host} 是内网地址。运维人员可在 SPARKX_ALLOWED_HOSTS 中放行。",
            )
        )


def _folded(host: str) -> str:
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    return host.lower().rstrip(".")
