"""`serve --capture`: watches the server at each of its seams, and hands what passes to a `Writer`."""

import itertools
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from pathlib import Path
from typing import cast

import httpx
import msgspec
import trio

from mineclawd_net import __version__, ambient
from mineclawd_net.capture import disk, lanes, records
from mineclawd_net.capture.lines import LineEncoder
from mineclawd_net.capture.masking import Mask
from mineclawd_net.capture.responses import Body
from mineclawd_net.capture.writer import Writer
from mineclawd_net.errors import UserError
from mineclawd_net.link.connection import LinkClosed
from mineclawd_net.redaction import MASK
from mineclawd_net.server.service import Options, Server, open_server
from mineclawd_net.store.settings import SETTINGS
from mineclawd_net.store.values import URL_SECRET
from mineclawd_net.text import printable
from mineclawd_net.wire.frames import Frame

CLOCK_DRIFT_MS = 1_000
LARGE_BYTES = 16 * 1024
"""Smaller reads are counted together, and left to the writer's thread to shrink."""
KEPT_HEADERS = (
    "content-type",
    "content-encoding",
    "location",
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
)
"""All that the server reads. Others can hold cookies and the names of accounts."""


@asynccontextmanager
async def open_recorded_server(options: Options, path: Path) -> AsyncIterator[Server]:
    """`open_server`, with a capture in `path`. The file must be new, and goes if no server starts."""
    roots = list(dict.fromkeys(root.resolve() for root in options.game_dirs))
    recorder = _Recorder(path)
    watcher = disk.Watcher(roots, recorder.now, recorder.add)
    watching, recording = disk.watcher.set(watcher), ambient.current.set(recorder)
    server = None
    try:
        async with open_server(options, recorder.tap) as server:
            watcher.serving()
            recorder.encoder.redactors = [game.dir.redact for game in server.games]
            for game in server.games:
                root, (name, secret) = game.dir.root, game.dir.identity
                recorder.add(
                    records.Game(recorder.now(), roots.index(root), name, printable(str(root)), secret)
                )
            try:
                yield server
            finally:
                recorder.add(records.Stopping(recorder.now()))
    finally:
        ambient.current.reset(recording)
        disk.watcher.reset(watching)
        recorder.writer.close()
        if server is None:
            path.unlink(missing_ok=True)  # noqa: ASYNC240


def public_url(url: httpx.URL) -> str:
    return URL_SECRET.sub(MASK, str(url))


class _Recorder(ambient.Ambient):
    def __init__(self, path: Path) -> None:
        # Unlike `trio.current_time`, this can be read in any thread.
        self.clock = trio.lowlevel.current_clock().current_time
        self._start = self.clock()
        self._start_ms = super().now_ms()
        self._links, self._requests = itertools.count(1), itertools.count(1)
        self._mask = mask = Mask()
        keys = {
            each.variable: os.environ.get(each.variable, "").strip() for each in SETTINGS if each.variable
        }
        variables = {name: mask.learn(key) for name, key in keys.items() if key}
        header = records.Header(
            version=records.VERSION, program=__version__, started_ms=self._start_ms, variables=variables
        )
        self.encoder = LineEncoder(mask)
        self.writer = Writer(path, header, self.encoder)
        self.add = self.writer.add

    def now(self) -> float:
        return self._elapsed(self.clock())

    def _elapsed(self, clock_time: float) -> float:
        return int((clock_time - self._start) * 1e6) / 1e6

    def tap(self, peer: str) -> _Tap:
        link = next(self._links)
        self.add(records.Opened(self.now(), link, peer))
        return _Tap(self, link)

    def now_ms(self) -> int:
        now_ms, time = super().now_ms(), self.now()
        if abs(now_ms - self._start_ms - time * 1000) > CLOCK_DRIFT_MS:
            self._start_ms = now_ms - round(time * 1000)
            self.add(records.Clock(time, now_ms))
        return now_ms

    def random_hex(self, digits: int) -> str:
        value, (game, player) = super().random_hex(digits), lanes.current.get()
        self.add(records.Drawn(self.now(), value, game=game, player=player))
        return value

    async def wait_for[T](
        self, name: str, work: Callable[[], Awaitable[T]], result: type[T] | None = None, question: str = ""
    ) -> T:
        game, player = lanes.current.get()
        record = records.Worked(0, self.now(), name, question, game=game, player=player)
        # Where the result is kept, the files behind it are not: they are jars and logs.
        watching = disk.watcher.set(None) if result else None
        try:
            value = await work()
            if result:
                record.result = msgspec.json.encode(value).decode()
            return value
        except UserError as error:
            record.error = printable(str(error))
            raise
        except trio.Cancelled:
            record.cancelled = True
            raise
        finally:
            if watching:
                disk.watcher.reset(watching)
            record.t = self.now()
            self.add(record, len(record.result))

    async def exchange(self, transport: httpx.AsyncBaseTransport, request: httpx.Request) -> httpx.Response:
        number, (game, player) = next(self._requests), lanes.current.get()
        url, body = public_url(request.url), request.content
        self.add(
            records.Request(self.now(), number, request.method, url, body, game=game, player=player),
            len(body),
        )
        try:
            response = await transport.handle_async_request(request)
        except BaseException as error:
            self.add(records.Ended(self.now(), number, *_ending(error)))
            raise
        headers = {name: value for name, value in response.headers.items() if name in KEPT_HEADERS}
        self.add(records.Response(self.now(), number, response.status_code, headers))
        is_compressed = headers.get("content-encoding", "identity") != "identity"
        self.add(kept := Body(number, self._mask, is_compressed, self._elapsed))
        response.stream = _Stream(self, kept, cast(httpx.AsyncByteStream, response.stream))
        return response

    def reading(self, response: httpx.Response) -> AbstractContextManager[ambient.Witness]:
        return cast(_Stream, response.stream).reading()


def _ending(error: BaseException) -> tuple[str, str]:
    return (
        (type(error).__name__, printable(str(error)))
        if isinstance(error, Exception)
        else (records.ABANDONED, "")
    )


class _Stream(httpx.AsyncByteStream):
    def __init__(self, recorder: _Recorder, kept: Body, stream: httpx.AsyncByteStream) -> None:
        self._recorder = recorder
        self._clock = recorder.clock
        self._kept = kept
        self._stream = stream
        self._uncounted_bytes = 0
        self._has_ended = False

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    @contextmanager
    def reading(self) -> Iterator[ambient.Witness]:
        try:
            yield self._keep
        except Exception as error:
            self._end(*_ending(error))
            raise
        self._end(records.COMPLETE)

    async def aclose(self) -> None:
        self._end(records.ABANDONED)
        await self._stream.aclose()

    def _keep(self, data: bytes) -> None:
        self._kept.reads.append((self._clock(), data))
        self._uncounted_bytes += len(data)
        if self._uncounted_bytes > LARGE_BYTES:
            saved = self._kept.shrink() if len(data) > LARGE_BYTES and b"\n" in data else 0
            self._recorder.writer.count(max(self._uncounted_bytes - saved, 0))
            self._uncounted_bytes = 0

    def _end(self, how: str, message: str = "") -> None:
        if not self._has_ended:
            self._has_ended = True
            self._recorder.add(records.Ended(self._recorder.now(), self._kept.id, how, message))


class _Tap:
    def __init__(self, recorder: _Recorder, link: int) -> None:
        self._add, self._now, self._link = recorder.add, recorder.now, link

    def received(self, frame: Frame) -> None:
        lanes.enter(frame)
        record = records.Framed(self._now(), self._link, "relay", frame.player, frame.channel, frame.body)
        self._add(record, len(frame.body))

    def sent(self, frames: bytes) -> None:
        self._add(records.Frames(self._now(), self._link, frames), len(frames))

    def closed(self, reason: LinkClosed) -> None:
        self._add(records.Closed(self._now(), self._link, str(reason), reason.code))
