"""A small real HTTP/1.1 server on loopback, on which stand-ins for outside services are built."""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl

import h11
import msgspec
import trio

from mineclawd_net.tasks import background

MAX_REQUEST_BYTES = 64 * 1024 * 1024
_HOST = "127.0.0.1"


class Exchange:
    """One request, and the means to answer it: `respond`, or `start` and then `write` for each chunk."""

    def __init__(self, stream: trio.abc.Stream, http: h11.Connection, head: h11.Request, body: bytes) -> None:
        self._stream = stream
        self._http = http
        self.method = head.method.decode()
        self.target = head.target.decode()
        self.path, _, query = self.target.partition("?")
        self.query = dict(parse_qsl(query))
        self.headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
        """By lower-case name."""
        self.body = body

    def json(self) -> Any:
        return msgspec.json.decode(self.body)

    async def respond(self, status: int, body: Any = b"", headers: Mapping[str, str] | None = None) -> None:
        """Send a whole response. A body that is neither bytes nor text is sent as JSON."""
        fields = {name.lower(): value for name, value in (headers or {}).items()}
        if isinstance(body, str):
            body = body.encode()
        elif not isinstance(body, bytes):
            body = msgspec.json.encode(body)
            fields.setdefault("content-type", "application/json")
        await self.start(status, {"content-length": str(len(body)), **fields})
        await self.write(body)

    async def start(self, status: int = 200, headers: Mapping[str, str] | None = None) -> None:
        """Begin a chunked response, which ends when the handler returns."""
        await self._send(h11.Response(status_code=status, headers=list((headers or {}).items())))

    async def write(self, chunk: bytes) -> None:
        if chunk:
            await self._send(h11.Data(chunk))

    async def abort(self) -> None:
        """Drop the connection without ending the response."""
        await trio.aclose_forcefully(self._stream)

    async def _send(self, event: h11.Event) -> None:
        await self._stream.send_all(self._http.send(event) or b"")


Handler = Callable[[Exchange], Awaitable[None]]


class HttpServer:
    def __init__(self, handler: Handler, port: int, tls: ssl.SSLContext | None) -> None:
        self._handler = handler
        self._tls = tls
        self.port = port
        self.url = f"{'https' if tls else 'http'}://{_HOST}:{port}"
        self.connections = 0
        """How many have been accepted."""
        self.hung_up = trio.Event()
        """Set once a client has left in the middle of a response. Its handler is cancelled."""

    async def serve_connection(self, stream: trio.abc.Stream) -> None:
        self.connections += 1
        if self._tls:
            stream = trio.SSLStream(stream, self._tls, server_side=True, https_compatible=True)
        http = h11.Connection(h11.SERVER)
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError, h11.RemoteProtocolError):
            while exchange := await _read_request(stream, http):
                async with background() as nursery:
                    nursery.start_soon(self._watch_client, stream, http, nursery.cancel_scope)
                    await self._answer(exchange)
                if http.our_state is not h11.SEND_BODY or http.trailing_data[1]:
                    return
                await stream.send_all(http.send(h11.EndOfMessage()) or b"")
                if http.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                    return
                http.start_next_cycle()

    async def _answer(self, exchange: Exchange) -> None:
        try:
            await self._handler(exchange)
        except trio.BrokenResourceError:
            self.hung_up.set()

    async def _watch_client(
        self, stream: trio.abc.Stream, http: h11.Connection, answering: trio.CancelScope
    ) -> None:
        try:
            data = bytes(await stream.receive_some())
        except trio.BrokenResourceError:
            data = b""
        except trio.ClosedResourceError:
            return
        http.receive_data(data)
        if not data:
            self.hung_up.set()
            answering.cancel()


async def _read_request(stream: trio.abc.Stream, http: h11.Connection) -> Exchange | None:
    head, body = None, bytearray()
    while len(body) <= MAX_REQUEST_BYTES:
        event = http.next_event()
        if event is h11.NEED_DATA:
            http.receive_data(bytes(await stream.receive_some()))
        elif isinstance(event, h11.Request):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
        else:
            return Exchange(stream, http, head, bytes(body)) if head else None
    return None


@asynccontextmanager
async def serve_http(
    handler: Handler, *, tls: ssl.SSLContext | None = None, port: int = 0
) -> AsyncIterator[HttpServer]:
    """Answer requests with `handler` until the block ends. A handler that sends nothing drops the client."""
    listeners = await trio.open_tcp_listeners(port, host=_HOST)
    server = HttpServer(handler, listeners[0].socket.getsockname()[1], tls)
    async with background() as nursery:
        await nursery.start(trio.serve_listeners, server.serve_connection, listeners)
        yield server
