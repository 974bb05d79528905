"""Reads Markdown, whole or as it streams in, into styled runs for the overlay, the chat and the book.

This is the part of Markdown that models write, read a line at a time. Whatever is not clearly markup
stays as typed. Each decision looks at most `LOOKAHEAD_CHARS` ahead and is made only once no further
text can change it. So the result is the same however the input is split, and the cost is linear.
"""

import re
import string

from mineclawd_net.text import printable

LOOKAHEAD_CHARS = 1000

# A style is a sum of these. Plain ints, because enum flags are too slow to use on every token.
PLAIN = 0
BOLD = 1
ITALIC = 2
STRUCK = 4
CODE = 8
MUTED = 16  # Our own bars and rules.
FENCED = 32  # Never combined with another style.
ADDRESS = 64  # Follows a link, for places where it cannot be clicked. Never combined either.

# Text, style, and the address that it links to. Only PLAIN and FENCED runs end where a piece happened
# to end, and only those hold line breaks.
Run = tuple[str, int, str]

BAR = "│ "
BULLET = "• "
RULE = "─" * 12

# In a stream only CR and LF end a line, as in the overlay. Unicode's other separators pass as text.
_BETWEEN_SEPARATORS = re.compile("[^\x85\u2028\u2029]+")
_FENCE = re.compile(r" *(?:(`{3,}+)[^`]*|(~{3,}+).*)")
_RULE = re.compile(r" *([-*_])(?: *\1){2,} *")
_HEADING = re.compile(r" *#{1,6} ++(.+)")
_ROW = re.compile(r" *\|(.+)\| *")
_ROW_DIVIDER = re.compile(r"(?: *:?-+:? *(?:\||$))+")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_LINE_MARK = re.compile(r"( *)(?:[-*+] |(>)(?: |$))")
# Starts of lines that more text could still turn into one of the above.
_OPEN_LINE = re.compile(r" *(?:[-*_][-*_ ]*|[+>]|#{1,6}(?: .*)?|``?|`{3,}+[^`]*|~~?|~~~.*|\|.*)?")
_OPEN_FENCED_LINE = re.compile(r" *(?:`+|~+)? *")

# A line that is empty or starts with a letter or digit needs no look at its start.
_SPECIAL = re.compile(r"[\n\\`\[*_~](?<!\n(?=[^\W_]|\n))")
_MARKER_RUN = re.compile(r"(.)\1*")
_CODE_SPAN = r"(?P<ticks>`++)(?P<code>.+?)(?<!`)(?P=ticks)(?!`)"
_CODE = re.compile(_CODE_SPAN)
_LINK = re.compile(r'\[([^\[\]]++)\]\((https?://(?:[^\s()]++|\([^\s()]*+\))++)(?: "[^"]*+")?\)')
_OPEN_LINK = re.compile(r"\[[^\[\]]*+(?:\](?:\((?:h\S*+(?: (?:\".*)?)?)?)?)?")


def _emphasised(marker: str) -> re.Pattern[str]:
    """Matches all that `marker` may enclose, and then the markers that stopped the match, if any."""
    c = re.escape(marker[0])
    nested = (f"{c}{c}", f"{c}(?!{c})|{c}(?={c}{c})", f"{c}{c}?(?!{c})")[len(marker) - 1]
    inert = rf"(?<=\s){c}++(?=\s)" + (r"|(?<=[^\W_])_++(?=[^\W_])" if c == "_" else "")
    return re.compile(rf"(?>(?:[^{c}`\\]+|\\.|{_CODE_SPAN}|{inert}|{nested})*)(?P<stop>{c}*)")


_STYLES = {"*": ITALIC, "**": BOLD, "***": BOLD | ITALIC, "_": ITALIC, "__": BOLD, "~~": STRUCK}
_EMPHASISED = {marker: _emphasised(marker) for marker in _STYLES}
# What keeps `2*3`, `snake_case` and paths as typed. Chinese has no spaces, so `*` may follow its letters.
_CANNOT_OPEN_AFTER = {
    "*": re.compile(r"[*0-9A-Za-z]"),
    "_": re.compile(r"[\w/]"),
    "~": re.compile(r"[~0-9A-Za-z]"),
}


def clean(text: str) -> str:
    """`text` without what the game's font cannot draw, which includes tabs."""
    return printable(text).replace("\t", "    ")


def read(markdown: str) -> list[Run]:
    return Reader().feed(printable(markdown), last=True)


def tail(markdown: str, chars: int) -> str:
    """About the last `chars` characters, with the code fence opened again if they start inside one."""
    start = len(markdown) - chars
    if start <= 0:
        return markdown
    start = markdown.find("\n", start, start + min(chars // 2, LOOKAHEAD_CHARS)) + 1 or start
    return "```\n" * (markdown.count("```", 0, start) % 2) + markdown[start:]


class Reader:
    """Reads one text."""

    def __init__(self) -> None:
        self._held = ""
        self._before = "\n"  # The character before the held text.
        self._after_cr = False
        self._at_line_start = True
        self._fence = ""
        self._in_table = False

    def feed(self, piece: str, last: bool = False) -> list[Run]:
        """The runs that `piece` settles. With `last`, that is all of them."""
        if not (self._held or self._at_line_start or _SPECIAL.search(piece)) and piece.isprintable():
            self._before = piece[-1:] or self._before
            return [(piece, FENCED if self._fence else PLAIN, "")]
        if piece:
            ends_crlf = self._after_cr and piece[0] == "\n"
            self._after_cr = piece[-1] == "\r"
            piece = _BETWEEN_SEPARATORS.sub(lambda found: clean(found[0]), piece[ends_crlf:])
        text = self._before + self._held + piece
        runs: list[Run] = []
        at = 1
        while at < len(text):
            if self._at_line_start:
                reached = self._line_start(text, at, last, runs)
                if reached is None:
                    break
            else:
                reached = _code_line(text, at, runs) if self._fence else _inline(text, at, last, runs)
                if reached == at:
                    break
                self._at_line_start = text[reached - 1] == "\n"
            at = reached
        self._before, self._held = text[at - 1], text[at:]
        return runs

    def _line_start(self, text: str, at: int, last: bool, runs: list[Run]) -> int | None:
        """Read what only the start of a line can hold. Returns where to go on, or None to wait."""
        end, settled = _horizon(text, at, last)
        line = text[at:end]
        if not settled and (_OPEN_FENCED_LINE if self._fence else _OPEN_LINE).fullmatch(line):
            return None
        was_in_table, self._in_table = self._in_table, False
        if settled and len(line) < LOOKAHEAD_CHARS:
            after_line = min(end + 1, len(text))
            if self._toggles_fence(line):
                return after_line
            if not self._fence and (whole := self._whole_line(line, was_in_table)) is not None:
                runs += [*whole, (text[end:after_line], PLAIN, "")] if whole else []
                return after_line
        mark = None if self._fence else _LINE_MARK.match(line)
        self._at_line_start = bool(mark and mark[2])  # A quote can hold a list or a heading.
        if not mark:
            return at
        runs += [(mark[1], PLAIN, ""), (BAR, MUTED, "") if mark[2] else (BULLET, PLAIN, "")]
        return at + mark.end()

    def _toggles_fence(self, line: str) -> bool:
        if self._fence:
            marks = line.strip(" ")
            if not marks.startswith(self._fence) or marks.strip(self._fence[0]):
                return False
            self._fence = ""
            return True
        if fence := _FENCE.fullmatch(line):
            self._fence = fence[1] or fence[2]
        return bool(fence)

    def _whole_line(self, line: str, was_in_table: bool) -> list[Run] | None:
        """The runs of a rule, a heading or a table's row; None for any other line."""
        if _RULE.fullmatch(line):
            return [(RULE, MUTED, "")]
        if heading := _HEADING.fullmatch(line):
            return _enclosed(heading[1], BOLD)
        if not (row := _ROW.fullmatch(line)):
            return None
        self._in_table = True
        if was_in_table and _ROW_DIVIDER.fullmatch(row[1]):
            return []
        runs: list[Run] = []
        for cell in _CELL_BORDER.split(row[1]):
            runs += [(" ", PLAIN, ""), (BAR, MUTED, "")]
            runs += _enclosed(cell.strip().replace("\\|", "|"), PLAIN if was_in_table else BOLD)
        return runs[2:] or [("", PLAIN, "")]


def _horizon(text: str, at: int, last: bool) -> tuple[int, bool]:
    """How far a decision at `at` may look, and whether all the text up to there has arrived."""
    limit = at + LOOKAHEAD_CHARS
    line_end = text.find("\n", at, limit)
    return (line_end, True) if line_end >= 0 else (min(limit, len(text)), last or limit <= len(text))


def _code_line(text: str, at: int, runs: list[Run]) -> int:
    end = text.find("\n", at) + 1 or len(text)
    runs.append((text[at:end], FENCED, ""))
    return end


def _enclosed(text: str, style: int, url: str = "") -> list[Run]:
    """The runs of a complete stretch of one line, such as a link's label, with `style` added."""
    runs: list[Run] = []
    _inline(" " + text, 1, True, runs)
    joined: list[Run] = []
    for part, inner, link in runs:
        look = (inner, "") if inner == ADDRESS else (inner | style, link or url)
        if joined and joined[-1][1:] == look:
            part = joined.pop()[0] + part
        joined.append((part, *look))
    return joined


def _inline(text: str, at: int, last: bool, runs: list[Run]) -> int:
    """Read up to an undecided mark, or a line start that needs a look. Returns the place reached."""
    while special := _SPECIAL.search(text, at):
        start = special.start()
        if special[0] == "\n":
            runs.append((text[at : start + 1], PLAIN, ""))
            return start + 1
        if start > at:
            runs.append((text[at:start], PLAIN, ""))
        read_mark = _MARK_READERS[special[0]]
        if not (found := read_mark(text, start, *_horizon(text, start, last))):
            return start
        at = found[0]
        runs += found[1]
    if at < len(text):
        runs.append((text[at:], PLAIN, ""))
    return len(text)


# Where a mark's text ends and what it shows as, or None while that is undecided.
_Found = tuple[int, list[Run]] | None


def _as_typed(marks: str, at: int) -> _Found:
    return at + len(marks), [(marks, PLAIN, "")]


def _marker(text: str, at: int, end: int) -> str:
    run = _MARKER_RUN.match(text, at, end)
    return run[0] if run else ""


def _backslash(text: str, at: int, end: int, settled: bool) -> _Found:
    if at + 1 == end:
        return _as_typed("\\", at) if settled else None
    return _as_typed(text[at + 1], at + 1) if text[at + 1] in string.punctuation else _as_typed("\\", at)


def _code(text: str, at: int, end: int, settled: bool) -> _Found:
    span = _CODE.match(text, at, end)
    if not span or (span.end() == end and not settled):
        return _as_typed(_marker(text, at, end), at) if settled else None
    code = span["code"]
    padded = code[0] == code[-1] == " " and not code.isspace()
    return span.end(), [(code[1:-1] if padded else code, CODE, "")]


def _link(text: str, at: int, end: int, settled: bool) -> _Found:
    if link := _LINK.match(text, at, end):
        label, url = link.groups()
        address = [] if label == url else [(f" ({url})", ADDRESS, "")]
        return link.end(), _enclosed(label, PLAIN, url) + address
    return None if not settled and _OPEN_LINK.fullmatch(text, at, end) else _as_typed("[", at)


def _emphasis(text: str, at: int, end: int, settled: bool) -> _Found:
    marker = _marker(text, at, end)
    start = at + len(marker)
    if _CANNOT_OPEN_AFTER[marker[0]].match(text, at - 1):
        return _as_typed(marker, at)
    if start == end:
        return _as_typed(marker, at) if settled else None
    if marker not in _STYLES or text[start].isspace():
        return _as_typed(marker, at)
    body = _EMPHASISED[marker].match(text, start, end)
    assert body, "the pattern also matches nothing"
    if not settled and (body.end() == end or not body["stop"]):
        return None
    inside = text[start : body.start("stop")]
    within_word = marker[0] == "_" and text[body.end() : end][:1].isalnum()
    if body["stop"] != marker or inside[-1].isspace() or within_word:
        return _as_typed(marker, at)
    return body.end(), _enclosed(inside, _STYLES[marker])


_MARK_READERS = {"\\": _backslash, "`": _code, "[": _link, "*": _emphasis, "_": _emphasis, "~": _emphasis}
