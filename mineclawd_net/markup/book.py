"""Lays a conversation out as a book. The screen neither scrolls nor turns a page by itself."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import msgspec
from msgspec.structs import replace

from mineclawd_net.markup.chat import Span, component, literal, styled
from mineclawd_net.markup.markdown import read, tail
from mineclawd_net.text import units

PAGE_PIXELS = 114
PAGE_LINES = 14
MAX_PAGES = 100
# More than a line of real text holds, so the end of an entry that is cut to this still fills its lines.
_CHARS_PER_LINE = 30

_ON_PAPER = {"gold": "dark_red", "gray": "dark_gray"}
_PLAYER = Span("You: ", "dark_blue", bold=True)
_ASSISTANT = Span("MineClawd: ", "dark_purple", bold=True)
_NO_ENTRIES = Span("Nothing has been said in this session yet.", "dark_gray")
_DROPPED = Span("\n\nEarlier text did not fit.", "dark_gray", italic=True)

# How far each glyph of the game's font moves the pen. Bold adds a pixel.
_NARROW = {2: "!',.:;i|", 3: "`l•", 4: ' "()*I[]t{}', 5: "<>fk", 7: "@~"}
_PIXELS = dict.fromkeys(map(chr, range(32, 127)), 6) | {
    glyph: pixels for pixels, glyphs in _NARROW.items() for glyph in glyphs
}
# Upper bounds for the rest: a guess that is too wide costs some paper, but one too narrow hides text.
_LETTER_PIXELS = 7
_WIDE_PIXELS = 9
_WIDE_LETTERS = "ÆæŒœДЖФШЩЫЮжщыю"
_FIRST_WIDE_SCRIPT = "\u0530"

_Line = list[Span]
Page = dict[str, object]


def pages(cover: list[Span], entries: Iterable[tuple[bool, str]], max_units: int) -> list[Page]:
    """The cover and then the latest entries, as components that fit `max_units` as a JSON array.

    `entries` run from the newest back. Each says whether the assistant wrote it, and its text.
    """
    lines, is_whole = _latest_lines(entries, (MAX_PAGES - 1) * PAGE_LINES)
    room = max_units - _size(_page([[*cover, _DROPPED]])) - len("[]")
    body: list[Page] = []
    for start in reversed(range(0, len(lines), PAGE_LINES)):
        page = _page(lines[start : start + PAGE_LINES])
        room -= _size(page)
        if room < 0:
            is_whole = False
            break
        body.append(page)
    return [_page([cover if is_whole else [*cover, _DROPPED]]), *reversed(body)]


def _latest_lines(entries: Iterable[tuple[bool, str]], limit: int) -> tuple[list[_Line], bool]:
    """At most `limit` lines, and whether they hold everything."""
    lines: list[_Line] = []
    for from_assistant, text in entries:
        gap = [[Span("\n")]] if lines else []
        room = limit - len(lines) - len(gap)
        if room <= 0:
            return lines, False
        chars = room * _CHARS_PER_LINE
        if from_assistant:
            spans = [_ASSISTANT, *_formatted(tail(text, chars).strip())]
        else:
            spans = [_PLAYER, Span(literal(text[-chars:]).strip())]
        if not spans[-1].text.endswith("\n"):
            spans.append(Span("\n"))
        wrapped = list(_wrap(spans))
        lines[:0] = wrapped[-room:] + gap
        if len(wrapped) > room or len(text) > chars:
            return lines, False
    return lines or list(_wrap([_NO_ENTRIES])), True


def _formatted(markdown: str) -> Iterator[Span]:
    for (style, url), runs in groupby(read(markdown), itemgetter(1, 2)):
        span = styled("".join([run[0] for run in runs]), style)
        yield replace(span, color=_ON_PAPER.get(span.color or ""), underlined=bool(url))


def _pixels(glyph: str) -> int:
    return _LETTER_PIXELS if glyph < _FIRST_WIDE_SCRIPT and glyph not in _WIDE_LETTERS else _WIDE_PIXELS


def _wrap(spans: list[Span]) -> Iterator[_Line]:
    """Split `spans` where the game will wrap them. Each line keeps the space or break that ends it."""
    text = "".join([span.text for span in spans])
    widths = [(_PIXELS.get(glyph) or _pixels(glyph)) + span.bold for span in spans for glyph in span.text]
    remaining = iter(spans)
    span, span_start, span_end = Span(""), 0, 0
    at = 0
    while at < len(text):
        end = _line_end(text, widths, at)
        line: _Line = []
        while at < end:
            while at == span_end:
                span = next(remaining)
                span_start, span_end = at, at + len(span.text)
            line.append(replace(span, text=span.text[at - span_start : end - span_start]))
            at = min(end, span_end)
        yield line


def _line_end(text: str, widths: list[int], start: int) -> int:
    pen = 0
    for at in range(start, len(text)):
        if text[at] == "\n":
            return at + 1
        pen += widths[at]
        if pen > PAGE_PIXELS:
            return text.rfind(" ", start, at + 1) + 1 or at
    return len(text)


def _page(lines: list[_Line]) -> Page:
    spans = (span for line in lines for span in line)
    extra = [
        component(replace(look, text="".join([span.text for span in alike])))
        for look, alike in groupby(spans, lambda span: replace(span, text=""))
    ]
    return {"text": "", "extra": extra}


def _size(page: Page) -> int:
    return units(msgspec.json.encode(page).decode()) + len(",")
