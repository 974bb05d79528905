"""Standard input, which is a person, a pipe, or under some schedulers nothing at all."""

import io
import os
import sys
from collections.abc import Callable
from typing import TextIO

from mineclawd_net.errors import UsageError
from mineclawd_net.store import files

_MOST_BYTES_A_CHARACTER = 4


def is_terminal(*streams: TextIO | None) -> bool:
    """Whether all of them are a terminal on which a prompt can be drawn."""
    return os.environ.get("TERM") != "dumb" and all(stream and stream.isatty() for stream in streams)


def read_text(what: str, max_chars: int) -> str:
    """All of it. An endless pipe is refused as soon as it is clearly over the limit."""
    return _read(what, max_chars, sys.stdin.buffer.read) if sys.stdin else ""


def read_line(max_chars: int) -> str:
    """Blank at the end. It has no buffer, whose lock a thread that is still waiting would hold at exit."""
    if not sys.stdin:
        return ""
    with io.FileIO(sys.stdin.fileno(), closefd=False) as raw:
        return _read("line", max_chars, raw.readline)


def _read(what: str, max_chars: int, read: Callable[[int], bytes]) -> str:
    max_bytes = max_chars * _MOST_BYTES_A_CHARACTER
    data = read(max_bytes + 1)
    if len(data) > max_bytes:
        raise UsageError(f"The {what} is too long: at most {max_chars:,} characters fit.")
    try:
        return files.decode(data)
    except UnicodeDecodeError:
        raise UsageError(f"The {what} on stdin is not UTF-8 text.") from None
