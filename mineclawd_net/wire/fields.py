"""Minecraft's field types, as constructs."""

import codecs
import io
import re
from collections.abc import Iterable
from typing import IO, Any

from construct import (
    Byte,
    Bytes,
    Construct,
    Flag,
    IntegerError,
    RangeError,
    StreamError,
    StringError,
    Subconstruct,
    stream_read,
)

from mineclawd_net.text import units

VARINT_MAX_BYTES = 5

_ENCODED_SURROGATE = re.compile(b"\xed[\xa0-\xbf][\x80-\xbf]?")


def _replace_as_java_does(error: UnicodeError) -> tuple[str, int]:
    # Python's own handler gives three U+FFFD for an encoded surrogate, which would change the length.
    assert isinstance(error, UnicodeDecodeError)
    surrogate = _ENCODED_SURROGATE.match(error.object, error.start)
    return "\ufffd", surrogate.end() if surrogate else error.end


codecs.register_error("java", _replace_as_java_does)


class _Standalone(Construct):
    """No field of ours looks at another, so it does without construct's context, which is slow to make."""

    def parse_stream(self, stream: IO[bytes]) -> Any:
        return self._parse(stream, None, "(parsing)")

    def build(self, value: Any) -> bytes:
        stream = io.BytesIO()
        self._build(value, stream, None, "(building)")
        return stream.getvalue()


class Record(_Standalone):
    """Named fields one after another, as a list of their values."""

    def __init__(self, **fields: Construct) -> None:
        super().__init__()
        self._fields = [(f" -> {name}", field) for name, field in fields.items()]

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> list[Any]:
        return [field._parse(stream, context, path + step) for step, field in self._fields]

    def _build(self, values: Iterable[Any], stream: IO[bytes], context: Any, path: str) -> Iterable[Any]:
        for (step, field), value in zip(self._fields, values, strict=True):
            field._build(value, stream, context, path + step)
        return values


class _VarInt(_Standalone):
    """A signed 32-bit number, seven bits to a byte. construct's own is unsigned and has no end."""

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> int:
        value = 0
        for shift in range(0, 7 * VARINT_MAX_BYTES, 7):
            byte = stream.read(1)
            if not byte:
                raise StreamError("the data ends inside a VarInt", path)
            value |= (byte[0] & 0x7F) << shift
            if byte[0] < 0x80:
                return (value & 0x7FFF_FFFF) - (value & 0x8000_0000)
        raise IntegerError(f"a VarInt is longer than {VARINT_MAX_BYTES} bytes", path)

    def _build(self, value: int, stream: IO[bytes], context: Any, path: str) -> int:
        if not -(2**31) <= value < 2**31:
            raise IntegerError(f"{value} does not fit in 32 bits", path)
        rest, encoded = value & 0xFFFF_FFFF, bytearray()
        while rest >= 0x80:
            encoded.append(rest & 0x7F | 0x80)
            rest >>= 7
        encoded.append(rest)
        stream.write(encoded)
        return value


VarInt = _VarInt()
Bool = Flag
U8 = Byte


class Str(_Standalone):
    """UTF-8 behind its size in bytes, of at most `limit` UTF-16 units."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> str:
        size = VarInt._parse(stream, context, path)
        if not 0 <= size <= 3 * self.limit:
            raise StringError(f"{size} bytes cannot be a Str({self.limit})", path)
        return self._checked(stream_read(stream, size, path).decode("utf-8", "java"), path)

    def _build(self, text: str, stream: IO[bytes], context: Any, path: str) -> str:
        encoded = self._checked(text, path).encode("utf-8", "replace")
        VarInt._build(len(encoded), stream, context, path)
        stream.write(encoded)
        return text

    def _checked(self, text: str, path: str) -> str:
        if 2 * len(text) > self.limit and units(text) > self.limit:
            raise StringError(f"{units(text)} UTF-16 units do not fit in a Str({self.limit})", path)
        return text


class ListOf(Subconstruct):
    """A VarInt count and that many items, as a tuple."""

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> tuple[Any, ...]:
        count = VarInt._parse(stream, context, path)
        if count < 0:
            raise RangeError(f"a list cannot have {count} items", path)
        return tuple(self.subcon._parse(stream, context, path) for _ in range(count))

    def _build(self, items: tuple[Any, ...], stream: IO[bytes], context: Any, path: str) -> tuple[Any, ...]:
        VarInt._build(len(items), stream, context, path)
        for item in items:
            self.subcon._build(item, stream, context, path)
        return items


class Pair(Construct):
    """A key and then a value, as a tuple."""

    def __init__(self, key: Construct, value: Construct) -> None:
        super().__init__()
        self.key, self.value = key, value

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> tuple[Any, Any]:
        return self.key._parse(stream, context, path), self.value._parse(stream, context, path)

    def _build(self, pair: tuple[Any, Any], stream: IO[bytes], context: Any, path: str) -> tuple[Any, Any]:
        self.key._build(pair[0], stream, context, path)
        self.value._build(pair[1], stream, context, path)
        return pair


class Trailing(Subconstruct):
    """A last field that older senders leave out, and which is then None. If it is there, it must be whole."""

    def _parse(self, stream: IO[bytes], context: Any, path: str) -> Any:
        if not stream.read(1):
            return None
        stream.seek(-1, 1)
        return self.subcon._parse(stream, context, path)

    def _build(self, value: Any, stream: IO[bytes], context: Any, path: str) -> Any:
        return None if value is None else self.subcon._build(value, stream, context, path)


def type_name(field: Construct) -> str:
    """What the specification calls this field type."""
    match field:
        case Str():
            return f"Str({field.limit})"
        case ListOf():
            return f"List<{type_name(field.subcon)}>"
        case Pair():
            return f"{type_name(field.key)}, {type_name(field.value)}"
        case Trailing():
            return f"optional {type_name(field.subcon)}"
        case Bytes():
            return f"{field.length} bytes"
    return {VarInt: "VarInt", Bool: "Bool", U8: "U8"}[field]
