"""Follows a Minecraft connection far enough to take MineClawd's plugin messages out of it."""

import zlib
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

from mineclawd_net.capture.framing import varint_at
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.frames import NIL, Frame

MAX_INFLATED_BYTES = 8_388_608

_NAMESPACE = b"mineclawd:"
_FORGE_WRAPPER = b"architectury:network"
_ENCRYPTION_REQUEST, _LOGIN_SUCCESS, _SET_COMPRESSION = 1, 2, 3
_WRAPPED = 1 + len(_FORGE_WRAPPER)

HEADS = (2, 3, 2 + _WRAPPED, 3 + _WRAPPED)
"""Before a channel's name: its size, the packet's id, perhaps a compression mark, perhaps Forge's wrapper."""


class Version(NamedTuple):
    name: str
    clientbound_id: int
    serverbound_id: int
    length_prefixes: int
    """Architectury 13 wraps a body as a byte array, twice."""


VERSIONS = {763: Version("1.20.1", 0x17, 0x0D, 0), 767: Version("1.21.1", 0x19, 0x12, 2)}


class Encrypted(Exception):
    """The server has asked for encryption."""


def is_login(unit: bytes) -> bool:
    """Whether this is the handshake of a client that goes on to log in: version, address, port and intent."""
    try:
        _, at = _array_at(unit, varint_at(unit, 1)[1])
    except IndexError, ProtocolError:
        return False
    return unit[0] == 0 and unit[at + 2 :] in (b"\x02", b"\x03")


class Minecraft:
    """What both directions of a connection share."""

    def __init__(self, version: Version) -> None:
        self.version = version
        self.player = NIL
        self.name = ""
        self._compressed = False
        # Configuration counts as play: none of its packets has the id of play's custom payload.
        self.playing = False

    @classmethod
    def guess(cls, unit: bytes) -> tuple[Minecraft, bool] | None:
        """For a connection whose login was not captured: what fits a plugin message that was not deflated.

        The flag says whether the server sent it.
        """
        for version in VERSIONS.values():
            for from_server in (True, False):
                connection = cls(version)
                connection._compressed, connection.playing = unit.startswith(b"\0"), True
                with suppress(ProtocolError):
                    if (frame := connection.read(unit, from_server)) and frame.message():
                        return connection, from_server
        return None

    def read(self, unit: bytes, from_server: bool) -> Frame | None:
        """The MineClawd message in a packet, if it has one. Raises `Encrypted` and `ProtocolError`."""
        try:
            if not self.playing:
                if from_server:
                    self._log_in(self._unpack(unit))
                return None
            wanted = self.version.clientbound_id if from_server else self.version.serverbound_id
            # Most of a game's traffic is chunks, which are not worth inflating.
            if self._unpack(unit, 1)[0] != wanted:
                return None
            return self._plugin_message(self._unpack(unit))
        except IndexError, ValueError, zlib.error:
            raise ProtocolError("a Minecraft packet is damaged") from None

    def _unpack(self, unit: bytes, limit: int = MAX_INFLATED_BYTES) -> bytes:
        if not self._compressed:
            return unit
        size, at = varint_at(unit, 0)
        return zlib.decompressobj().decompress(unit[at:], limit) if size else unit[at:]

    def _log_in(self, packet: bytes) -> None:
        if packet[0] == _ENCRYPTION_REQUEST:
            raise Encrypted
        if packet[0] == _SET_COMPRESSION:
            # A negative threshold turns it off.
            self._compressed = varint_at(packet, 1)[0] < 2**31
        elif packet[0] == _LOGIN_SUCCESS:
            self.player = UUID(bytes=packet[1:17])
            self.name = _array_at(packet, 17)[0].decode(errors="replace")
            self.playing = True

    def _plugin_message(self, packet: bytes) -> Frame | None:
        channel, at = _array_at(packet, 1)
        if channel == _FORGE_WRAPPER:
            channel, at = _array_at(packet, at)
        if not channel.startswith(_NAMESPACE):
            return None
        body = packet[at:]
        for _ in range(self.version.length_prefixes):
            body, _ = _array_at(body, 0)
        return Frame(self.player, channel.decode(errors="replace"), body)


def _array_at(data: bytes, at: int) -> tuple[bytes, int]:
    size, at = varint_at(data, at)
    if at + size > len(data):
        raise IndexError
    return data[at : at + size], at + size
