"""Which addresses may be reached."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING

from fondly.errors import InvalidInput

if TYPE_CHECKING:
    import httpx2

Resolver = Callable[[str, int], Awaitable[list[str]]]
"""Gives the addresses of a host and port, or raises OSError."""

DEFAULT_PORTS = {"http": 80, "https": 443}
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What some or all Python versions call global. The first is Azure's platform address; the IPv6 ones
# hold tunnels, whose far end may be private.
_SPECIAL = [
    ip_network(each)
    for each in ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20")
]


def is_public(address: str) -> bool:
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address):
        if parsed in _NAT64:
            return is_public(str(IPv4Address(parsed.packed[-4:])))
        if parsed not in _GLOBAL_UNICAST:
            return False
    return parsed.is_global and not parsed.is_multicast and not any(parsed in each for each in _SPECIAL)


async def system_resolver(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def parse_url(text: str) -> "httpx2.URL":
    """Raises a ValueError that quotes none of it."""
    import httpx2

    try:
        url = httpx2.URL(text)
        host = url.host
    except (httpx2.InvalidURL, ValueError):
        raise ValueError("is not a valid URL") from None
    if url.scheme not in DEFAULT_PORTS or not host:
        raise ValueError("must begin with http:// or https:// and a host")
    if url.userinfo:
        raise ValueError("must not hold a user name or password")
    if b"%" in url.raw_host or (url.port is not None and not 0 < url.port < 2**16):
        raise ValueError("has no valid host and port")
    return url


def place_of(url: "httpx2.URL") -> tuple[str, int]:
    return url.raw_host.decode().lower(), url.port or DEFAULT_PORTS[url.scheme]


def parse_allowed_hosts(setting: str) -> frozenset[tuple[str, int]]:
    places = set()
    for entry in filter(None, map(str.strip, setting.split(","))):
        try:
            if "/" in entry or not entry.rpartition(":")[2].isdigit():
                raise ValueError
            places.add(place_of(parse_url(f"http://{entry}")))
        except ValueError:
            raise InvalidInput.about(
                "FONDLY_ALLOWED_HOSTS", f"{entry!r} is not host:port, as in localhost:9000 or [::1]:9000"
            ) from None
    return frozenset(places)
