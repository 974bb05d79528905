"""httpx transports for model services: one connection each, reused from round to round.

A single pool would do, but the time that httpcore takes to search one grows with its square.
"""

import importlib.util
import ipaddress
import logging
import ssl
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpcore
import httpx
import trio

from mineclawd_net.llm.diagnosis import Fault
from mineclawd_net.llm.errors import Failure
from mineclawd_net.llm.network import Backend, Connection, httpx_errors
from mineclawd_net.llm.pacing import Pace

MAX_IDLE_LINES = 128
KEEP_ALIVE_S = 60

# At DEBUG it logs response headers, where a redirect can repeat a URL with its key.
logging.getLogger("httpcore").setLevel(logging.INFO)


class Line(httpx.AsyncBaseTransport):
    """At most one connection, to one origin, for one request at a time."""

    def __init__(self, origin: tuple[str, bytes], lines: Lines) -> None:
        self.origin = origin
        self.pace = Pace()
        self._lines = lines
        self._pool: httpcore.AsyncConnectionPool | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        if self._pool is None:
            self._pool = await self._open_pool(url)
        target = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        with httpx_errors():
            answer = await self._pool.handle_async_request(
                httpcore.Request(request.method, target, headers=request.headers.raw, content=request.content)
            )
        return httpx.Response(answer.status, headers=answer.headers, stream=_Body(answer))

    async def aclose(self) -> None:
        if self._pool is not None:
            await self._pool.aclose()

    async def _open_pool(self, url: httpx.URL) -> httpcore.AsyncConnectionPool:
        proxy = proxy_for(url)
        proxy_tls = await self._lines.tls() if proxy and proxy.url.scheme == "https" else None
        return httpcore.AsyncConnectionPool(
            ssl_context=await self._lines.tls() if url.scheme == "https" else None,
            proxy=httpcore.Proxy(str(proxy.url), proxy.raw_auth, ssl_context=proxy_tls) if proxy else None,
            max_connections=1,
            keepalive_expiry=KEEP_ALIVE_S,
            network_backend=Backend(self.pace),
        )


class Lines:
    """Lends out lines, as many as are asked for."""

    def __init__(self) -> None:
        self._idle: list[Line] = []
        self._tls: ssl.SSLContext | None = None
        self._loading_tls = trio.Lock()

    @asynccontextmanager
    async def lend(self, url: httpx.URL) -> AsyncIterator[Line]:
        origin = url.scheme, url.netloc
        line = next((line for line in reversed(self._idle) if line.origin == origin), None)
        if line is None:
            line = Line(origin, self)
        else:
            self._idle.remove(line)
        try:
            yield line
        finally:
            line.pace.ticker = None
            self._idle.append(line)
            if len(self._idle) > MAX_IDLE_LINES:
                await self._idle.pop(0).aclose()

    async def tls(self) -> ssl.SSLContext:
        async with self._loading_tls:
            if self._tls is None:
                try:
                    # Reading the trusted certificates takes tens of milliseconds.
                    self._tls = await trio.to_thread.run_sync(httpx.create_ssl_context)
                except OSError as error:
                    raise Fault(Failure.UNREACHABLE, f"SSL_CERT_FILE cannot be used: {error}") from None
            return self._tls

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()


def proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    """The proxy that the environment names for `url`. Loopback never has one."""
    if _is_loopback(url.host):
        return None
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    try:
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    except ValueError, httpx.InvalidURL:
        raise Fault(Failure.UNREACHABLE, "the proxy variable does not hold a proxy's URL") from None
    if proxy.url.scheme.startswith("socks") and importlib.util.find_spec("socksio") is None:
        raise Fault(Failure.UNREACHABLE, "a SOCKS proxy needs the socksio package")
    return proxy


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


class _Body(httpx.AsyncByteStream):
    def __init__(self, answer: httpcore.Response) -> None:
        self._answer = answer

    def __aiter__(self) -> AsyncIterator[bytes]:
        connection: Connection = self._answer.extensions["network_stream"]
        return connection.body(self._answer)

    async def aclose(self) -> None:
        await self._answer.aclose()
