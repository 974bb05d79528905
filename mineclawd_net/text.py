"""Text as Minecraft measures it: in UTF-16 units, where a character above U+FFFF counts twice."""

import re
from collections.abc import Iterator

ELLIPSIS = "…"

_LINE_BREAK = re.compile("\r\n?|[\x85\u2028\u2029]")
# Control characters, the marks that reorder text on screen, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def units(text: str) -> int:
    """The length that Java reports for `text`."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def cut(text: str, limit: int, mark: str = "") -> str:
    """Shorten `text` to `limit` units without splitting a character. If it was cut, it ends in `mark`."""
    if len(text) <= limit and units(text) <= limit:
        return text
    room = max(limit - units(mark), 0)
    # Decoding drops the half of a surrogate pair that the slice may leave at the end.
    return text[:room].encode("utf-16-le", "replace")[: 2 * room].decode("utf-16-le", "ignore") + mark


def pieces(text: str, limit: int) -> Iterator[str]:
    """Split `text` between characters into pieces of at most `limit` units, which must be 2 or more."""
    start = 0
    while start < len(text):
        piece = cut(text[start : start + limit], limit)
        yield piece
        start += len(piece)


def printable(text: str) -> str:
    """`text` with LF for every line break, and nothing else that could steer a screen or a terminal."""
    return text if text.isprintable() else _UNPRINTABLE.sub("", _LINE_BREAK.sub("\n", text))


def one_line(text: str) -> str:
    """Printable text with each run of white space as one space."""
    return " ".join(printable(text).split())
