"""A scripted model that speaks the OpenAI and Vertex protocols over real HTTP.

script = [say("One moment.") + call("execute-command", command="time set day"), say("It is ", "day.")]
async with serve_model(script) as model:
    ...  # use model.endpoint with either provider
"""

import itertools
import ssl
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import msgspec
import trio
from msgspec import Struct

from mineclawd_net.practice.http import Exchange, HttpServer, serve_http

TITLE = "Practice session"
_BYTES_PER_TOKEN = 4


class _Say(Struct, frozen=True):
    text: str
    delay_s: float


class _Call(Struct, frozen=True):
    name: str
    arguments: dict[str, Any] | str


class _Stall(Struct, frozen=True):
    until: trio.Event | None


class _Fail(Struct, frozen=True):
    status: int
    message: str
    headers: Mapping[str, str] | None


class ScriptedTurn(Struct, frozen=True):
    """What the model does in answer to one request. Join turns with `+`."""

    steps: tuple[_Say | _Call | _Stall | _Fail, ...]

    def __add__(self, other: ScriptedTurn) -> ScriptedTurn:
        return ScriptedTurn(self.steps + other.steps)


def say(*pieces: str, delay_s: float = 0) -> ScriptedTurn:
    """Stream each piece as an event of its own, after waiting `delay_s`."""
    return ScriptedTurn(tuple(_Say(piece, delay_s) for piece in pieces))


def call(name: str, raw_arguments: str | None = None, /, **arguments: Any) -> ScriptedTurn:
    """Call a tool. `raw_arguments` is sent as it is, so it can be broken JSON."""
    return ScriptedTurn((_Call(name, arguments if raw_arguments is None else raw_arguments),))


def stall(until: trio.Event | None = None) -> ScriptedTurn:
    """Send nothing until the event is set, or for ever."""
    return ScriptedTurn((_Stall(until),))


def fail(status: int, message: str = "Failed.", headers: Mapping[str, str] | None = None) -> ScriptedTurn:
    """Answer with an HTTP error or, once the response has begun, with an error event."""
    return ScriptedTurn((_Fail(status, message, headers),))


class Request(Struct):
    """What the model was asked, in the same form for both protocols."""

    body: dict[str, Any]
    system: str = ""
    prompt: str = ""
    """The last one."""
    results: list[str] = []
    """The tool results since that prompt."""
    tools: list[str] = []
    messages: int = 0
    """How many there are, not counting the system prompt."""


type Script = Iterable[ScriptedTurn] | Callable[[Request], ScriptedTurn]


class _OpenAi:
    @staticmethod
    def read(body: dict[str, Any]) -> Request:
        request = Request(body, tools=[tool["function"]["name"] for tool in body.get("tools", ())])
        for message in body["messages"]:
            if message["role"] == "system":
                request.system = message["content"]
                continue
            request.messages += 1
            if message["role"] == "user":
                request.prompt, request.results = message["content"], []
            elif message["role"] == "tool":
                request.results.append(message["content"])
        return request

    @staticmethod
    def event(step: _Say | _Call, index: int, call_id: str) -> dict[str, Any]:
        if isinstance(step, _Say):
            return {"choices": [{"index": 0, "delta": {"content": step.text}}]}
        text = step.arguments
        if not isinstance(text, str):
            text = msgspec.json.encode(text).decode()
        function = {"name": step.name, "arguments": text}
        fragment = {"index": index, "id": call_id, "type": "function", "function": function}
        return {"choices": [{"index": 0, "delta": {"tool_calls": [fragment]}}]}

    @staticmethod
    def last_event(called: bool, read: int, written: int) -> dict[str, Any]:
        return {
            "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if called else "stop"}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }


class _Vertex:
    @staticmethod
    def read(body: dict[str, Any]) -> Request:
        request = Request(body, messages=len(body["contents"]))
        request.tools = [
            tool["name"] for kit in body.get("tools", ()) for tool in kit["functionDeclarations"]
        ]
        if "systemInstruction" in body:
            request.system = body["systemInstruction"]["parts"][0]["text"]
        for content in body["contents"]:
            for part in content["parts"]:
                if "functionResponse" in part:
                    request.results.extend(part["functionResponse"]["response"].values())
                elif content["role"] == "user":
                    request.prompt, request.results = part["text"], []
        return request

    @staticmethod
    def event(step: _Say | _Call, index: int, call_id: str) -> dict[str, Any]:
        part: dict[str, Any]
        if isinstance(step, _Say):
            part = {"text": step.text}
        else:
            part = {"functionCall": {"name": step.name, "args": step.arguments}}
        return {"candidates": [{"content": {"role": "model", "parts": [part]}}]}

    @staticmethod
    def last_event(called: bool, read: int, written: int) -> dict[str, Any]:
        usage = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
        return {"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage}


class ScriptedModel:
    server: HttpServer

    def __init__(self, script: Script, asides: Script) -> None:
        self._script = _player(script)
        self._asides = _player(asides)
        self._call_ids = (f"call{number:05}" for number in itertools.count(1))
        self.requests: list[dict[str, Any]] = []
        """The body of each request that the script answered."""
        self.asides: list[dict[str, Any]] = []
        """The body of each request for a title or a summary: one prompt and no tools."""
        self.stalled = trio.Event()
        """Set once a turn has reached a `stall`."""

    @property
    def endpoint(self) -> str:
        return f"{self.server.url}/v1"

    @property
    def hung_up(self) -> trio.Event:
        """Set once a client has left in the middle of a turn."""
        return self.server.hung_up

    async def answer(self, exchange: Exchange) -> None:
        if not exchange.path.endswith(("/chat/completions", ":streamGenerateContent", ":generateContent")):
            await exchange.respond(404, "Not Found")
            return
        protocol = _OpenAi() if exchange.path.endswith("/chat/completions") else _Vertex()
        request = protocol.read(exchange.json())
        is_aside = not request.tools and request.messages == 1
        (self.asides if is_aside else self.requests).append(request.body)
        turn = (self._asides if is_aside else self._script)(request)
        if turn.steps and isinstance(first := turn.steps[0], _Fail):
            await exchange.respond(first.status, _error(first), first.headers)
        elif exchange.path.endswith(":generateContent"):
            await self._send_whole(exchange, turn)
        else:
            await self._stream(exchange, turn, protocol)

    async def _stream(self, exchange: Exchange, turn: ScriptedTurn, protocol: _OpenAi | _Vertex) -> None:
        await exchange.start(200, {"content-type": "text/event-stream"})
        calls = 0
        for step in turn.steps:
            await self._wait_for(step)
            if isinstance(step, _Fail):
                await exchange.write(_event(_error(step)))
                return
            if isinstance(step, _Say):
                await exchange.write(_event(protocol.event(step, calls, "")))
            elif isinstance(step, _Call):
                await exchange.write(_event(protocol.event(step, calls, next(self._call_ids))))
                calls += 1
        last = protocol.last_event(calls > 0, len(exchange.body) // _BYTES_PER_TOKEN, len(turn.steps))
        await exchange.write(_event(last) + (b"data: [DONE]\n\n" if isinstance(protocol, _OpenAi) else b""))

    async def _send_whole(self, exchange: Exchange, turn: ScriptedTurn) -> None:
        for step in turn.steps:
            await self._wait_for(step)
        body = _Vertex.last_event(False, len(exchange.body) // _BYTES_PER_TOKEN, len(turn.steps))
        parts = [{"text": step.text} for step in turn.steps if isinstance(step, _Say)]
        body["candidates"][0]["content"] = {"role": "model", "parts": parts}
        await exchange.respond(200, body)

    async def _wait_for(self, step: object) -> None:
        if isinstance(step, _Stall):
            self.stalled.set()
            await (trio.Event() if step.until is None else step.until).wait()
        elif isinstance(step, _Say) and step.delay_s:
            await trio.sleep(step.delay_s)


def _player(script: Script) -> Callable[[Request], ScriptedTurn]:
    if callable(script):
        return script
    turns: Iterator[ScriptedTurn] = iter(script)
    return lambda request: next(turns, fail(400, "The practice model's script has no more turns."))


def _error(step: _Fail) -> dict[str, Any]:
    return {"error": {"code": step.status, "message": step.message}}


def _event(payload: dict[str, Any]) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(payload)


@asynccontextmanager
async def serve_model(
    script: Script, *, asides: Script | None = None, tls: ssl.SSLContext | None = None, port: int = 0
) -> AsyncIterator[ScriptedModel]:
    """Serve `script`: turns to use in order, or a function that picks one for each request.

    Requests for titles and summaries are answered by `asides`, by default always with `TITLE`.
    """
    model = ScriptedModel(script, itertools.repeat(say(TITLE)) if asides is None else asides)
    async with serve_http(model.answer, tls=tls, port=port) as model.server:
        yield model
