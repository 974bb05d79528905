"""The stand-in model service, a process of its own. It writes one event at a time, and notes when.

It shares the machine with what is measured, so it is a bare loop over sockets.
"""

import heapq
import itertools
import re
import selectors
import socket
import ssl
import sys
import time
from collections import Counter
from collections.abc import Iterator

import msgspec

from tools.bench import events, samples
from tools.bench.answers import Order, tokens

LIFETIME_S = 900
FULL_SOCKET_PAUSE_S = 0.002
BYTES_A_TOKEN = 4
TITLE = ("Watch", "tower", " north", " of", " spawn")

_STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nDate: Mon, 21 Sep 2026 14:13:20 GMT\r\n"
    b"Content-Type: text/event-stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n"
    b"Connection: keep-alive\r\nx-request-id: req_5f0c2a9e7b1d4c38a6e0f3b2d9c81a47\r\n"
    b"x-ratelimit-limit-requests: 10000\r\nx-ratelimit-remaining-requests: 9999\r\n"
    b"x-ratelimit-limit-tokens: 30000000\r\nx-ratelimit-remaining-tokens: 29996000\r\n"
    b"Strict-Transport-Security: max-age=31536000; includeSubDomains; preload\r\n"
    b"X-Content-Type-Options: nosniff\r\n\r\n"
)
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

Writes = Iterator[bytes | float]
"""What to write, and between the writes the times to wait for."""


class Report(msgspec.Struct):
    """The answer to `GET /report`."""

    written: dict[int, list[float]] = {}
    """By order, when each token was written. The monotonic clock is the same in every process."""
    first_request: str = ""


class Model:
    def __init__(self) -> None:
        self._report = Report()
        self._rounds: Counter[int] = Counter()

    def respond(self, head: bytes, body: bytes) -> Writes:
        path = head.split()[1]
        order = Order.last_in(body)
        read = len(body) // BYTES_A_TOKEN
        if path == b"/report":
            yield _whole("application/json", msgspec.json.encode(self._report))
        elif path.startswith(b"/page/"):
            yield _whole("text/html; charset=utf-8", samples.page(int(path.split(b"/")[2])))
        elif b":generateContent" in path:
            yield _whole("application/json", events.vertex_whole("".join(TITLE), read, len(TITLE)).encode())
        elif order is None:
            yield from (_STREAM_HEAD, events.OPENAI_START, *map(events.openai_token, TITLE))
            yield from events.openai_end("stop", read, len(TITLE))
        else:
            self._report.first_request = self._report.first_request or body.decode()
            yield time.monotonic() + order.think_ms / 1000
            yield _STREAM_HEAD
            if self._rounds[order.id] < order.rounds:
                yield from self._call(order, head, read)
            else:
                yield from self._answer(order, read, is_vertex=b"alt=sse" in path)

    def _call(self, order: Order, head: bytes, read: int) -> Writes:
        self._rounds[order.id] += 1
        number = self._rounds[order.id]
        call_id = f"call_{order.id:012}{number:012}"
        yield events.OPENAI_START
        if order.page_bytes:
            host = head.lower().partition(b"host: ")[2].split()[0].decode()
            url = f"http://{host}/page/{order.page_bytes}/{order.id}"
            yield from events.openai_call(call_id, "fetch_url", {"url": url})
        else:
            yield from events.openai_call(call_id, "execute-command", {"command": samples.command(number)})
        yield from events.openai_end("tool_calls", read, 20)

    def _answer(self, order: Order, read: int, *, is_vertex: bool) -> Writes:
        written = self._report.written[order.id] = []
        encode = events.vertex_token if is_vertex else events.openai_token
        if not is_vertex:
            yield events.OPENAI_START
        start = time.monotonic()
        for number, token in enumerate(tokens(order.tokens, plain=bool(order.plain))):
            if number:
                yield start + number / order.rate if order.rate else written[-1]
            written.append(time.monotonic())
            yield encode(token)
        yield from (
            events.vertex_end(read, order.tokens)
            if is_vertex
            else events.openai_end("stop", read, order.tokens)
        )


def _whole(kind: str, body: bytes) -> bytes:
    return f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class Connection:
    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected
        self._received = bytearray()
        self._writes: Writes = iter(())
        self._unsent = memoryview(b"")

    def read(self, model: Model) -> bool:
        """Whether a whole request has come."""
        try:
            while data := self.socket.recv(1 << 18):
                self._received += data
            raise ConnectionResetError
        except _WOULD_BLOCK:
            pass
        end = self._received.find(b"\r\n\r\n")
        length = _LENGTH.search(self._received, 0, end)
        if end < 0 or len(self._received) < end + 4 + (int(length[1]) if length else 0):
            return False
        head, _, body = bytes(self._received).partition(b"\r\n\r\n")
        self._received = bytearray()
        self._writes = model.respond(head, body)
        return True

    def write(self) -> float | None:
        """When to call again, if the response is not over."""
        while True:
            if not self._unsent:
                step = next(self._writes, None)
                if not isinstance(step, bytes):
                    return step
                self._unsent = memoryview(step)
            try:
                self._unsent = self._unsent[self.socket.send(self._unsent) :]
            except _WOULD_BLOCK:
                return time.monotonic() + FULL_SOCKET_PAUSE_S
            except OSError:
                return None


def serve(listener: socket.socket, tls: ssl.SSLContext | None) -> None:
    model, selector, arrivals = Model(), selectors.DefaultSelector(), itertools.count()
    selector.register(listener, selectors.EVENT_READ)
    due: list[tuple[float, int, Connection]] = []
    end = time.monotonic() + LIFETIME_S
    while (now := time.monotonic()) < end:
        for key, _ in selector.select((due[0][0] if due else end) - now):
            if key.data is None:
                accepted = _accept(listener, tls)
                selector.register(accepted, selectors.EVENT_READ, Connection(accepted))
                continue
            try:
                if key.data.read(model):
                    heapq.heappush(due, (now, next(arrivals), key.data))
            except OSError:
                selector.unregister(key.fileobj)
                key.data.socket.close()
        now = time.monotonic()
        while due and due[0][0] <= now:
            _, arrival, connection = heapq.heappop(due)
            if (again := connection.write()) is not None:
                heapq.heappush(due, (again, arrival, connection))


def _accept(listener: socket.socket, tls: ssl.SSLContext | None) -> socket.socket:
    accepted, _ = listener.accept()
    accepted.setblocking(False)
    accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return tls.wrap_socket(accepted, server_side=True, do_handshake_on_connect=False) if tls else accepted


def main(pem: str = "") -> None:
    tls = None
    if pem:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(pem)
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        print(listener.getsockname()[1], flush=True)
        serve(listener, tls)


if __name__ == "__main__":
    main(*sys.argv[1:])
