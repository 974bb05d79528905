"""JSON whose strings may hold half of a surrogate pair, which msgspec refuses."""

import json
from typing import Any

import msgspec


def mended(text: str) -> str:
    """`text` with the halves of each pair joined, and U+FFFD for a half that stands alone."""
    return (
        text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    )


def decode[T](payload: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Keeps halves, as the next event may bring the other one. Raises `ValueError` or `RecursionError`."""
    try:
        return decoder.decode(payload)
    except ValueError:
        value: T = msgspec.convert(json.loads(payload.decode(errors="replace")), decoder.type)
        return value


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return mended(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


def mended_copy[T](value: T) -> T:
    copy: T = msgspec.json.decode(encode(value))
    return copy


def as_object(text: str) -> dict[str, Any] | None:
    """The JSON object that `text` holds, if it does."""
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except ValueError, RecursionError:
        return None
