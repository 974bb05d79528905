"""Chat messages: styled spans, and the text components that carry them to the game."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Literal
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from mineclawd_net.markup.markdown import ADDRESS, BAR, BOLD, CODE, FENCED, ITALIC, MUTED, STRUCK, clean, read
from mineclawd_net.text import ELLIPSIS, cut, pieces, units

# From 1.20.3 a component travels as NBT, whose strings hold 65,535 bytes: at worst three for each unit.
MAX_TEXT_UNITS = 21_000
# Well under the packet's limit, since the client also refuses NBT that takes over 2 MiB of memory.
MAX_JSON_UNITS = 120_000
MAX_HOVER_UNITS = 12_000
MAX_URL_CHARS = 2_000

# The game's font obeys a section sign wherever it stands and never draws one, so this mirror image stands in.
SECTION_SIGN_STAND_IN = "\u2e39"

_SNAKE_CASE_SINCE = (1, 21, 5)
_CLICK_KEYS = {
    "run_command": "command",
    "suggest_command": "command",
    "copy_to_clipboard": "value",
    "open_url": "url",
}
_FLAGS = ("bold", "italic", "underlined", "strikethrough")

_BARE_URL = re.compile(r"(https?://(?:[-\w.~:/?#@!$&*+,;=%]|\([-\w.~%]*\))+(?<=[\w/=#)]))", re.ASCII)
_NOT_IN_URL = re.compile(r"[^-\w.~:/?#@!$&'()*+,;=%]|%(?![0-9A-Fa-f]{2})|#(?=.*#)", re.ASCII)
# A name in brackets at the start of a line, after anything that could be invisible.
_SPEAKER = re.compile(
    r"\n(?=(?:[^\w!-~•│\n]|[\u115f\u1160\u3164\uffa0])*?[<\[＜［‹〈⟨].{1,200}?[>\]＞］›〉⟩])"
)


class Click(msgspec.Struct, frozen=True):
    action: Literal["run_command", "suggest_command", "copy_to_clipboard", "open_url"]
    value: str


class Span(msgspec.Struct, frozen=True):
    """Literal text in one style. `color` is one of the game's colour names, or `#RRGGBB`."""

    text: str
    color: str | None = None
    bold: bool = False
    italic: bool = False
    underlined: bool = False
    strikethrough: bool = False
    hover: str = ""
    click: Click | None = None


def literal(text: str) -> str:
    """`text` as a component can hold it, with no colour code or control character left to take effect."""
    return clean(text).replace("§", SECTION_SIGN_STAND_IN)


def from_markdown(text: str) -> list[Span]:
    """Spans for text that is not trusted. They can open web links, and do nothing else."""
    spans: list[Span] = []
    for (style, url), runs in groupby(read(text), itemgetter(1, 2)):
        if style == ADDRESS:
            continue
        span = styled("".join([run[0] for run in runs]), style)
        if url:
            spans.append(_linked(span, url))
        elif "://" in span.text and not style & (CODE | FENCED):
            for n, part in enumerate(_BARE_URL.split(span.text)):
                spans.append(_linked(replace(span, text=part), part) if n % 2 else replace(span, text=part))
        else:
            spans.append(span)
    if spans:  # The line break before a closing fence would show as an empty line.
        spans[-1] = replace(spans[-1], text=spans[-1].text.rstrip("\n"))
    return [span for span in _bar_speakers(spans) if span.text]


def styled(text: str, style: int) -> Span:
    """The span for a run of Markdown."""
    return Span(
        text.replace("§", SECTION_SIGN_STAND_IN),
        color="gold" if style & (CODE | FENCED) else "gray" if style & MUTED else None,
        bold=bool(style & BOLD),
        italic=bool(style & ITALIC),
        strikethrough=bool(style & STRUCK),
    )


def _linked(span: Span, url: str) -> Span:
    # From 1.21.5 the game rejects a whole message for one address that Java cannot parse.
    url = _NOT_IN_URL.sub(lambda character: quote(character[0], ""), url[: MAX_URL_CHARS + 1])
    if len(url) > MAX_URL_CHARS:
        return span
    return replace(span, color="aqua", underlined=True, hover=url, click=Click("open_url", url))


def _bar_speakers(spans: list[Span]) -> Iterator[Span]:
    """Put a bar before each line that could pass for a player's or the server's."""
    starts = (line.start() for line in _SPEAKER.finditer("\n" + "".join([span.text for span in spans])))
    start = next(starts, None)
    offset = 0
    for span in spans:
        done = 0
        while start is not None and start < offset + len(span.text):
            yield replace(span, text=span.text[done : start - offset])
            yield styled(BAR, MUTED)
            done, start = start - offset, next(starts, None)
        yield replace(span, text=span.text[done:]) if done else span
        offset += len(span.text)


def component(span: Span) -> dict[str, object]:
    """The text and style of `span`, which every version of the game writes alike."""
    fields: dict[str, object] = {"text": span.text}
    if span.color:
        fields["color"] = span.color
    for flag in _FLAGS:
        if getattr(span, flag):
            fields[flag] = True
    return fields


def render(spans: Iterable[Span], minecraft_version: str) -> Iterator[tuple[str, str]]:
    """The component JSON and the plain text of a chat message, or of several if one cannot hold it all."""
    snake_case = _uses_snake_case(minecraft_version)
    encoded: list[str] = []
    plain: list[str] = []
    json_units = text_units = 0
    for span, shown in _portions(spans):
        json = msgspec.json.encode(component(span) | _events(span, snake_case)).decode()
        json_size, text_size = units(json) + 1, units(shown)
        if encoded and (json_units + json_size > MAX_JSON_UNITS or text_units + text_size > MAX_TEXT_UNITS):
            yield _message(encoded, plain)
            # The mark keeps a continuation from starting like somebody else's line.
            encoded, plain = [f'{{"text":"{ELLIPSIS}","color":"gray"}}'], [ELLIPSIS]
            json_units = text_units = 0
        encoded.append(json)
        plain.append(shown)
        json_units += json_size
        text_units += text_size
    yield _message(encoded, plain)


def _message(encoded: list[str], plain: list[str]) -> tuple[str, str]:
    # The spans are siblings, so none inherits a style. The game refuses an empty `extra`.
    return f'{{"text":"","extra":[{",".join(encoded)}]}}' if encoded else '{"text":""}', "".join(plain)


def _portions(spans: Iterable[Span]) -> Iterator[tuple[Span, str]]:
    """Harmless spans that each fit a message, with their text for a console, where nothing can be clicked."""
    for click, group in groupby(spans, attrgetter("click")):
        portions = [
            replace(span, text=text)
            for span in group
            for text in pieces(literal(span.text), MAX_TEXT_UNITS // 2)
        ]
        yield from ((span, span.text) for span in portions[:-1])
        for last in portions[-1:]:
            url = click.value if click and click.action == "open_url" else last.text
            yield last, last.text if url == last.text else f"{last.text} ({literal(url[:MAX_URL_CHARS])})"


def _events(span: Span, snake_case: bool) -> dict[str, object]:
    events: dict[str, object] = {}
    if span.hover:
        key, content = ("hover_event", "value") if snake_case else ("hoverEvent", "contents")
        events[key] = {"action": "show_text", content: cut(literal(span.hover), MAX_HOVER_UNITS, ELLIPSIS)}
    if click := span.click:
        key, content = ("click_event", _CLICK_KEYS[click.action]) if snake_case else ("clickEvent", "value")
        value = clean(click.value)
        if click.action != "copy_to_clipboard":
            # The game disconnects a player who sends either of these in a command.
            value = literal(value).replace("\n", " ")
        events[key] = {"action": click.action, content: cut(value, MAX_TEXT_UNITS)}
    return events


@lru_cache(maxsize=16)
def _uses_snake_case(minecraft_version: str) -> bool:
    if snapshot := re.match(r"(\d\d)w(\d\d)", minecraft_version):
        return snapshot.groups() >= ("25", "02")
    release = re.search(r"\d+(?:\.\d+)+", minecraft_version)
    return release is not None and tuple(map(int, release[0].split("."))) >= _SNAKE_CASE_SINCE
