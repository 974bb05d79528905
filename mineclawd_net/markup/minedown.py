"""Writes MineDown, the markup that the client's overlay parses one line at a time.

These habits of MineDown's parser decide what is escaped, and how:

- A pair such as `**` ends at the next `**`, even one that follows a backslash.
- `&` takes the next character with it, even when the two are no colour code.
- `[` opens a span only if `](` follows before its brackets balance.
- From a word like `example.com/` to the next space nothing is parsed, so a backslash there would show.
"""

import re

from mineclawd_net.markup.markdown import (
    ADDRESS,
    BOLD,
    CODE,
    FENCED,
    ITALIC,
    MUTED,
    PLAIN,
    STRUCK,
    Reader,
    Run,
    clean,
)

_PAIRS = {BOLD: "**", ITALIC: "##", STRUCK: "~~"}
_NAMES = {CODE: "gold", MUTED: "gray", BOLD: "bold", ITALIC: "italic", STRUCK: "strikethrough"}
_LINK_NAMES = ["aqua", "underline"]
_FENCED_COLOUR = f"&{_NAMES[CODE]}&"

_ENDS_IN_HOST = re.compile(r"[-\w.]\.[a-z]{2,18}$", re.ASCII)
_HOST_CHARS = 20
# One or two ampersands before a space are harmless.
_PROSE_HAZARD = re.compile(r"([\n\\&§\[\](/*#_~?])(?<!&(?=&?[ \n]))")
_SPAN_HAZARD = re.compile(r"[\\&§\[\]]|([*#_~?])\1+")
_SLASH_AFTER_NAME = re.compile(r"(?<=[a-z])/")


def escape(literal_text: str) -> str:
    """MineDown that shows `literal_text` as it is. It must start and end its lines in the overlay."""
    writer = _Writer()
    return writer.prose(clean(literal_text)) + writer.finish()


def to_minedown(markdown: str) -> str:
    stream = MineDownStream()
    return stream.feed(markdown) + stream.finish()


class MineDownStream:
    """Converts Markdown as it arrives. The joined output does not depend on how the input was split."""

    def __init__(self) -> None:
        self._reader = Reader()
        self._writer = _Writer()

    def feed(self, markdown_piece: str) -> str:
        """The MineDown that can be sent now, which may be none."""
        return self._writer.write(self._reader.feed(markdown_piece))

    def finish(self) -> str:
        """What was held back. The stream is then ready for another text."""
        rest = self._writer.write(self._reader.feed("", last=True)) + self._writer.finish()
        self._reader, self._writer = Reader(), _Writer()
        return rest


class _Writer:
    """Follows what the overlay's parser will make of the current line."""

    def __init__(self) -> None:
        self._ampersands = ""  # Held, since they need no escape if a space follows.
        self._start_line()

    def _start_line(self) -> None:
        self._tail = ""  # The end of what was written on this line.
        self._open_brackets = 0
        self._in_address = False
        self._has_double_question = False
        self._is_coloured = False

    def write(self, runs: list[Run]) -> str:
        written = ""
        for text, style, url in runs:
            if (style == PLAIN and not url) or style == ADDRESS:
                written += self.prose(text)
            elif style == FENCED:
                if not self._is_coloured and text.strip("\n"):
                    self._is_coloured = True
                    written += self._raw(_FENCED_COLOUR)
                written += self.prose(text)
            else:
                written += self._styled(text, style, url)
        return written

    def finish(self) -> str:
        return self.prose("\n")[:-1]

    def prose(self, text: str) -> str:
        if not (self._ampersands or _PROSE_HAZARD.search(text)):
            return self._raw(text)
        text = self._ampersands + text
        self._ampersands = text[-2:][len(text[-2:].rstrip("&")) :]
        parts = _PROSE_HAZARD.split(text.removesuffix(self._ampersands))
        return "".join([self._hazard(part) if n % 2 else self._raw(part) for n, part in enumerate(parts)])

    def _raw(self, text: str) -> str:
        self._tail = (self._tail + text)[-_HOST_CHARS:]
        if self._in_address and " " in text:
            self._in_address = False
        return text

    def _hazard(self, mark: str) -> str:
        if mark == "\n":
            self._start_line()
            return mark
        return self._raw("\\" + mark if self._needs_escape(mark) else mark)

    def _needs_escape(self, mark: str) -> bool:
        before = self._tail[-1:]
        match mark:
            case "/":
                self._in_address = self._in_address or bool(_ENDS_IN_HOST.search(self._tail))
            case "[":
                self._open_brackets += 1
            case "]" if self._open_brackets and not self._in_address:
                self._open_brackets -= 1
            case "(":
                return before == "]"
            case "?" if before == "?":
                # We write no `??` of our own, so the first on a line finds no partner.
                is_partner, self._has_double_question = self._has_double_question, True
                return is_partner
            case "*" | "#" | "_" | "~":
                return before == mark and not self._in_address
            case "\\" | "§" | "&":
                return not self._in_address
        return False

    def _styled(self, text: str, style: int, url: str) -> str:
        pair = "" if url else _PAIRS.get(style, "")
        escaped = _escape_span(text)
        if pair and escaped == text and pair[0] not in (self._tail[-1:], text[-1]):
            span = pair + text + pair
        elif self._open_brackets:
            return self.prose(text)  # The open bracket would take our `](` for its own.
        else:
            names = [name for flag, name in _NAMES.items() if style & flag] + (_LINK_NAMES if url else [])
            span = f"[{escaped}]({' '.join(names)})"
        if self._in_address:
            return self.prose(text)
        held, self._ampersands = "\\&" * len(self._ampersands), ""
        return self._raw(held + span)


def _escape_span(text: str) -> str:
    escaped, count = _SPAN_HAZARD.subn(lambda marks: "\\" + "\\".join(marks[0]), text)
    # With its slash escaped, an address is no longer one, so the other escapes in it work.
    return _SLASH_AFTER_NAME.sub(r"\\/", escaped) if count else text
