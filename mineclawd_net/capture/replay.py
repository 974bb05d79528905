"""Runs the real server against a recording, under a clock that moves only from one input to the next.

After each input the server runs until it has nothing left to do. So it meets the inputs in the recorded
order, however fast or busy this machine is.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import trio
import trio.testing

from mineclawd_net import __version__, ambient, threads
from mineclawd_net.capture import records
from mineclawd_net.capture.recording import Recording
from mineclawd_net.capture.relay import PlayedLink
from mineclawd_net.capture.scratch import Scratch
from mineclawd_net.capture.supplier import Supplier
from mineclawd_net.errors import UsageError
from mineclawd_net.server.service import Options, open_server
from mineclawd_net.store.settings import SETTINGS
from mineclawd_net.tasks import background

MAX_GAMES = 1_000
ARRIVES_WITHIN_S = 5
"""In real time. A server that is not reading a link by then has already gone another way."""
POLL_S = 0.001
SAME_READ_WITHIN_S = 0.0005
"""Frames this close together came in one read, with no chance for the server to act between them."""


class Replayed(NamedTuple):
    output: list[records.Record]
    """What the server sent and asked, in the form of a recording."""
    renamed: dict[str, str]
    """The paths, addresses and version of this run, with those of the recorded one."""


def replay(recording: Recording) -> Replayed:
    if len(recording.games) > MAX_GAMES:
        raise UsageError(f"A capture of over {MAX_GAMES:,} games cannot be replayed.")
    with tempfile.TemporaryDirectory(prefix="mineclawd-replay-") as folder, _keys(recording.header.variables):
        scratches: dict[int, Scratch] = {}
        for number, game in recording.games.items():
            scratches[number] = Scratch(Path(folder).resolve() / f"game{len(scratches)}.dir", game.name)
            scratches[number].prepare(recording.first_found(number))
        clock = trio.testing.MockClock()
        return trio.run(_Replay(recording, scratches, clock).run, clock=clock)


@contextmanager
def _keys(stand_ins: Mapping[str, str]) -> Iterator[None]:
    """The server must find the recorded stand-ins in its environment, and not this user's keys."""
    names = [setting.variable for setting in SETTINGS if setting.variable]
    own = {name: os.environ.pop(name) for name in names if name in os.environ}
    os.environ.update({name: stand_ins[name].replace("\0", "") for name in names if name in stand_ins})
    try:
        yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(own)


class _Replay:
    def __init__(
        self, recording: Recording, scratches: dict[int, Scratch], clock: trio.testing.MockClock
    ) -> None:
        self._recording = recording
        self._scratches = scratches
        self._clock = clock
        self._output: list[records.Record] = []
        self._supplier = Supplier(recording, clock.current_time, self._output)
        self._stop = trio.Event()
        self._renamed = {str(scratches[number].root): game.root for number, game in recording.games.items()}
        self._renamed[f"mineclawd-net {__version__}"] = f"mineclawd-net {recording.header.program}"
        secrets = {scratch.name: scratch.secret for scratch in scratches.values()}
        self._links: dict[int, PlayedLink] = {}
        for record in recording.records:
            if isinstance(record, records.Opened):
                self._links[record.link] = PlayedLink(record.link, secrets, clock.current_time, self._output)
            elif (
                isinstance(record, records.Framed) and record.side == "server" and record.link in self._links
            ):
                self._links[record.link].expect(record)
        self._dialling = PlayedLink(0, {}, clock.current_time, [])

    async def run(self) -> Replayed:
        ambient.current.set(self._supplier)
        self._clock.jump(min(game.t for game in self._recording.games.values()))
        async with background() as tasks:
            port = await tasks.start(self._serve)
            try:
                await self._play(tasks, port)
                return Replayed(self._output.copy(), self._renamed)
            finally:
                self._supplier.hold_nothing_back()
                self._clock.autojump_threshold = POLL_S

    async def _serve(self, task_status: trio.TaskStatus[int]) -> None:
        options = Options([scratch.root for scratch in self._scratches.values()], "127.0.0.1", 0)
        async with open_server(options, self._accepted) as server:
            for game, recorded in zip(server.games, self._recording.games.values(), strict=True):
                game.dir.redact.learn([recorded.stand_in])
            task_status.started(server.port)
            await self._stop.wait()

    def _accepted(self, peer: str) -> PlayedLink:
        link, self._dialling = self._dialling, PlayedLink(0, {}, self._clock.current_time, [])
        link.peer = peer
        return link

    async def _play(self, tasks: trio.Nursery, port: int) -> None:
        await self._settle()
        inputs = self._recording.inputs()
        for record, following in zip(inputs, [*inputs[1:], None], strict=False):
            if isinstance(record, records.Clock):
                self._supplier.deliver(record)
            elif isinstance(record, records.File):
                if record.folder in self._scratches:
                    self._scratches[record.folder].put(record)
            else:
                await self._advance_to(record.t)
                link = self._deliver(record, tasks, port)
                if not _came_together(record, following):
                    await self._settle(lambda: not link or link.has_arrived)  # noqa: B023
                if link and isinstance(record, records.Opened) and link.peer:
                    self._renamed[f"at {link.peer} "] = f"at {record.peer} "
        await self._advance_to(self._recording.records[-1].t)

    def _deliver(self, record: records.Record, tasks: trio.Nursery, port: int) -> PlayedLink | None:
        match record:
            case records.Opened():
                self._dialling = self._links[record.link]
                tasks.start_soon(self._dialling.run, port)
                return self._dialling
            case records.Framed() if link := self._links.get(record.link):
                link.send(record)
                return link
            case records.Closed() if link := self._links.get(record.link):
                link.close()
                return link
            case records.Response() | records.Chunk() | records.Ended() | records.Worked():
                self._supplier.deliver(record)
            case records.Stopping():
                self._stop.set()
        return None

    async def _advance_to(self, moment: float) -> None:
        """Let each timer on the way go off at its own time."""
        while (left := moment - self._clock.current_time()) > 1e-9:
            next_timer = trio.lowlevel.current_statistics().seconds_to_next_deadline
            self._clock.jump(min(left, max(next_timer, 0) + 1e-7))
            if next_timer <= left:
                await self._settle()

    async def _settle(self, has_arrived: Callable[[], bool] = lambda: True) -> None:
        give_up_at = time.monotonic() + ARRIVES_WITHIN_S
        await trio.testing.wait_all_tasks_blocked()
        while (
            self._supplier.processes
            or threads.are_busy()
            or trio.to_thread.current_default_thread_limiter().borrowed_tokens
            or not (has_arrived() or time.monotonic() > give_up_at)
        ):
            await trio.testing.wait_all_tasks_blocked(POLL_S)


def _came_together(record: records.Record, following: records.Record | None) -> bool:
    if not following or following.t - record.t > SAME_READ_WITHIN_S:
        return False
    if isinstance(record, records.Chunk) and isinstance(following, records.Chunk):
        return True
    return (
        isinstance(record, records.Framed)
        and isinstance(following, records.Framed)
        and record.link == following.link
    )
