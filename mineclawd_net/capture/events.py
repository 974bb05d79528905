"""What a capture shows, whichever kind of file it came from. Times are seconds since the Unix epoch."""

from enum import StrEnum
from uuid import UUID

from msgspec import Struct

from mineclawd_net.wire.bridge import Challenge, Goodbye, Hello, Ping, Pong, Welcome
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import Frame
from mineclawd_net.wire.message import Message, Sender

LINK_MESSAGES = (Challenge, Hello, Welcome, Goodbye, Ping, Pong)
"""These are about the link itself, and no player's."""


class Side(StrEnum):
    SERVER = "server"
    RELAY = "relay"
    CLIENT = "client"
    """A game client, in a Minecraft connection."""

    @property
    def sender(self) -> Sender:
        return Sender.SERVER if self is Side.SERVER else Sender.RELAY


class Flag(Struct, frozen=True):
    """A numbered rule of the protocol that was broken, and how."""

    rule: str
    text: str


class Packet(Struct):
    """A frame, or a plugin message of a Minecraft connection. `Follower` fills in the last three fields."""

    time: float
    link: int
    side: Side
    frame: Frame
    message: Message | None
    """None on an unknown channel, and if there is an `error`."""
    error: str = ""
    name: str = ""
    request: str = ""
    flags: tuple[Flag, ...] = ()

    @classmethod
    def read(cls, time: float, link: int, side: Side, frame: Frame, name: str = "") -> Packet:
        try:
            return cls(time, link, side, frame, frame.message(), "", name)
        except ProtocolError as error:
            return cls(time, link, side, frame, None, str(error), name)

    @property
    def player(self) -> UUID:
        return self.frame.player


class Exchange(Struct):
    """A finished request to a model, a web service or RCON."""

    time: float
    player: UUID
    what: str
    outcome: str
    started: float
    first_byte: float | None = None
    name: str = ""
    request: str = ""


class Happening(StrEnum):
    OPENED = "opened"
    """A bridge link, seen from its first byte."""
    LOGIN = "login"
    """A Minecraft connection, seen from its first byte."""
    CLOSED = "closed"
    GAP = "gap"
    ENCRYPTED = "encrypted"
    UNREADABLE = "unreadable"
    CUT = "cut"

    @property
    def hides_packets(self) -> bool:
        return self not in (Happening.OPENED, Happening.LOGIN, Happening.CLOSED)


class Note(Struct):
    """Something that happened to a link, or to the file if `link` is 0."""

    time: float
    link: int
    kind: Happening
    text: str
    flags: tuple[Flag, ...] = ()


type Event = Packet | Exchange | Note
