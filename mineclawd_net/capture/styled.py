"""The game's two kinds of styled text, as HTML. Only class names from the lists here ever reach a tag."""

import re
from collections.abc import Iterable
from html import escape

import msgspec

_COLOURS = (
    *("black", "dark_blue", "dark_green", "dark_aqua", "dark_red", "dark_purple", "gold", "gray"),
    *("dark_gray", "blue", "green", "aqua", "red", "light_purple", "yellow", "white"),
)
_FORMATS = ("bold", "italic", "underline", "underlined", "strikethrough")
_STYLES = frozenset(_COLOURS + _FORMATS)
_CODES = dict(zip("0123456789abcdef", _COLOURS, strict=True))
_PAIRS = {"**": "bold", "##": "italic", "__": "underline", "~~": "strikethrough"}
# Spans are bounded, so that a line full of openers costs linear time.
_MINEDOWN = re.compile(
    r"\\(?P<literal>.)"
    r"|(?P<pair>\*\*|##|__|~~)(?P<paired>.{1,2000}?)(?P=pair)"
    r"|\[(?P<text>(?:\\.|[^\[\]\\]){1,2000})\]\((?P<names>[^()]{0,500})\)"
    r"|&(?P<colour>" + "|".join(_COLOURS) + r")&|[&§](?P<code>[0-9a-f])"
)


def _span(html: str, styles: Iterable[object]) -> str:
    classes = " ".join(style for style in styles if isinstance(style, str) and style in _STYLES)
    return f'<span class="{classes}">{html}</span>' if classes and html else html


def minedown(text: str) -> str:
    """The overlay styles each line by itself."""
    return "\n".join(map(_minedown_line, text.split("\n")))


def _minedown_line(line: str) -> str:
    parts, at, colour = [], 0, ""
    for mark in _MINEDOWN.finditer(line):
        html, at = escape(line[at : mark.start()]), mark.end()
        if mark["pair"]:
            html += _span(_minedown_line(mark["paired"]), [_PAIRS[mark["pair"]]])
        elif mark["text"]:
            html += _span(_minedown_line(mark["text"]), mark["names"].replace("color=", "").split())
        parts.append(_span(html + escape(mark["literal"] or ""), [colour]))
        colour = mark["colour"] or _CODES.get(mark["code"], colour)
    return "".join(parts) + _span(escape(line[at:]), [colour])


def component(json: str) -> str:
    try:
        return _component(msgspec.json.decode(json))
    except msgspec.DecodeError, RecursionError:
        return escape(json)


def _component(part: object) -> str:
    if isinstance(part, list):
        return "".join(map(_component, part))
    if not isinstance(part, dict):
        return escape(str(part))
    styles = [part.get("color"), *(name for name in _FORMATS if part.get(name) is True)]
    return _span(escape(str(part.get("text", ""))) + _component(part.get("extra", [])), styles)
