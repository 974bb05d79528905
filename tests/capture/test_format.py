"""What goes into a capture comes out again, whole but for its secrets, however it was shortened."""

import base64
import gzip
import json
import re

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mineclawd_net.capture import lines, records, responses
from mineclawd_net.capture.lines import LineEncoder
from mineclawd_net.capture.masking import Mask
from mineclawd_net.capture.records import Ended, Frames, Request, Response
from mineclawd_net.capture.requests import Shortener, whole_body
from mineclawd_net.capture.responses import Body
from mineclawd_net.wire.bridge import Welcome
from mineclawd_net.wire.channels import Event, StreamEvent
from mineclawd_net.wire.frames import encode
from tests.capture.pcaps import ALEX
from tests.capture.scenarios import DATA, reads_in, records_in

KEY = "sk-Qw3rTy7UiOp9AsDfGh1J"
EVENT = b'data: {"id":"chatcmpl-%b","choices":[{"delta":{"content":"%%b"}}]}\n\n' % (b"7" * 150)
UNUSUAL_EVENT = b'data: {"choices":[{"delta":{"role":"assistant","content":"%b"}}]}\n\n'


class Capture:
    """Each `write` is one of the writer's batches."""

    def __init__(self):
        self.mask = Mask()
        self.stand_in = self.mask.learn(KEY)
        self.content = msgspec.json.encode(records.Header(version=records.VERSION)) + b"\n"
        self._encoder = LineEncoder(self.mask)

    def write(self, *entries):
        self.content += self._encoder.encode(list(entries), is_last=False)

    def respond(self, *batches, is_compressed=False, shrink=False):
        """The reads come at 0 s, 1 s and so on."""
        body, time = Body(1, self.mask, is_compressed, elapsed=float), 0
        self.write(Response(0, 1, 200), body)
        for batch in batches:
            for number, read in enumerate(batch, time):
                body.reads.append((number, read))
                if shrink:
                    body.shrink()
            time += len(batch)
            self.write()
        self.write(Ended(time, 1, records.COMPLETE))
        return [read.data for read in reads_in(self.content)]

    @property
    def types(self):
        return [json.loads(line)["type"] for line in self.content.splitlines()[1:]]


def deltas(*texts):
    return b"".join(encode(StreamEvent("r", Event.DELTA, text), ALEX) for text in texts)


@given(
    st.lists(st.lists(st.integers(1, 1_200), max_size=4), max_size=12),
    st.integers(1, 9),
    st.sets(st.integers(0, 30), max_size=3),
    st.booleans(),
)
def test_a_secret_is_masked_however_a_stream_is_cut(batches, letters, unusual, shrink):
    def events(secret):
        pieces = re.findall(f".{{1,{letters}}}", f"sk-Qw3 {secret}!")
        return b"".join(
            (UNUSUAL_EVENT if number in unusual else EVENT) % piece.encode()
            for number, piece in enumerate(pieces)
        )

    capture, rest = Capture(), bytearray(events(KEY))

    def take(size):
        read, rest[:size] = bytes(rest[:size]), b""
        return read

    reads = [[take(size) for size in batch if rest] for batch in batches]
    assert b"".join(capture.respond(*reads, [bytes(rest)], shrink=shrink)) == events(capture.stand_in)


def test_a_secret_in_what_every_event_repeats_is_masked():
    capture = Capture()
    event = b'data: {"id":"%b","choices":[{"delta":{"content":"word"}}]}\n\n'
    assert capture.respond([event % KEY.encode()] * 9) == [event % capture.stand_in.encode()] * 9


def test_a_secret_in_a_compressed_answer_is_masked():
    capture, packed = Capture(), gzip.compress(KEY.encode())
    reads = capture.respond([packed[:20]], [packed[20:]], is_compressed=True)
    assert gzip.decompress(b"".join(reads)).decode() == capture.stand_in


@pytest.mark.parametrize(
    "odd",
    [EVENT % rb"a \"word\" \\", EVENT % b"\xff", EVENT.replace(b"7", b"8") % b"word", b": a comment\n\n"],
    ids=["text", "a stray byte", "another id of the same length", "no event"],
)
def test_events_are_stored_without_what_they_repeat_and_each_read_keeps_its_time(odd):
    capture, batches = Capture(), [*[[EVENT % b"word"] * 50] * 8, [EVENT % b"a", odd, EVENT % b"b"]]
    sent = [read for batch in batches for read in batch]
    assert capture.respond(*batches) == sent
    assert [read.t for read in reads_in(capture.content)] == list(range(len(sent)))
    assert len(capture.content) < sum(map(len, sent)) / 4


def test_more_events_than_a_line_may_cut_come_back_whole():
    sent = [b'data: {"text":"%d"}\n\n' % number for number in range(records.MAX_CUTS)]
    assert Capture().respond(sent) == sent


def test_reads_that_are_too_large_together_get_a_line_each(monkeypatch):
    monkeypatch.setattr(responses, "MAX_JOINED_BYTES", 500)
    capture, sent = Capture(), [EVENT % b"word"] * 3
    assert capture.respond(sent) == sent
    assert capture.types.count("chunk") == 3


def test_whole_lines_are_written_without_waiting_for_the_rest_of_their_read():
    capture, event = Capture(), EVENT % b"word"
    body = Body(1, capture.mask, is_compressed=False, elapsed=float)
    body.reads += [(1, event + event[:9]), (2, event[9:20])]
    capture.write(Response(0, 1, 200), body)
    assert [(read.t, read.data) for read in reads_in(capture.content)] == [(1, event)]
    capture.write(Ended(3, 1, records.ABANDONED))
    rest = [(read.t, read.data) for read in reads_in(capture.content)[1:]]
    assert rest == [(1, event[:9]), (2, event[9:20])]


@pytest.mark.parametrize(("limit", "types"), [(10_000, ["frames"]), (100, ["frame"] * 20)])
def test_the_frames_of_a_write_share_a_line_if_they_fit_and_are_read_one_by_one(monkeypatch, limit, types):
    monkeypatch.setattr(lines, "MAX_JOINED_BYTES", limit)
    capture, texts = Capture(), ["word" * number for number in range(0, 100, 5)]
    capture.write(Frames(3, 1, deltas(*texts)))
    assert capture.types == types
    read = [
        (each.t, each.link, each.side, each.player, StreamEvent.parse(each.body).text)
        for each in records_in(capture.content)
    ]
    assert read == [(3, 1, "server", ALEX, text) for text in texts]


def test_no_secret_or_proof_hides_among_many_frames():
    capture = Capture()
    capture.write(Frames(0, 1, deltas("x", "y", KEY)))
    assert StreamEvent.parse(records_in(capture.content)[-1].body).text == capture.stand_in
    capture.write(Frames(0, 1, deltas("x", "y") + encode(Welcome(b"p" * 32))))
    assert Welcome.parse(records_in(capture.content)[-1].body).proof == bytes(32)


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data + b"\0", lambda data: data[9:]])
def test_a_damaged_line_of_frames_is_named(damage):
    capture = Capture()
    capture.write(Frames(0, 1, deltas("x", "y")))
    header, line = capture.content.splitlines(keepends=True)
    data = json.loads(line)["data"].encode()
    damaged = line.replace(data, base64.b64encode(damage(base64.b64decode(data))))
    assert records_in(header + damaged) == [records.Unreadable(2, cut=False)]


@given(st.lists(st.lists(st.sampled_from([b"a", b"sk-Qw3", b"b" * 4096, KEY.encode()])), max_size=5))
def test_shortened_requests_come_back_whole_and_masked(bodies):
    mask = Capture().mask
    shortener, known = Shortener(mask), {0: b""}
    for number, body in enumerate(map(b"".join, bodies), 1):
        shortener.shorten(request := Request(0, number, "POST", "", body))
        mask.fields(request)
        known[number] = whole_body(request, known[request.like])
        assert known[number] == mask(body)


def test_a_capture_of_version_1_reads_whole(decode):
    content = (DATA / "captures" / "version-1.jsonl").read_bytes()
    assert b'"version":1' in content and b'"opening"' in content
    answer = b"".join(read.data for read in reads_in(content) if read.id == 1)
    events = [json.loads(event) for event in re.findall(rb"^data: (\{.*)", answer, re.MULTILINE)]
    text = "".join(choice["delta"].get("content", "") for event in events for choice in event["choices"])
    assert text == "I built the **watchtower** on the hill north of"
    assert [each["type"] for each in decode(content)].count("packet") == 26
