"""Keeps an address that the model chose away from this machine and its network."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx
import trio

MAX_ADDRESSES_TRIED = 3

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# `is_global` passes these, at least in some versions of Python. The last is Azure's host service.
_SPECIAL = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20", "168.63.129.16/32"))
)


def is_public(address: IPv4Address | IPv6Address) -> bool:
    """An IPv6 address that leads to an IPv4 address is judged as that one."""
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _SPECIAL)


def is_listed(url: httpx.URL, hosts: Iterable[str]) -> bool:
    """Whether `hosts` names the URL's host, alone or with its port."""
    name = url.host.lower().removesuffix(".")
    bracketed = f"[{name}]" if ":" in name else name
    port = url.port or (443 if url.scheme == "https" else 80)
    return any(host.strip().lower() in (name, bracketed, f"{bracketed}:{port}") for host in hosts)


class PublicOnly(httpx.AsyncBaseTransport):
    """Resolves each request's host, checks the addresses, and connects to one that it checked.

    A second look-up could give another answer, so the inner transport is never given the name.
    """

    def __init__(self, inner: httpx.AsyncBaseTransport, private_hosts: Iterable[str]) -> None:
        self._inner = inner
        self._private_hosts = tuple(private_hosts)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        addresses = await _resolve(request.url.raw_host)
        if not is_listed(request.url, self._private_hosts) and not all(map(is_public, addresses)):
            raise httpx.ConnectError(
                "it is not a public address. An operator can allow it in the setting fetch-private-hosts"
            )
        *earlier, last = addresses[:MAX_ADDRESSES_TRIED]
        for address in earlier:
            try:
                return await self._inner.handle_async_request(_pinned(request, address))
            except httpx.ConnectError, httpx.ConnectTimeout:
                continue
        return await self._inner.handle_async_request(_pinned(request, last))


async def _resolve(host: bytes) -> list[IPv4Address | IPv6Address]:
    """One address of each family comes first, since this machine may reach only one of the two."""
    try:
        answers = await trio.socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        raise httpx.ConnectError("no host has that name") from None
    addresses = list(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))
    firsts = {address.version: address for address in reversed(addresses)}.values()
    return sorted(addresses, key=lambda address: address not in firsts)


def _pinned(request: httpx.Request, address: IPv4Address | IPv6Address) -> httpx.Request:
    """The Host header and the name that the certificate must bear stay as they were."""
    return httpx.Request(
        request.method,
        request.url.copy_with(host=str(address)),
        headers=request.headers,
        stream=request.stream,
        extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
    )
