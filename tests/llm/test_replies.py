"""The many ways in which services spell one reply."""

import itertools
import json
import math

import httpx
import pytest
import trio

from mineclawd_net.llm.errors import Failure, ModelError
from mineclawd_net.llm.messages import Reply, ToolCall, ToolResult, Usage
from tests.llm.canned import DONE, HELLO, OPENAI, VERTEX, Canned, delta, event, ok, parts


def piece(index=None, id=None, name=None, arguments=None):
    return delta(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


A, B = ("run", '{"a":1}'), ("run", '{"b":2}')
CALLS = {
    "interleaved": (
        [
            piece(0, "x", "run", '{"a"'),
            piece(1, "y", "run", '{"b"'),
            piece(0, "", "", ":1}"),
            piece(1, "", "", ":2}"),
        ],
        [A, B],
    ),
    "interleaved by id": (
        [piece(None, "x", "run", '{"a"'), piece(None, "y", *B), piece(None, "x", None, ":1}")],
        [A, B],
    ),
    "no index or id": ([piece(name="run"), piece(arguments=A[1]), piece(name="run", arguments=B[1])], [A, B]),
    "one index and no id": ([piece(0, "", *A), piece(0, "", *B)], [A, B]),
    "the word null as id": ([piece(0, "null", *A), piece(1, "null", *B)], [A, B]),
    "one id on two indexes": ([piece(0, "x", *A), piece(1, "x", *B)], [A, B]),
    "one id and one index for two calls": ([piece(0, "x", *A), piece(0, "x", *B)], [A, B]),
    "a call restated at the end": (
        [piece(0, "x", "run", '{"a"'), piece(0, "x", "", ":1}"), piece(0, "x", *A)],
        [A],
    ),
    "the same call twice": ([piece(0, "x", *A), piece(1, "y", *A)], [A, A]),
    "a fresh id on each fragment": ([piece(0, "x", "run", '{"a"'), piece(0, "y", None, ":1}")], [A]),
    "a fresh index on each fragment": ([piece(0, "x", "run", '{"a"'), piece(1, None, None, ":1}")], [A]),
    "late name": ([piece(0, "x", None, A[1]), piece(0, None, "run")], [A]),
    "name in pieces": ([piece(0, "x", "r"), piece(0, None, "un", A[1])], [A]),
    "growing name": ([piece(0, "x", "r"), piece(0, None, "run", A[1])], [A]),
    "blank opening": ([piece(0, "x", "run", {}), piece(0, None, None, A[1])], [A]),
    "no arguments": ([piece(0, "x", "look")], [("look", "{}")]),
    "empty fragment": ([piece(0, "", "", "")], []),
    "old function_call": (
        [delta(function_call={"name": "run"}), delta(function_call={"arguments": A[1]})],
        [A],
    ),
    "broken arguments stay broken": ([piece(0, "x", "run", '{"a":')], [("run", '{"a":')]),
    "emoji across fragments": (
        [piece(0, "x", "run", '{"a":"\ud83d'), piece(0, None, None, '\udc8e"}')],
        [("run", '{"a":"💎"}')],
    ),
}


@pytest.mark.parametrize(("events", "expected"), CALLS.values(), ids=CALLS)
async def test_calls(events, expected):
    calls = (await Canned(ok(*events, delta("tool_calls"), DONE)).ask()).reply.calls
    assert [(call.name, call.arguments) for call in calls] == expected
    assert len({call.id for call in calls} - {"", "null"}) == len(expected)


async def test_an_id_from_an_earlier_turn_is_replaced():
    history = [*HELLO, Reply("", (ToolCall("call_0", *A),)), ToolResult("Done.", "call_0", "run")]
    turn = await Canned(ok(piece(0, "call_0", *B), DONE)).ask(messages=history)
    assert turn.reply.calls[0].id not in ("", "call_0")


@pytest.mark.parametrize(
    ("pieces", "shown", "kept"),
    [
        (["\n<think>a", "</think>\n\n", "Hi"], "Hi", "Hi"),
        (["<thought>a</thought>Hi\n<thinking>b</thinking>you"], "Hi\nyou", "Hi\nyou"),
        (["Hmm.</think>Hi"], "Hi", "Hi"),
        (["Hmm.", "</think>Hi"], "Hmm.Hi", "Hi"),
        (["Write <think> and </think>."], "Write <think> and </think>.", "Write <think> and </think>."),
        (["End with `</think>`"], "End with `</think>`", "End with `</think>`"),
        (["1 <", "th"], "1 <th", "1 <th"),
        (["a\udc8e", "b\ud83d"], "a\ufffdb\ufffd", "a\ufffdb\ufffd"),
    ],
)
async def test_visible_text(pieces, shown, kept):
    service = Canned(ok(*(delta(content=text) for text in pieces), DONE))
    assert (await service.ask()).reply.text == kept
    assert "".join(service.shown) == shown


async def test_the_text_of_one_read_is_given_at_once():
    service = Canned(
        ok(delta(content="a") + delta(content="b"), delta(reasoning="hm"), delta("stop", refusal="c"))
    )
    await service.ask()
    assert service.shown == ["ab", "c"]


COUNTS = {"prompt_tokens": 7, "completion_tokens": 3}
GEMINI_COUNTS = {"promptTokenCount": 7, "candidatesTokenCount": 1, "thoughtsTokenCount": 2}


@pytest.mark.parametrize(
    ("model", "last"),
    [
        (OPENAI, {"choices": [], "usage": COUNTS}),
        (OPENAI, {"choices": [{"usage": COUNTS}]}),
        (OPENAI, {"x_groq": {"usage": COUNTS}}),
        (OPENAI, {"usage": {"prompt_tokens": 7, "completion_tokens": 1, "total_tokens": 10}}),
        (VERTEX, {"usageMetadata": GEMINI_COUNTS}),
    ],
)
async def test_usage(model, last):
    first = delta("stop", content="Hi") if model is OPENAI else parts({"text": "Hi"}, finish="STOP")
    assert (await Canned(ok(first, event(last), event(last))).ask(model)).usage == Usage(7, 3)


async def test_missing_usage_is_estimated():
    service = Canned(ok(delta("stop", content="x" * 40, reasoning="y" * 40)))
    assert (await service.ask()).usage == Usage(len(service.requests[0].content) // 4, 20)


@pytest.mark.parametrize(
    ("model", "body"),
    [
        (OPENAI, delta("length", content="Hi") + delta() + DONE),
        (VERTEX, parts({"text": "Hi"}, finish="MAX_TOKENS")),
    ],
)
async def test_text_at_the_length_limit_is_kept_and_marked(model, body):
    turn = await Canned(ok(body)).ask(model)
    assert (turn.reply.text, turn.cut_short) == ("Hi", True)


@pytest.mark.parametrize(
    "ending",
    [
        [httpx.ReadError("reset")],
        [math.inf],
        [DONE, math.inf],
        [b'data: {"usage":{"pro'],
        [b"data: ping\n\n"],
    ],
)
async def test_a_finished_reply_survives_a_bad_ending(ending, autojump_clock):
    assert (await Canned(ok(delta("stop", content="Hi"), *ending)).ask()).reply.text == "Hi"
    assert trio.current_time() <= 5


async def test_a_vertex_reply_as_one_array():
    items = [json.loads(body[6:]) for body in (parts({"text": "a "}), parts({"text": "b"}, finish="STOP"))]
    assert (await Canned(ok(json.dumps(items, indent=2).encode())).ask(VERTEX)).reply.text == "a b"


CALL = piece(0, "x", *A)
FUNCTION = {"functionCall": {"name": "run", "args": {}}}
FAILURES = {
    "length after a whole call": (OPENAI, [CALL, delta("length"), delta("stop"), DONE], Failure.TOO_LONG),
    "length while thinking": (OPENAI, [delta("length", content="<think>hm")], Failure.TOO_LONG),
    "filter": (OPENAI, [CALL, delta("content_filter"), DONE], Failure.BLOCKED),
    "finish with error": (OPENAI, [CALL, delta("error"), DONE], Failure.BROKEN_STREAM),
    "reset": (OPENAI, [CALL, httpx.ReadError("reset")], Failure.BROKEN_STREAM),
    "lost event": (OPENAI, [CALL, b'data: {"choi\n\n', delta("stop"), DONE], Failure.BROKEN_STREAM),
    "nameless call": (OPENAI, [piece(0, "x", None, "{}"), DONE], Failure.BROKEN_STREAM),
    "empty body": (OPENAI, [], Failure.BROKEN_STREAM),
    "only the end mark": (OPENAI, [DONE], Failure.BROKEN_STREAM),
    "error field": (
        OPENAI,
        [b'error: {"message":"exceeds the available context size"}\n\n'],
        Failure.CONTEXT_OVERFLOW,
    ),
    "error in a choice": (OPENAI, [event({"choices": [{"error": {"code": 429}}]})], Failure.RATE_LIMITED),
    "error from Groq": (
        OPENAI,
        [CALL, event({"x_groq": {"error": "over_capacity"}}), DONE],
        Failure.UNAVAILABLE,
    ),
    "error as a success": (OPENAI, [b'{"error":{"message":"Invalid API key"}}'], Failure.REFUSED_KEY),
    "unwrapped error": (OPENAI, [b'{"object":"error","message":"Invalid model: x"}'], Failure.UNKNOWN_MODEL),
    "some other JSON": (OPENAI, [b'{"status":"ok"}'], Failure.BAD_ENDPOINT),
    "null": (OPENAI, [b"null"], Failure.BAD_ENDPOINT),
    "web page": (OPENAI, [b"<!doctype html>\n<p>Sign in"], Failure.BAD_ENDPOINT),
    "recitation": (VERTEX, [event({"candidates": [{"finishReason": "RECITATION"}]})], Failure.BLOCKED),
    "unknown reason": (VERTEX, [parts(FUNCTION, finish="SOMETHING_NEW")], Failure.BROKEN_STREAM),
    "no reason": (VERTEX, [parts(FUNCTION)], Failure.BROKEN_STREAM),
    "call at the limit": (VERTEX, [parts(FUNCTION, finish="MAX_TOKENS")], Failure.TOO_LONG),
    "error in an array": (VERTEX, [b'[{"error":{"code":429}}]'], Failure.RATE_LIMITED),
}


@pytest.mark.parametrize(("model", "chunks", "kind"), FAILURES.values(), ids=FAILURES)
async def test_failure_in_a_successful_response(model, chunks, kind, autojump_clock):
    with pytest.raises(ModelError) as caught:
        await Canned(ok(*chunks)).ask(model)
    assert caught.value.kind is kind


@pytest.mark.parametrize(
    ("chunk", "limit"),
    [
        (delta(content="x" * 50_000), "1,000,000 characters"),
        (delta(reasoning="x" * 50_000), "1,000,000 characters"),
        (piece(None, None, "run", "{}"), "128 tool calls"),
        (b"x" * 50_000, "4 MiB"),
        (b"data: " + b"x" * 50_000 + b"\n", "4 MiB"),
        (event({"padding": "x" * 500_000}), "64 MiB"),
    ],
    ids=["text", "reasoning", "calls", "line", "event", "body"],
)
async def test_an_endless_stream_hits_a_limit(chunk, limit):
    with pytest.raises(ModelError, match=limit):
        await Canned((200, {}, itertools.repeat(chunk))).ask()


@pytest.mark.parametrize(
    "filler", [b": keep-alive\n\n", delta(content=""), delta(reasoning_content=""), event({})]
)
async def test_keep_alives_are_no_progress(filler, autojump_clock):
    with pytest.raises(ModelError, match="requestTimeoutSeconds") as caught:
        await Canned((200, {}, itertools.cycle([filler, 7]))).ask()
    assert (caught.value.kind, trio.current_time()) == (Failure.TIMEOUT, 60)


async def test_a_slow_answer_is_not_a_stall(autojump_clock):
    steps = [
        delta(reasoning="hm"),
        59,
        delta(content="Hi"),
        59,
        piece(0, "x", "run"),
        59,
        piece(0, arguments="{}"),
    ]
    assert (await Canned(ok(59, *steps, 59, DONE)).ask()).reply.calls
