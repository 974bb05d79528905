"""The sockets under httpcore, made so that a stream of tokens costs few wake-ups.

Waking for each token costs far more than parsing it. The game shows one update a tick, so a paced
socket is read once a tick and the kernel gathers the tokens in between. Each read then passes through
TLS and the parsers as one piece.
"""

import socket
import ssl
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import httpcore
import httpx
import trio

from mineclawd_net.llm.framing import ChunkShortcut
from mineclawd_net.llm.pacing import Pace

CONNECT_TIMEOUT_S = 20
READ_BYTES = 64 * 1024
_TLS_RECORD_BYTES = 16 * 1024
_BEHIND_BYTES = 16 * 1024
"""After a read this large the sender is ahead of us, and waiting would only let it pile up."""


class _Socket:
    """A plain socket, since trio's own would go through the scheduler a second time for each read."""

    def __init__(self, connected: socket.socket, pace: Pace) -> None:
        self._socket = connected
        self._socket.setblocking(False)
        self._pace = pace
        self._behind = False

    async def receive(self) -> bytes:
        if self._pace.ticker is None or self._behind:
            await trio.lowlevel.wait_readable(self._socket)
        else:
            await self._pace.ticker.wait()
        while True:
            try:
                data = self._socket.recv(READ_BYTES)
            except BlockingIOError:
                await trio.lowlevel.wait_readable(self._socket)
            else:
                self._behind = len(data) >= _BEHIND_BYTES
                return data

    async def send(self, data: bytes) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        unsent = memoryview(data)
        while unsent:
            try:
                unsent = unsent[self._socket.send(unsent) :]
            except BlockingIOError:
                await trio.lowlevel.wait_writable(self._socket)

    def is_readable(self) -> bool:
        try:
            self._socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True

    def close(self) -> None:
        if self._socket.fileno() >= 0:
            trio.lowlevel.notify_closing(self._socket)
            self._socket.close()


class _Tls:
    """TLS that gives all the records of a read at once. trio's gives one, and so would fall behind."""

    def __init__(self, below: _Socket | _Tls, context: ssl.SSLContext, host: str | None) -> None:
        self._below = below
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self._ended = False

    async def handshake(self) -> None:
        while True:
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                await self._below.send(self._outgoing.read())
                if not (data := await self._below.receive()):
                    raise ConnectionError("it hung up during the TLS handshake") from None
                self._incoming.write(data)
            else:
                await self._below.send(self._outgoing.read())
                return

    async def receive(self) -> bytes:
        records: list[bytes] = []
        while True:
            try:
                while self._incoming.pending and not self._ended:
                    records.append(self._tls.read(_TLS_RECORD_BYTES))
                    self._ended = not records[-1]
            except ssl.SSLWantReadError:
                pass  # The rest of a record is still on its way.
            if records or self._ended:
                return b"".join(records)
            data = await self._below.receive()
            # HTTP's own framing shows a cut response, so a missing close_notify is no error.
            self._ended = not data
            self._incoming.write(data)

    async def send(self, data: bytes) -> None:
        self._tls.write(data)
        await self._below.send(self._outgoing.read())

    def is_readable(self) -> bool:
        return self._ended or self._incoming.pending > 0 or self._below.is_readable()

    def close(self) -> None:
        self._below.close()


class Connection(httpcore.AsyncNetworkStream):
    """Ignores httpcore's timeouts: one watchdog for each request is cheaper than one for each read."""

    def __init__(self, below: _Socket | _Tls) -> None:
        self._below = below
        self._shortcut = ChunkShortcut()

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:  # noqa: ASYNC109
        try:
            return self._shortcut.for_h11(b"") or self._shortcut.for_h11(await self._below.receive())
        except OSError as error:
            raise httpcore.ReadError(str(error)) from error

    async def body(self, answer: httpcore.Response) -> AsyncIterator[bytes]:
        """The body of the response whose head has just been read, in one piece for each read."""
        shortcut = self._shortcut
        # h11 has refused any encoding but chunked.
        shortcut.expect_body(chunked=any(name.lower() == b"transfer-encoding" for name, _ in answer.headers))
        data = b""
        with httpx_errors():
            while shortcut.open:
                if piece := shortcut.take_chunks(data):
                    yield piece
                if shortcut.open and not (data := await self._below.receive()):
                    raise ConnectionError("the connection closed in the middle of the response")
            async for piece in answer.aiter_stream():
                yield piece

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:  # noqa: ASYNC109
        self._shortcut.expect_head()
        try:
            if buffer:
                await self._below.send(buffer)
        except OSError as error:
            raise httpcore.WriteError(str(error)) from error

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,  # noqa: ASYNC109
    ) -> Connection:
        try:
            tls = _Tls(self._below, ssl_context, server_hostname)
            await tls.handshake()
        except BaseException as error:
            self._below.close()
            if isinstance(error, OSError):
                raise httpcore.ConnectError(str(error)) from error
            raise
        return Connection(tls)

    async def aclose(self) -> None:
        self._below.close()

    def get_extra_info(self, info: str) -> Any:
        # httpcore asks this of an idle connection, to learn whether the server has closed it.
        return self._below.is_readable() if info == "is_readable" else None


class Backend(httpcore.AsyncNetworkBackend):
    def __init__(self, pace: Pace) -> None:
        self._pace = pace

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,  # noqa: ASYNC109
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> Connection:
        try:
            with trio.fail_after(CONNECT_TIMEOUT_S):
                stream = await trio.open_tcp_stream(host, port)
        except trio.TooSlowError as error:
            raise httpcore.ConnectError(f"no connection to {host}:{port} in {CONNECT_TIMEOUT_S} s") from error
        except socket.gaierror as error:
            raise httpcore.ConnectError(f"no address was found for {host}") from error
        except OSError as error:
            raise httpcore.ConnectError(f"nothing answers at {host}:{port}") from error
        return Connection(_Socket(socket.socket(fileno=stream.socket.detach()), self._pace))


@contextmanager
def httpx_errors() -> Iterator[None]:
    try:
        yield
    except (httpcore.NetworkError, httpcore.ProtocolError, httpcore.ProxyError) as error:
        # The two libraries give their errors the same names.
        raise getattr(httpx, type(error).__name__)(str(error)) from error
    except OSError as error:
        raise httpx.ReadError(str(error)) from error
