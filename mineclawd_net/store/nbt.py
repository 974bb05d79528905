"""A world's saved data as the game keeps it: gzip NBT, with the content in the compound `data`."""

import gzip
import io
import struct
import zlib
from typing import Any

lazy import pynbt

MAX_UNPACKED_BYTES = 4 * 1024 * 1024
DATA_VERSION = 3465
"""That of Minecraft 1.20.1, for a new file. Later games upgrade it."""


class _Stream:
    """What pynbt reads and writes through. Its own takes a string's length as signed, so stops at 32 KB.

    A short tag turns unsigned with it, and so is written back as it was read.
    """

    def __init__(self, data: bytes = b"") -> None:
        self.src = self.dst = io.BytesIO(data)


class _Reader(_Stream):
    def __call__(self, layout: str, size: int) -> tuple[Any, ...]:
        return struct.unpack(">" + layout.replace("h", "H"), self.src.read(size))


class _Writer(_Stream):
    def __call__(self, layout: str, *values: Any) -> None:
        self.dst.write(struct.pack(">" + layout.replace("h", "H"), *values))


def read_string(packed: bytes, name: str) -> str:
    """The string of that name in `data`, or blank. Raises `ValueError` for a damaged file."""
    tag = _parse(packed)["data"].get(name)
    if tag is not None and not isinstance(tag.value, str):
        raise ValueError(f"its {name} is not a string")
    return "" if tag is None else tag.value


def with_string(packed: bytes | None, name: str, text: str) -> bytes:
    """The file with that string set and every other tag kept."""
    fresh = {"data": pynbt.TAG_Compound(), "DataVersion": pynbt.TAG_Int(DATA_VERSION)}
    root = _parse(packed) if packed else pynbt.TAG_Compound(fresh, name="")
    root["data"][name] = pynbt.TAG_String(text)
    writer = _Writer()
    root.write(writer)
    return gzip.compress(writer.dst.getvalue(), mtime=0)


def _parse(packed: bytes) -> Any:
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_UNPACKED_BYTES)
        root = pynbt.TAG_Compound.read(_Reader(data[1:])) if data.startswith(b"\x0a") else {}
    except (OSError, EOFError, zlib.error, struct.error, IndexError, RuntimeError) as error:
        raise ValueError(f"it is not gzip NBT: {error}") from None
    if not isinstance(root.get("data"), pynbt.TAG_Compound):
        raise ValueError("it has no compound named data")
    return root
