"""The runner's end of the control protocol, through which a relay's test host plays the players."""

from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote, unquote_plus
from uuid import UUID, uuid4

import trio

from mineclawd_net.conformance.case import Broken, NotRun
from mineclawd_net.conformance.trial import Trial
from mineclawd_net.text import ELLIPSIS, cut
from mineclawd_net.wire.message import Message

MAX_LINE_BYTES = 8 * 1024 * 1024
SHOWN_UNITS = 240

Fields = tuple[str, ...]


class Host:
    def __init__(self, stream: trio.SocketStream, trial: Trial) -> None:
        self.stream = stream
        self.online: list[UUID] = []
        self._trial = trial
        self._lines: list[Fields] = []

    async def order(self, *fields: object) -> None:
        """Give an order, after the frames that are queued, and wait until it has been carried out."""
        await self._trial.flush()
        line = " ".join(quote(str(field), safe=":") for field in fields)
        self._trial.evidence.append(f"ordered   {cut(line, SHOWN_UNITS, ELLIPSIS)}")
        with suppress(trio.BrokenResourceError):
            await self.stream.send_all(f"{line}\n".encode())
        answer = await self._take(
            lambda line: line in (("ok",), ("unsupported",)), f"the test host to answer `{fields[0]}`"
        )
        if answer != ("ok",):
            raise NotRun(f"The test host does not support `{fields[0]}`.")

    async def join(self, level: int = 4) -> UUID:
        """Bring a new player online."""
        player = uuid4()
        await self.order("join", player, name_of(player), level)
        self.online.append(player)
        return player

    async def leave(self, player: UUID) -> None:
        self.online.remove(player)
        await self.order("leave", player)

    async def send(self, message: Message, player: UUID) -> None:
        """Have a player's client send a packet."""
        await self.order("packet", player, message.channel, message.build().hex())

    def reports(self, kind: str, player: UUID) -> list[Fields]:
        """What follows the UUID in each such report that has not been taken."""
        return [line[2:] for line in self._lines if line[:2] == (kind, str(player))]

    async def expect(self, kind: str, player: UUID, *fields: object) -> Fields:
        """Take the first report that begins so, and give what follows its UUID."""
        start = (kind, str(player), *map(str, fields))
        what = f"the report `{cut(' '.join(start), SHOWN_UNITS, ELLIPSIS)}`"
        return (await self._take(lambda line: line[: len(start)] == start, what))[2:]

    async def expect_packet(self, message: Message, player: UUID) -> None:
        await self.expect("packet", player, message.channel, message.build().hex())

    async def reset(self) -> None:
        for player in tuple(self.online):
            await self.leave(player)
        self._lines.clear()

    async def read_forever(self) -> None:
        rest = b""
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            async for data in self.stream:
                *lines, rest = (rest + data).split(b"\n")
                for line in lines:
                    text = line.decode(errors="replace").removesuffix("\r")
                    self._trial.evidence.append(f"host      {cut(text, SHOWN_UNITS, ELLIPSIS)}")
                    self._lines.append(tuple(map(unquote_plus, text.split(" "))))
                self._trial.wake()
                if len(rest) > MAX_LINE_BYTES:
                    self._trial.broken = Broken(
                        f"The test host sent a line of over {MAX_LINE_BYTES:,} bytes."
                    )
                    return

    async def _take(self, where: Callable[[Fields], bool], what: str) -> Fields:
        line = await self._trial.until(lambda: next(filter(where, self._lines), None), what)
        self._lines.remove(line)
        return line


def name_of(player: UUID) -> str:
    return f"P{player.hex[:8]}"
