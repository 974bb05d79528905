"""Any input either parses or raises ProtocolError, however it is split."""

import itertools
import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from mineclawd_net.wire.channels import Event, StreamEvent
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.fields import U8, Bool, ListOf, Pair, Str, Trailing, VarInt
from mineclawd_net.wire.frames import (
    MAX_FRAME_BYTES,
    MAX_HANDSHAKE_FRAME_BYTES,
    MESSAGES,
    DeltaEncoder,
    Frame,
    encode,
)
from mineclawd_net.wire.message import JsonMessage, fields_of, from_json, to_json
from tests.wire.feeding import decode
from tests.wire.test_vectors import load

BODIES = [(vector["channel"], bytes.fromhex(vector["hex"])) for vector in load("bodies")]
PAYLOADS = [
    (MESSAGES[channel].payload_type, json.loads(message.json))
    for channel, body in BODIES
    if issubclass(MESSAGES[channel], JsonMessage) and b'{"' in body
    for message in [MESSAGES[channel].parse(body)]
]


def values(field):
    match field:
        case Str():
            return st.text(max_size=min(field.limit // 2, 200))
        case ListOf():
            return st.lists(values(field.subcon), max_size=3).map(tuple)
        case Pair():
            return st.tuples(values(field.key), values(field.value))
        case Trailing():
            return values(field.subcon)
    simple = {VarInt: st.integers(-(2**31), 2**31 - 1), Bool: st.booleans(), U8: st.integers(0, 255)}
    return simple[field] if field in simple else st.binary(min_size=field.length, max_size=field.length)


messages = st.one_of(st.builds(kind, *map(values, fields_of(kind).values())) for kind in MESSAGES.values())
positions = st.integers(0, 600)
splices = st.lists(st.tuples(positions, st.integers(0, 4), st.binary(max_size=6)), max_size=3)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "slot", "x"]), inner),
    max_leaves=4,
)


def damaged(data, splices):
    """Random bytes rarely get past a length, so most input starts out good."""
    for position, dropped, added in splices:
        at = position % (len(data) + 1)
        data = data[:at] + added + data[at + dropped :]
    return data


def split(data, cuts):
    edges = sorted({0, len(data), *(cut % (len(data) + 1) for cut in cuts)})
    return [data[start:end] for start, end in itertools.pairwise(edges)]


def read_all_of(frame):
    with suppress(ProtocolError):
        message = frame.message()
        if message is not None:
            assert type(message).parse(message.build()) == message
        if isinstance(message, JsonMessage):
            message.payload()


@given(
    st.binary() | st.lists(st.sampled_from(BODIES), max_size=4),
    splices,
    st.lists(positions, max_size=12),
    st.sampled_from([MAX_HANDSHAKE_FRAME_BYTES, MAX_FRAME_BYTES]),
    st.uuids(),
)
def test_any_stream_gives_the_same_frames_or_error_however_it_is_split(source, splices, cuts, limit, player):
    if isinstance(source, list):
        source = b"".join(Frame(player, channel, body).build() for channel, body in source)
    data = damaged(source, splices)
    frames, end = decode([data], limit)
    assert decode(split(data, cuts), limit) == (frames, end)
    for frame in frames:
        read_all_of(frame)


@given(st.sampled_from(BODIES), splices, st.none() | st.binary(), st.uuids())
def test_any_body_parses_or_raises_protocol_error(vector, splices, noise, player):
    channel, body = vector
    read_all_of(Frame(player, channel, damaged(body, splices) if noise is None else noise))


@given(st.sampled_from(PAYLOADS), positions, json_values)
def test_any_json_value_parses_or_raises_protocol_error(sample, position, value):
    kind, good = sample
    key = list(good)[position % len(good)]
    with suppress(ProtocolError):
        payload = from_json(json.dumps({**good, key: value}), kind)
        assert isinstance(payload, kind)
        to_json(payload)


@given(messages, st.uuids(), st.lists(positions, max_size=6))
def test_any_message_survives_the_wire(message, player, cuts):
    [frame], left_over = decode(split(encode(message, player), cuts))
    assert (frame.player, frame.message(message.sender), left_over) == (player, message, 0)


@given(st.uuids(), st.text(max_size=32), st.text(st.characters()))
def test_the_fast_path_for_deltas_gives_the_same_bytes(player, request_id, text):
    assert DeltaEncoder(player, request_id)(text) == encode(
        StreamEvent(request_id, Event.DELTA, text), player
    )
