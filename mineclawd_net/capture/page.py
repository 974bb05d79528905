"""`decode --html`: one page with no script, and nothing that it must fetch."""

import html
import os
import sys
from collections.abc import Iterable, Iterator
from importlib import resources

import msgspec

from mineclawd_net.capture import styled
from mineclawd_net.capture.events import Event, Note, Packet, Side
from mineclawd_net.capture.story import Line, Span, Story, split
from mineclawd_net.capture.timeline import Totals, date, fields, summary, who
from mineclawd_net.conformance.rules import rule_text
from mineclawd_net.errors import UsageError
from mineclawd_net.text import ELLIPSIS, cut, printable

MAX_EVENTS = 50_000
MAX_BODY_BYTES = 16 * 1024 * 1024
"""More than this would stall a browser."""
TITLE_UNITS = 100
HEX_ROW_BYTES = 16

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_VISIBLE = bytes(byte if 0x20 <= byte < 0x7F else ord(".") for byte in range(256))


def write_page(events: Iterable[Event], title: str, path: str) -> None:
    """`-` is the standard output. A new file is private, as the capture is."""
    totals = Totals()
    stories, others = split(_counted(events, totals))
    parts = (printable(part).encode() for part in _page(title, totals, stories, others))
    if path == "-":
        sys.stdout.buffer.writelines(parts)
        return
    try:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(parts)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def _counted(events: Iterable[Event], totals: Totals) -> Iterator[Event]:
    size = 0
    for count, event in enumerate(events):
        size += len(event.frame.body) if isinstance(event, Packet) else 0
        if count >= MAX_EVENTS or size > MAX_BODY_BYTES:
            raise UsageError(
                f"A page holds at most {MAX_EVENTS:,} packets and {MAX_BODY_BYTES >> 20} MB. "
                "Choose part of the capture with --player or --request."
            )
        totals.add(event)
        yield event


def _page(title: str, totals: Totals, stories: list[Story], others: list[Packet | Note]) -> Iterator[str]:
    start = min([story.start for story in stories[:1]] + [event.time for event in others[:1]], default=0)
    css = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    yield (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{html.escape(title)}</title><style>{css}</style>"
        f"<header><h1>{html.escape(title)}</h1><p>{totals.headline()}, from {date(start)}</p>"
    )
    for rule, count in sorted(totals.rules.items()):
        yield f'<p class="flag"><b>{rule}, broken {count:,}×</b> {html.escape(rule_text(rule))}</p>'
    for kind, count in (+totals.notes).items():
        yield f'<p class="flag"><b>{kind}, {count:,}×</b> Packets may be missing: see the page’s end.</p>'
    yield "</header><nav>"
    for number, story in enumerate(stories):
        yield f'<a href="#r{number}"><time>{story.start - start:.1f} s</time>{_heading(story)}</a>'
    yield '<a href="#others"><time></time>Outside requests</a></nav><main>'
    for number, story in enumerate(stories):
        yield from _story(number, story)
    yield '<section id="others"><h2>Outside requests</h2>'
    yield from (_row(event, start) for event in others)
    yield "</section></main></html>\n"


def _heading(story: Story) -> str:
    prompt = cut(story.prompt, TITLE_UNITS, ELLIPSIS) or "(its start was not captured)"
    return f"<b>{html.escape(who(story.packets[0]))}</b> {html.escape(prompt)}"


def _story(number: int, story: Story) -> Iterator[str]:
    seconds = story.end - story.start
    outcome = "error" if story.failed else "done" if story.ended else "unfinished" if story.id else "in chat"
    yield (
        f'<section id="r{number}"><h2>{_heading(story)}</h2>'
        f'<p class="facts">{outcome} · {seconds:.2f} s · link {story.packets[0].link} '
        f"{html.escape(story.id)}</p>"
        '<div class="waterfall">'
    )
    yield from (_bar(span, story.start, seconds or 1) for span in story.spans())
    yield (
        '</div><p class="legend"><i class="model faint"></i>model, before its first byte<i class="model"></i>'
        'model<i class="tool"></i>tools<i class="wait"></i>waiting for the player</p><div class="overlay">'
    )
    yield from map(_line, story.lines())
    flagged = " open" if any(packet.flags for packet in story.packets) else ""
    yield f'</div><details class="packets"{flagged}><summary>{len(story.packets):,} packets</summary>'
    yield from (_row(packet, story.start) for packet in story.packets)
    yield "</details></section>"


def _bar(span: Span, start: float, seconds: float) -> str:
    def piece(begin: float, end: float, classes: str) -> str:
        left, width = (begin - start) / seconds, (end - begin) / seconds
        return f'<i class="{classes}" style="left:{left:.2%};width:{width:.2%}"></i>'

    end = span.end or span.start
    pieces = piece(span.first_byte or span.start, end, span.kind)
    if span.first_byte:
        pieces = piece(span.start, span.first_byte, f"{span.kind} faint") + pieces
    label = html.escape(cut(span.label, TITLE_UNITS, ELLIPSIS))
    return f'<span title="{label}">{label}</span><div>{pieces}</div><time>{end - span.start:.2f} s</time>'


def _line(line: Line) -> str:
    render = dict.fromkeys(("answer", "error", "tool"), styled.minedown) | {"chat": styled.component}
    text = render.get(line.kind, html.escape)(line.text.strip("\n"))
    options = "".join(f"<kbd>{html.escape(option)}</kbd>" for option in line.options)
    return f'<p class="by-{line.kind}"><span>{text}{options}</span></p>' if text else ""


def _row(event: Packet | Note, start: float) -> str:
    time = f"<time>{event.time - start:.3f}</time>"
    flags = "".join(f'<p class="flag"><b>{f.rule}</b> {html.escape(f.text)}</p>' for f in event.flags)
    if isinstance(event, Note):
        classes = "note flag" if event.kind.hides_packets else "note"
        return f'<p class="{classes}">{time}{event.kind}: {html.escape(event.text)}</p>{flags}'
    values = {"link": event.link, "player": str(event.player)} | (
        fields(event.message) if event.message else {}
    )
    listed = "".join(f"<dt>{key}<dd>{html.escape(_value(value))}" for key, value in values.items())
    arrow = "←" if event.side is Side.SERVER else "→"
    return (
        f'<details class="packet"><summary>{time}<b>{arrow} {html.escape(event.frame.channel)}</b>'
        f"{html.escape(who(event))} {html.escape(summary(event))}</summary>"
        f"<dl>{listed}</dl><pre>{html.escape(_hex(event.frame.body))}</pre></details>{flags}"
    )


def _value(value: object) -> str:
    if not isinstance(value, str):
        return msgspec.json.encode(value).decode()
    try:
        return msgspec.json.format(value) if value.startswith("{") else value
    except msgspec.DecodeError, RecursionError:
        return value


def _hex(body: bytes) -> str:
    rows = ((at, body[at : at + HEX_ROW_BYTES]) for at in range(0, len(body), HEX_ROW_BYTES))
    return "\n".join(
        f"{at:06x}  {row.hex(' '):<{3 * HEX_ROW_BYTES}} {row.translate(_VISIBLE).decode()}"
        for at, row in rows
    )
