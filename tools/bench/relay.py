"""A game link with any number of players, which notes when each piece of text arrives.

DELTAs are cut out of the bytes by hand, so that the relay takes little CPU from what it measures.
"""

import select
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from uuid import UUID

from mineclawd_net.store.bridge_file import read_bridge_file
from mineclawd_net.wire import bridge, channels
from mineclawd_net.wire.frames import NIL, Frame, encode
from mineclawd_net.wire.handshake import make_hello
from mineclawd_net.wire.message import Message

PATIENCE_S = 120
FACTS = {
    "minecraft": "1.20.1",
    "loader": "fabric",
    "kubejs": "2001.6.5",
    "tool_status": "json",
    "receipts": "true",
}

_STREAM = channels.StreamEvent.channel.encode()
_CHANNEL_AT = 17
_EVENT_AT = _CHANNEL_AT + len(_STREAM) + 1 + len(str(NIL))
_RESULT_LINES: dict[str, tuple[str, ...]] = {
    bridge.Method.RUN_COMMAND: ("Successfully filled 32 block(s)",),
    bridge.Method.DESCRIBE_PLAYER: ("minecraft:overworld", "128 92 -340", "creative"),
}


class Broken(Exception):
    """The run went wrong, so its figures would mean nothing."""


@dataclass(eq=False)
class Player:
    id: UUID
    updates: list[tuple[float, bytes]] = field(default_factory=list)
    """Each DELTA's time and text."""
    typed_at: float = 0
    answered_at: float = 0
    """When the last command's receipt, or the last suggestions, came."""
    done_at: float = 0
    error: str = ""
    last_chat: bytes = b""


def player_id(number: int) -> UUID:
    return UUID(int=number + 1, version=4)


class Relay:
    def __init__(self, root: Path) -> None:
        found = read_bridge_file(root)
        assert found
        self._found = found
        self._socket = socket.create_connection((found.host, found.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._players: dict[bytes, Player] = {}
        self._buffer = b""
        self._is_welcome = False
        self.unanswered = 0
        self.finished = 0
        """How many DONEs have come."""
        self.run(lambda: self._is_welcome)

    def close(self) -> None:
        self._socket.close()

    def join(self, count: int, *, overlay: bool = True) -> list[Player]:
        players = []
        for number in range(len(self._players), len(self._players) + count):
            player = self._players[player_id(number).bytes] = Player(player_id(number))
            players.append(player)
            self._send(bridge.Join(f"Player{number}"), player.id)
            if overlay:
                self._send(channels.ClientReady(True), player.id)
            self.complete(player, "mclawd ")
        self.run(lambda: not self.unanswered)
        return players

    def type(self, player: Player, line: str) -> None:
        self._ask(player, bridge.Command(4, "", line))

    def complete(self, player: Player, line: str) -> None:
        self._ask(player, bridge.Suggest(1, 4, line))

    def run(self, until: Callable[[], object], plan: Iterable[tuple[float, Player, str]] = ()) -> None:
        """Read, and type each line of `plan` at its second from now, until the condition holds."""
        start, steps = time.monotonic(), deque(plan)
        while steps or not until():
            elapsed = time.monotonic() - start
            if elapsed > PATIENCE_S:
                raise Broken(f"the server had not finished after {PATIENCE_S} s")
            while steps and steps[0][0] <= elapsed:
                self.type(*steps.popleft()[1:])
            if select.select([self._socket], [], [], steps[0][0] - elapsed if steps else 0.05)[0]:
                self._read()

    def idle(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.run(lambda: time.monotonic() > end)

    def _ask(self, player: Player, message: Message) -> None:
        self.unanswered += 1
        player.typed_at = time.monotonic()
        self._send(message, player.id)

    def _send(self, message: Message, player: UUID) -> None:
        self._socket.sendall(encode(message, player))

    def _read(self) -> None:
        received = self._socket.recv(1 << 20)
        now = time.monotonic()
        if not received:
            raise Broken("the server closed the link")
        data, at = self._buffer + received, 0
        while (bounds := _sized(data, at)) and bounds[1] <= len(data):
            start, at = bounds
            player = self._players.get(data[start : start + 16])
            is_stream = data.startswith(_STREAM, start + _CHANNEL_AT)
            if player and is_stream and data[start + _EVENT_AT] == channels.Event.DELTA:
                text = _sized(data, start + _EVENT_AT + 1)
                assert text
                player.updates.append((now, data[text[0] : at]))
            else:
                self._take(Frame.parse(data[start:at]), player or Player(NIL), now)
        self._buffer = data[at:]

    def _take(self, frame: Frame, player: Player, now: float) -> None:
        if frame.channel == bridge.Chat.channel:
            player.last_chat = frame.body
            return
        match message := frame.message():
            case bridge.Challenge():
                game, secret = self._found.game, self._found.secret
                self._send(make_hello(message, game, secret, FACTS, bridge.Method), NIL)
            case bridge.Welcome():
                self._is_welcome = True
            case bridge.Ping(token):
                self._send(bridge.Pong(token), NIL)
            case bridge.Call(id=call_id, method=method):
                result = bridge.Result(call_id, bridge.Status.DONE, 32, _RESULT_LINES.get(method, ()))
                self._send(result, frame.player)
            case bridge.Receipt(accepted=False):
                raise Broken(f"a command was refused: {bridge.Chat.parse(player.last_chat).plain}")
            case bridge.Receipt() | bridge.Suggestions():
                self.unanswered -= 1
                player.answered_at = now
            case channels.StreamEvent(event=channels.Event.ERROR, text=text):
                player.error = text
            case channels.StreamEvent(event=channels.Event.DONE):
                self.finished += 1
                player.done_at = now


def _sized(data: bytes, at: int) -> tuple[int, int] | None:
    """The start and end of what lies behind the VarInt at `at`, if all of the VarInt has come."""
    size = shift = 0
    for byte in data[at : at + 3]:
        size |= (byte & 0x7F) << shift
        shift += 7
        at += 1
        if byte < 0x80:
            return at, at + size
    return None
