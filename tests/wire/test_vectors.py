"""Bytes that our encoder did not make: the golden vectors, and the packets of the sample captures."""

import json
import re
from pathlib import Path
from urllib.parse import unquote
from uuid import UUID

import pytest
from construct import ConstructError
from msgspec import structs

from mineclawd_net.wire import channels
from mineclawd_net.wire.bridge import Challenge, Hello
from mineclawd_net.wire.errors import ProtocolError
from mineclawd_net.wire.fields import U8, Bool, ListOf, Str, VarInt, type_name
from mineclawd_net.wire.frames import MESSAGES, Frame, encode
from mineclawd_net.wire.handshake import check_welcome, make_welcome, proof
from mineclawd_net.wire.message import JsonMessage, Sender, fields_of
from tests.wire.feeding import bytewise, decode, whole

VECTORS = Path(__file__).parents[2] / "protocol" / "vectors"
CAPTURED = Path(__file__).parents[1] / "data" / "captures" / "expected.jsonl"
PACKETS = [json.loads(line) for line in CAPTURED.read_bytes().splitlines()]
TYPES = {type_name(field): field for field in (VarInt, Bool, U8, Str(64), ListOf(Str(64)))}


def load(name):
    return json.loads((VECTORS / f"{name}.json").read_bytes())


def each(name):
    return pytest.mark.parametrize("vector", load(name), ids=lambda vector: vector["name"])


def value_of(text, kind):
    kind = kind.removeprefix("optional ")
    if kind.startswith("List"):
        return tuple(value_of(item, kind[5:-1]) for item in text.split(",") if text)
    if ", " in kind:
        return tuple(map(unquote, text.split("=")))
    if kind.startswith("Str"):
        return unquote(text)
    return bytes.fromhex(text) if kind.endswith("bytes") else json.loads(text)


def frame_of(vector):
    return Frame(UUID(vector["player"]), unquote(vector["channel"]), bytes.fromhex(vector["body"]))


@each("types")
def test_types(vector):
    field, data = TYPES[vector["type"]], bytes.fromhex(vector["hex"])
    if "error" in vector:
        with pytest.raises(ConstructError):
            field.parse(data)
        return
    value = value_of(vector["value"], vector["type"])
    assert field.parse(data) == value
    assert (field.build(value) == data) == ("canonical" not in vector)


@each("bodies")
def test_bodies(vector):
    kind, data = MESSAGES[vector["channel"]], bytes.fromhex(vector["hex"])
    if "error" in vector:
        with pytest.raises(ProtocolError) as refusal:
            kind.parse(data)
        assert refusal.value.code == vector["error"]
        return
    texts = {key.removeprefix("field."): text for key, text in vector.items() if key.startswith("field.")}
    message = kind(**{name: value_of(text, type_name(fields_of(kind)[name])) for name, text in texts.items()})
    assert kind.parse(data) == message
    assert (message.build() == data) == ("canonical" not in vector)
    if isinstance(message, JsonMessage):
        assert isinstance(message.payload(), message.payload_type)


def test_every_channel_has_a_good_vector():
    assert {vector["channel"] for vector in load("bodies") if "error" not in vector} == set(MESSAGES)


@each("frames")
@pytest.mark.parametrize("split", [whole, bytewise])
def test_frames(vector, split):
    data = bytes.fromhex(vector["hex"])
    found = decode(split(data), int(vector["limit"]))
    if "player" in vector:
        assert found == ([frame_of(vector)], 0)
        assert (frame_of(vector).build() == data) == ("canonical" not in vector)
    else:
        assert found == ([], vector.get("error", len(data)))


def test_frames_merged():
    good = [vector for vector in load("frames") if "player" in vector]
    merged = bytes.fromhex("".join(vector["hex"] for vector in good))
    assert decode([merged + b"\x80"]) == ([frame_of(vector) for vector in good], 1)


@each("handshake")
def test_handshake(vector):
    secret, game = vector["secret"], unquote(vector["game"])
    nonces = bytes.fromhex(vector["server_nonce"]), bytes.fromhex(vector["relay_nonce"])
    challenge = Challenge(1, nonces[0])
    hello = Hello(1, game, nonces[1], proof(secret, Sender.RELAY, *nonces, game))
    welcome = make_welcome(challenge, hello, secret)
    check_welcome(challenge, hello, welcome, secret)
    assert (hello.proof.hex(), welcome.proof.hex()) == (vector["relay_proof"], vector["server_proof"])
    frames = [encode(message).hex() for message in (challenge, hello, welcome)]
    assert frames == [vector["challenge"], vector["hello"], vector["welcome"]]


@pytest.mark.parametrize("name", ["types", "frames", "bodies", "handshake"])
def test_vectors_can_be_read_without_a_json_parser(name):
    lines = (VECTORS / f"{name}.json").read_text(encoding="ascii").splitlines()[1:-1]
    assert [dict(re.findall(r'"([^"]+)": "([^"]*)"', line)) for line in lines] == load(name)


@pytest.mark.parametrize("packet", PACKETS, ids=lambda packet: packet["channel"])
def test_captured_packet_parses_to_its_values_and_builds_back(packet):
    sender = Sender.RELAY if packet["from"] == "client" else Sender.SERVER
    message = Frame(UUID(int=1), packet["channel"], bytes.fromhex(packet["body"])).message(sender)
    assert [value for value in structs.astuple(message) if value is not None] == packet["values"]
    assert message.build().hex() == packet["body"]
    if isinstance(message, JsonMessage):
        assert isinstance(message.payload(), message.payload_type)


@pytest.mark.parametrize("split", [whole, bytewise])
def test_captured_packets_as_one_stream(split):
    frames = [Frame(UUID(int=1), packet["channel"], bytes.fromhex(packet["body"])) for packet in PACKETS]
    assert {frame.channel for frame in frames} == {kind.channel for kind in channels.MESSAGES}
    assert decode(split(b"".join(frame.build() for frame in frames))) == (frames, 0)
