"""How a channel is declared: one class, whose annotations hold the constructs of its fields."""

from enum import StrEnum
from functools import cache
from typing import Any, ClassVar, Self, cast, get_type_hints

import msgspec
from construct import Construct, ConstructError
from msgspec import Struct

from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.fields import Record


class Sender(StrEnum):
    SERVER = "server"
    RELAY = "relay"
    """Also a terminal, and a game client whose packets a relay forwards."""
    EITHER = "either"


class Message(Struct, frozen=True):
    """The body of a frame."""

    channel: ClassVar[str]
    sender: ClassVar[Sender]

    @classmethod
    def parse(cls, body: bytes) -> Self:
        """Read a bare body. Bytes after the last field are ignored."""
        try:
            return cls(*_layout(cls).parse(body))
        except ConstructError as error:
            raise ProtocolError(f"bad {cls.channel} body: {explain(error)}") from None

    def build(self) -> bytes:
        """The bare body. Nothing is cut here: text over its limit raises `ProtocolError`."""
        try:
            return _layout(type(self)).build(msgspec.structs.astuple(self))
        except ConstructError as error:
            raise ProtocolError(f"cannot send {self.channel}: {explain(error)}", Code.TOO_LARGE) from None


class JsonMessage[Payload](Message, frozen=True):
    """A message with a field `json`. It keeps the text as it came, so it builds back to the same bytes."""

    payload_type: ClassVar[type]

    def payload(self) -> Payload:
        return cast(Payload, from_json(getattr(self, "json", None) or "{}", self.payload_type))


@cache
def fields_of(kind: type[Message]) -> dict[str, Construct]:
    """The constructs of a message's fields, in their order on the wire."""
    hints = get_type_hints(kind, include_extras=True)
    return {name: hints[name].__metadata__[0] for name in kind.__struct_fields__}


@cache
def _layout(kind: Any) -> Record:
    return Record(**fields_of(kind))


def explain(error: ConstructError) -> str:
    """construct's complaint on one line, with the name of the field."""
    where, _, what = str(error).rpartition("\n")
    field = where.partition(" -> ")[2]
    return f"{field}: {what}" if field else what


def to_json(payload: object) -> str:
    return msgspec.json.encode(payload).decode()


def from_json[Payload](text: str, kind: type[Payload]) -> Payload:
    try:
        return msgspec.json.decode(text, type=kind, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ProtocolError(f"bad {kind.__name__} JSON: {error}") from None
