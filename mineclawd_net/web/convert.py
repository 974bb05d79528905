"""Turns a downloaded body into pages of text. This runs as a process of its own.

In a thread, the seconds that a large page takes would be spent holding the interpreter's lock, and a
page that makes the parser crawl could not be stopped.

    python -m mineclawd_net.web.convert URL MEDIA_TYPE CHARSET < body > pages
"""

import codecs
import re
import sys
from contextlib import suppress
lazy import resource

lazy from selectolax.lexbor import LexborHTMLParser

from mineclawd_net.errors import UserError
from mineclawd_net.paging import paginate
from mineclawd_net.text import cut, printable
lazy from mineclawd_net.web.markdown import to_markdown

PAGE_BREAK = "\f"
"""Printable text holds none."""
EXIT_REFUSED = 3
"""The output is then a sentence that says why."""
MAX_TEXT_UNITS = 16_000_000
MAX_MEMORY_BYTES = 1024 * 1024 * 1024
SNIFFED_CHARS = 1_024

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Pages that name these mean their supersets, as browsers know.
_SUPERSETS = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}
_HTML_START = re.compile(r"\s*<(!doctype html|html|head|body)", re.IGNORECASE)


def to_text(body: bytes, url: str, media_type: str, charset: str) -> str:
    """The charset is that of a byte order mark, else the header's, else the page's own, else UTF-8."""
    declared = _decode_as_declared(body, charset)
    text = body.decode(errors="replace") if declared is None else declared
    if "\0" in text[:SNIFFED_CHARS]:
        raise UserError("That address holds binary data, and only text can be read.")
    if "html" in media_type or (not media_type and _HTML_START.match(text)):
        text = to_markdown(LexborHTMLParser(declared or body, encoding=True), url)
    if not text.strip():
        raise UserError("The page has no text. It may need JavaScript, which is not run.")
    return printable(text)


def _decode_as_declared(body: bytes, charset: str) -> str | None:
    marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if body.startswith(mark))
    try:
        name = codecs.lookup(next(marked, charset)).name
        return body.decode(_SUPERSETS.get(name, name), "replace")
    except LookupError, ValueError:
        return None


def main(url: str, media_type: str, charset: str) -> int:
    if sys.platform == "linux":
        # A lower limit that is already in force cannot be raised, and serves as well.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    try:
        text = to_text(sys.stdin.buffer.read(), url, media_type, charset)
    except UserError as error:
        sys.stdout.buffer.write(str(error).encode())
        return EXIT_REFUSED
    pages = paginate(cut(text, MAX_TEXT_UNITS, "\n[The rest is too long to show.]"))
    sys.stdout.buffer.write(PAGE_BREAK.join(pages).encode())
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
