"""However bytes are divided among reads, the parsers give the same result, and fail only in our way."""

import json
from contextlib import suppress
from itertools import pairwise

import h11
import msgspec
from hypothesis import given, seed
from hypothesis import strategies as st

from mineclawd_net.llm.diagnosis import Fault, explain
from mineclawd_net.llm.framing import ChunkShortcut
from mineclawd_net.llm.openai_reader import OpenAiReader
from mineclawd_net.llm.sse import EventParser
from mineclawd_net.llm.vertex import VertexReader
from mineclawd_net.llm.visible import VisibleText
from tests.llm.canned import DONE, OPENAI, event

cuts = st.lists(st.integers(0, 1000), max_size=12)


def divided(whole, places):
    bounds = [0, *sorted(place % (len(whole) + 1) for place in places), len(whole)]
    return [whole[start:end] for start, end in pairwise(bounds)]


def parse(chunks):
    parser = EventParser()
    return [payload for chunk in chunks for payload in parser.feed(chunk)] + parser.finish(), parser.stray


lines = st.lists(st.text('a{}": \u2028\x85\x0b\x0c\x1c💎', min_size=1), min_size=1, max_size=3)


@seed(1)
@given(
    st.lists(st.tuples(lines, st.sampled_from(["", ": ping", "event: x", "id: 1"])), max_size=5),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
    cuts,
)
def test_events_survive_any_line_end_and_division(events, end, mark, places):
    body = mark
    for data, other in events:
        fields = [other] * bool(other) + [f"data:{' ' * (line[0] in ' a')}{line}" for line in data]
        body += end.join(fields) + end * 2
    assert parse(divided(body.encode(), places)) == (["\n".join(data).encode() for data, _ in events], b"")


scraps = st.sampled_from([b"data:", b"data", b"error:", b" ", b"\r", b"\n", b":", b"{", b"\xef\xbb\xbf"])


@seed(2)
@given(st.lists(scraps | st.binary(max_size=3)).map(b"".join), cuts)
def test_any_bytes_parse_the_same_in_pieces(body, places):
    assert parse(divided(body, places)) == parse([body])


odd = st.sampled_from(
    [None, 0, -1, 1e300, True, "", "x", "\ud83d", "\udc8e", "{}", [], [1], {}, {"a": "\ud83d"}]
)


def shape(**fields):
    """An object with some of these fields, a few of which hold something unexpected."""
    either = {key: st.one_of(value, value.map(lambda same: same), odd) for key, value in fields.items()}
    return st.fixed_dictionaries({}, optional=either)


def some(item):
    return st.lists(item, min_size=1, max_size=2)


word = st.sampled_from(["a", "b", "{", "}", "<think>", "</think>", "\ud83d", "reasoning.text"])
fragment = shape(
    index=st.integers(0, 1), id=word, function=shape(name=word, arguments=word), extra_content=odd
)
openai_delta = shape(
    content=word,
    reasoning=word,
    tool_calls=some(fragment),
    reasoning_details=some(shape(type=word, text=word)),
)
openai_event = st.builds(lambda d: {"choices": [{"delta": d}]}, openai_delta) | shape(
    choices=some(shape(message=openai_delta, finish_reason=word)), usage=shape(prompt_tokens=odd), error=odd
)
part = shape(text=word, thought=st.booleans(), thoughtSignature=word, functionCall=shape(name=word, args=odd))
vertex_event = st.builds(
    lambda parts: {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}, some(part)
) | shape(candidates=odd, usageMetadata=shape(promptTokenCount=odd), promptFeedback=odd, error=odd)


@seed(3)
@given(
    st.tuples(st.just(OpenAiReader), st.lists(openai_event, max_size=4))
    | st.tuples(st.just(VertexReader), st.lists(vertex_event, max_size=4))
)
def test_any_events_give_a_turn_that_can_be_saved_or_a_fault(case):
    reader = case[0]("origin")
    try:
        reader.feed(b"".join(map(event, case[1])) + DONE)
        reader.feed_end()
        reader.take_text(last=True).encode()
        turn = reader.turn(0, [])
    except Fault as fault:
        assert len(str(explain(fault, OPENAI)).encode("utf-16-le")) < 480
    else:
        assert json.loads(msgspec.json.encode(turn))
        assert len({call.id for call in turn.reply.calls if call.id and call.name}) == len(turn.reply.calls)


@seed(4)
@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<", "th", "\n", " ", "a", "\ud83d", "\udc8e"])), cuts
)
def test_the_kept_text_does_not_depend_on_the_division(words, places):
    def kept(pieces):
        visible = VisibleText()
        for piece in pieces:
            visible.feed(piece).encode()
        visible.finish().encode()
        return visible.whole

    assert kept(divided("".join(words), places)) == kept(["".join(words)])


def read_with_h11(reads, *, use_shortcut):
    """The body, and whether it ended properly."""
    http, shortcut = h11.Connection(h11.CLIENT), ChunkShortcut()
    http.send(h11.Request(method="GET", target="/", headers=[("host", "x")]))
    body, reads = b"", filter(None, reads)
    with suppress(h11.RemoteProtocolError, StopIteration):
        while not isinstance(item := http.next_event(), h11.EndOfMessage):
            if isinstance(item, h11.Data):
                body += item.data
            elif isinstance(item, h11.Response) and use_shortcut:
                shortcut.expect_body(chunked=True)
                body += shortcut.take_chunks(b"")
                while shortcut.open:
                    body += shortcut.take_chunks(next(reads))
            elif item is h11.NEED_DATA and use_shortcut:
                http.receive_data(shortcut.for_h11(b"") or shortcut.for_h11(next(reads)))
            elif item is h11.NEED_DATA:
                http.receive_data(next(reads))
        return body, True
    return body, False


chunk = st.tuples(
    st.lists(st.sampled_from([b"\r\n", b"0", b"1", b"x" * 11]), min_size=1, max_size=4).map(b"".join),
    st.sampled_from([b"%x", b"%X", b"%04x", b"%x;note=1"]),
)


@seed(5)
@given(
    st.lists(chunk, max_size=6),
    st.booleans(),
    st.sampled_from([b"", b"a: b\r\n"]),
    st.integers(-30, 30),
    cuts,
)
def test_the_shortcut_reads_chunks_as_h11_does(chunks, early_hint, trailer, lost, places):
    wire = (
        b"HTTP/1.1 103 Hint\r\n\r\n" * early_hint + b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
    )
    wire += b"".join(size % len(data) + b"\r\n" + data + b"\r\n" for data, size in chunks)
    wire += b"0\r\n" + trailer + b"\r\n"
    wire = wire[: len(wire) - max(lost, 0)]
    assert read_with_h11(divided(wire, places), use_shortcut=True) == read_with_h11(
        [wire], use_shortcut=False
    )
