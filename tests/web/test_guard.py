"""The guard is tried as a function, with a resolver and a transport that never leave the process."""

import socket
from ipaddress import ip_address

import httpx
import pytest
import trio

from mineclawd_net.web.guard import PublicOnly, is_listed, is_public

NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 168.63.129.16
    100.64.0.1 100.100.100.200 192.0.0.192 192.88.99.1 198.18.0.1 203.0.113.1 224.0.0.1 239.255.255.250
    240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:100.64.0.1 ::ffff:0:10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::8.8.8.8 2002:7f00:1:: 2002:a9fe:a9fe:: 2001::1 2001:db8::1 3fff::1
    fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1 ff0e::1
"""
PUBLIC = "8.8.8.8 100.128.0.1 172.32.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::"


@pytest.mark.parametrize("address", NOT_PUBLIC.split() + PUBLIC.split())
def test_addresses(address):
    assert is_public(ip_address(address)) == (address in PUBLIC.split())


@pytest.mark.parametrize(
    ("url", "entry", "listed"),
    [
        ("http://Wiki.lan./a", "WIKI.lan", True),
        ("https://wiki.lan/", "wiki.lan:443", True),
        ("http://wiki.lan:81/", "wiki.lan:80", False),
        ("http://wiki.lan.example/", "wiki.lan", False),
        ("http://wiki.lan@other.lan/", "wiki.lan", False),
        ("http://[::1]:81/", "[::1]:81", True),
        ("http://[::1]:81/", "::1", True),
    ],
)
def test_listed_hosts(url, entry, listed):
    assert is_listed(httpx.URL(url), [entry]) == listed


class Resolver(trio.abc.HostnameResolver):
    """Gives each answer once."""

    def __init__(self, *answers):
        self.answers = list(answers)
        trio.socket.set_custom_hostname_resolver(self)

    async def getaddrinfo(self, host, port, family=0, type=0, proto=0, flags=0):
        if not self.answers:
            raise socket.gaierror
        return [(0, 0, 0, "", (address, 0)) for address in self.answers.pop(0)]

    async def getnameinfo(self, sockaddr, flags):
        raise AssertionError


async def send(url, sent, dead=()):
    def inner(request):
        sent.append(request)
        if request.url.host in dead:
            raise httpx.ConnectError("refused")
        return httpx.Response(200)

    await PublicOnly(httpx.MockTransport(inner), ()).handle_async_request(httpx.Request("GET", url))


async def test_the_checked_address_is_the_one_dialled():
    Resolver(["8.8.8.8"], ["127.0.0.1"])
    await send("https://wiki.example:8443/a?b=c", sent := [])
    assert str(sent[0].url) == "https://8.8.8.8:8443/a?b=c"
    assert sent[0].headers["host"] == "wiki.example:8443"
    assert sent[0].extensions["sni_hostname"] == "wiki.example"


async def test_one_private_answer_refuses_the_host():
    Resolver(["8.8.8.8", "10.0.0.1"])
    with pytest.raises(httpx.ConnectError, match="not a public address"):
        await send("http://wiki.example/", sent := [])
    assert sent == []


async def test_the_other_family_is_tried_next():
    six = ["2606:4700::1", "2606:4700::2", "2606:4700::3"]
    Resolver([*six, "8.8.8.8"])
    await send("http://wiki.example/", sent := [], dead=six)
    assert [request.url.host for request in sent] == [six[0], "8.8.8.8"]


async def test_an_unknown_name():
    Resolver()
    with pytest.raises(httpx.ConnectError, match="no host has that name"):
        await send("http://wiki.example/", [])
