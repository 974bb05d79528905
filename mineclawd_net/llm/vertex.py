"""Gemini's own protocol, as Vertex AI's express mode and the Gemini API speak it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import httpx
import msgspec
from msgspec import Struct

from mineclawd_net.llm import jsontext
from mineclawd_net.llm.diagnosis import Fault, complaint
from mineclawd_net.llm.errors import Failure
from mineclawd_net.llm.messages import (
    ERROR_PREFIX,
    Echo,
    Message,
    Reply,
    ToolCall,
    ToolResult,
    ToolSchema,
    Usage,
)
from mineclawd_net.llm.model import Model
from mineclawd_net.llm.provider import FOREIGN_SIGNATURE, HEADERS, Provider, ReplyReader, safe_name

_MODEL_PATH = re.compile(r"[\w@-]+([./][\w@-]+)*", re.ASCII)
_BLOCKED = re.compile("SAFETY|RECITATION|LANGUAGE|BLOCKLIST|PROHIBITED|SPII|ARMOR|OTHER")


class Vertex(Provider):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        base, name = self._base, self._name.lstrip("/")
        if not _MODEL_PATH.fullmatch(name):
            raise Fault(Failure.UNKNOWN_MODEL, "its name is blank or holds a character that no name has")
        if "/" not in name:
            name = f"models/{name}"
        if name.startswith("models/") and not base.host.startswith("generativelanguage."):
            name = f"publishers/google/{name}"
        path = f"{base.path.rstrip('/')}/{name}"
        key = {"key": self._key} if self._key else {}
        self._whole_url = base.copy_with(path=f"{path}:generateContent").copy_merge_params(key)
        stream_url = base.copy_with(path=f"{path}:streamGenerateContent")
        self._stream_url = stream_url.copy_merge_params({"alt": "sse", **key})

    def request(
        self, system: str, messages: Sequence[Message], tools: tuple[ToolSchema, ...], *, live: bool
    ) -> httpx.Request:
        contents = []
        for index, message in enumerate(messages):
            if isinstance(message, ToolResult):
                continue  # It went with its reply.
            cache = message.__dict__
            if self._origin not in cache:
                cache[self._origin] = self._content(message)
            content, functions = cache[self._origin]
            contents.append(content)
            if functions:
                contents.append(self._results(functions, messages[index + 1 : index + 1 + len(functions)]))
        head = b'"systemInstruction":%b,' % jsontext.encode({"parts": [{"text": system}]}) if system else b""
        body = b'{%b%b"contents":[%b]}' % (head, _tools(tools), b",".join(contents))
        return httpx.Request(
            "POST", self._stream_url if live else self._whole_url, headers=HEADERS, content=body
        )

    def reader(self) -> VertexReader:
        return VertexReader(self._origin)

    def _content(self, message: Message) -> tuple[bytes, list[dict[str, Any]]]:
        """The encoded message, and the calls in it."""
        if not isinstance(message, Reply):
            return jsontext.encode({"role": "user", "parts": [{"text": message.text or " "}]}), []
        parts = self._echoed_parts(message) or _plain_parts(message)
        calls = [part for part in parts if "functionCall" in part]
        if calls and not (message.echo and message.echo.origin == self._origin):
            calls[0].setdefault("thoughtSignature", FOREIGN_SIGNATURE)
        return jsontext.encode({"role": "model", "parts": parts}), [part["functionCall"] for part in calls]

    def _echoed_parts(self, reply: Reply) -> list[dict[str, Any]]:
        # Only this protocol has parts, so those in the mod's files most likely came from this model.
        if reply.echo is None or reply.echo.origin not in (self._origin, ""):
            return []
        parts = [dict(part) for part in reply.echo.parts or ()]
        return parts if sum("functionCall" in part for part in parts) == len(reply.calls) else []

    def _results(self, functions: list[dict[str, Any]], results: Sequence[Message]) -> bytes:
        """All the results of one turn share a content. It is cached with the last, which arrives last."""
        cache = results[-1].__dict__
        cached: tuple[object, object, bytes] | None = cache.get(self._origin)
        # Fitting a history to the context can replace one result and leave its neighbours.
        if cached is None or cached[0] is not functions or cached[1] != results[:-1]:
            parts = [
                _response(function, result.text) for function, result in zip(functions, results, strict=True)
            ]
            cached = functions, results[:-1], jsontext.encode({"role": "user", "parts": parts})
            cache[self._origin] = cached
        return cached[2]


def _plain_parts(reply: Reply) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = [{"text": reply.text}] if reply.text else []
    for call in reply.calls:
        arguments = jsontext.as_object(call.arguments) or {}
        parts.append({"functionCall": {"name": safe_name(call.name), "args": arguments}})
    return parts


def _response(function: dict[str, Any], text: str) -> dict[str, Any]:
    # It has an id only if the model gave the call one: not every version accepts the field.
    response: dict[str, Any] = {key: function[key] for key in ("id", "name") if key in function}
    response["response"] = {"error" if text.startswith(ERROR_PREFIX) else "output": text}
    return {"functionResponse": response}


@lru_cache(maxsize=32)
def _tools(tools: tuple[ToolSchema, ...]) -> bytes:
    declared = [
        {"name": tool.name, "description": tool.description}
        | ({"parameters": tool.parameters} if tool.parameters.get("properties") else {})
        for tool in tools
    ]
    return b'"tools":%b,' % jsontext.encode([{"functionDeclarations": declared}]) if tools else b""


class _Part(Struct, rename="camel", omit_defaults=True, gc=False):
    text: str | None = None
    thought: bool | None = None
    function_call: dict[str, Any] | None = None
    thought_signature: str | None = None


class _Content(Struct, gc=False):
    parts: list[_Part] | None = None


class _Candidate(Struct, rename="camel", gc=False):
    content: _Content | None = None
    finish_reason: str | None = None


class _Event(Struct, rename="camel", gc=False):
    candidates: list[_Candidate] | None = None
    usage_metadata: dict[str, Any] | None = None
    prompt_feedback: dict[str, Any] | None = None
    error: Any = None


_DECODER = msgspec.json.Decoder(_Event)


class VertexReader(ReplyReader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._parts: list[str | _Part] = []
        """Plain text as strings, between the parts that must go back exactly as they came."""
        self._calls: list[ToolCall] = []

    def _read(self, payload: bytes) -> None:
        event = jsontext.decode(payload, _DECODER)
        if event.error:
            raise complaint(event.error)
        if event.prompt_feedback and (reason := event.prompt_feedback.get("blockReason")):
            raise Fault(Failure.BLOCKED, str(reason))
        if event.usage_metadata:
            self._counts.update(event.usage_metadata)
        if not event.candidates:
            return
        self._answered = True
        candidate = event.candidates[0]
        if candidate.content is not None:
            for part in candidate.content.parts or ():
                if part.text:
                    self.generated += len(part.text)
                    if not part.thought:
                        self._pieces.append(part.text)
                if part.function_call is not None or part.thought_signature:
                    self._keep(part)
                elif part.text and not part.thought:
                    self._parts.append(part.text)
        if (reason := candidate.finish_reason) and reason != "FINISH_REASON_UNSPECIFIED":
            self.finish_reason = reason if self.finish_reason in ("", "STOP") else self.finish_reason

    def _keep(self, part: _Part) -> None:
        if part.function_call is None:
            self.generated += 1
        else:
            self._check_room_for_call(len(self._calls))
            function = jsontext.mended_copy(part.function_call)
            if not function.get("name"):
                raise Fault(Failure.BROKEN_STREAM, "a tool call had no name", transient=True)
            arguments = function.get("args") or {}
            text = arguments if isinstance(arguments, str) else jsontext.encode(arguments).decode()
            self._calls.append(ToolCall(str(function.get("id") or ""), str(function["name"]), text))
            self.generated += len(self._calls[-1].name) + len(text)
            if not isinstance(arguments, dict):
                part.function_call["args"] = jsontext.as_object(text) or {}
        self._parts.append(part)

    def _reported_usage(self) -> Usage:
        written = self._count("candidatesTokenCount") + self._count("thoughtsTokenCount")
        return Usage(self._count("promptTokenCount"), written)

    def _judge_finish(self) -> bool:
        if self.finish_reason in ("STOP", "MAX_TOKENS"):
            return self.finish_reason == "MAX_TOKENS"
        if _BLOCKED.search(self.finish_reason):
            raise Fault(Failure.BLOCKED, self.finish_reason)
        raise Fault(
            Failure.BROKEN_STREAM, f"it ended with {self.finish_reason or 'no reason'}", transient=True
        )

    def _calls_and_echo(self) -> tuple[list[ToolCall], Echo | None]:
        if all(isinstance(part, str) for part in self._parts):
            return [], None
        parts: list[dict[str, Any]] = []
        for is_text, run in groupby(self._parts, lambda part: isinstance(part, str)):
            items = msgspec.to_builtins(list(run))
            parts += [{"text": "".join(items)}] if is_text else items
        return self._calls, Echo(self._origin, parts=jsontext.mended_copy(parts))
