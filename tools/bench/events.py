"""Server-sent events with all the fields that the hosted services send, each as one HTTP chunk."""

import json
import random
import string
from collections.abc import Iterator
from functools import cache
from typing import Any

LAST_CHUNK = b"0\r\n\r\n"
ARGUMENT_CHARS_A_TOKEN = 4


def _chunk(data: str, line_end: str = "\n") -> bytes:
    event = f"data: {data}{line_end * 2}".encode()
    return b"%x\r\n%b\r\n" % (len(event), event)


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _padding(seed: object) -> str:
    """OpenAI pads each event with random letters, so its end is never quite like another's."""
    chance = random.Random(_json(seed))
    return "".join(chance.choices(string.ascii_letters + string.digits, k=chance.randrange(15)))


def _openai(choices: list[Any], usage: object = None) -> bytes:
    event = {
        "id": "chatcmpl-Cq7Zk1vXw3HnR8tYb5LmD2sAf9GjU",
        "object": "chat.completion.chunk",
        "created": 1790000000,
        "model": "gpt-5.2-2025-12-11",
        "service_tier": "default",
        "system_fingerprint": "fp_4b7e19c2d0",
        "choices": choices,
        "usage": usage,
        "obfuscation": _padding(choices),
    }
    return _chunk(_json(event))


def _delta(delta: object, finish_reason: str | None = None) -> bytes:
    return _openai([{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}])


OPENAI_START = _delta({"role": "assistant", "content": "", "refusal": None})


@cache
def openai_token(text: str) -> bytes:
    return _delta({"content": text})


def openai_call(call_id: str, name: str, arguments: object) -> Iterator[bytes]:
    opening = {"index": 0, "id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
    yield _delta({"tool_calls": [opening]})
    text = _json(arguments)
    for start in range(0, len(text), ARGUMENT_CHARS_A_TOKEN):
        piece = text[start : start + ARGUMENT_CHARS_A_TOKEN]
        yield _delta({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})


def openai_end(finish_reason: str, read: int, written: int) -> list[bytes]:
    usage = {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
    }
    return [_delta({}, finish_reason), _openai([], usage), _chunk("[DONE]"), LAST_CHUNK]


def _vertex(text: str, ending: dict[str, str], counts: dict[str, int]) -> str:
    event = {
        "candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **ending}],
        "usageMetadata": {**counts, "trafficType": "ON_DEMAND"},
        "modelVersion": "gemini-3.1-pro-preview",
        "createTime": "2026-09-21T14:13:20.482913Z",
        "responseId": "kP3naLWbHc2x7dcPq5mJ8Aw",
    }
    return _json(event)


@cache
def vertex_token(text: str) -> bytes:
    return _chunk(_vertex(text, {}, {}), "\r\n")


def vertex_whole(text: str, read: int, written: int) -> str:
    counts = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
    return _vertex(text, {"finishReason": "STOP"}, counts)


def vertex_end(read: int, written: int) -> list[bytes]:
    return [_chunk(vertex_whole("", read, written), "\r\n"), LAST_CHUNK]
