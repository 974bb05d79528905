"""Requests to an OpenAI-compatible `/chat/completions`."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import httpx

from mineclawd_net.llm import jsontext
from mineclawd_net.llm.diagnosis import Fault
from mineclawd_net.llm.errors import Failure
from mineclawd_net.llm.messages import Message, Prompt, Reply, ToolCall, ToolSchema
from mineclawd_net.llm.model import Model
from mineclawd_net.llm.openai_reader import OpenAiReader
from mineclawd_net.llm.provider import FOREIGN_SIGNATURE, HEADERS, Provider, Quirk, safe_name

_PATH = "/chat/completions"
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_KIMI_ID = re.compile(r"[\w.-]+:\d+")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")


# Each quirk, the origins known to have it, and the complaint that gives it away behind any other name.
_QUIRKS = (
    (Quirk.NO_USAGE_OPTION, r"mistral\.ai", r"stream_options|include_usage"),
    (Quirk.SHORT_IDS, r"stral|mixtral|pixtral", r"tool.call.id.*length (of )?9"),
    (
        Quirk.NEEDS_REASONING,
        r"api\.deepseek\.com",
        r"reasoning_content.*(passed back|missing)|missing.*reasoning_c",
    ),
    (Quirk.NEEDS_SIGNATURES, r"generativelanguage\.googleapis", r"missing a .?thought_signature"),
)


class OpenAi(Provider):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        base = self._base
        path = base.path.rstrip("/").removesuffix(_PATH) + _PATH
        self._url = base.copy_with(path=path, userinfo=b"", fragment=None)
        self._headers = dict(HEADERS)
        if self._key and "/openai/deployments/" in path:
            self._headers["api-key"] = self._key
        elif self._key:
            self._headers["authorization"] = f"Bearer {self._key}"
        elif base.userinfo:
            login = b64encode(f"{base.username}:{base.password}".encode()).decode()
            self._headers["authorization"] = f"Basic {login}"
        for quirk, origin, _ in _QUIRKS:
            if re.search(origin, self._origin, re.IGNORECASE):
                self.quirks |= quirk

    def request(
        self, system: str, messages: Sequence[Message], tools: tuple[ToolSchema, ...], *, live: bool
    ) -> httpx.Request:
        # Even a title is streamed, since some thinking models refuse anything else.
        head: dict[str, Any] = {"model": self._name, "stream": True}
        if Quirk.NO_USAGE_OPTION not in self.quirks:
            head["stream_options"] = {"include_usage": True}
        encoded = [jsontext.encode({"role": "system", "content": system})] if system else []
        dialect = f"{self._origin} {self.quirks.value}"
        for message in messages:
            cache = message.__dict__
            if dialect not in cache:
                cache[dialect] = jsontext.encode(self._message(message))
            encoded.append(cache[dialect])
        body = b'%b%b,"messages":[%b]}' % (jsontext.encode(head)[:-1], _tools(tools), b",".join(encoded))
        return httpx.Request("POST", self._url, headers=self._headers, content=body)

    def reader(self) -> OpenAiReader:
        return OpenAiReader(self._origin)

    def learn(self, fault: Fault) -> None:
        for quirk, _, complaint in _QUIRKS:
            if fault.kind is Failure.OTHER and re.search(complaint, fault.complaint):
                self.quirks |= quirk

    def _message(self, message: Message) -> dict[str, Any]:
        if isinstance(message, Prompt):
            return {"role": "user", "content": message.text}
        if isinstance(message, Reply):
            return self._reply(message)
        return {"role": "tool", "tool_call_id": self._id(message.call_id), "content": message.text}

    def _reply(self, reply: Reply) -> dict[str, Any]:
        fields = (reply.echo and reply.echo.fields) or {}
        ours = reply.echo is not None and reply.echo.origin == self._origin
        encoded = {**(fields if ours else {}), "role": "assistant", "content": reply.text or None}
        if Quirk.NEEDS_REASONING in self.quirks:
            encoded.setdefault("reasoning_content", "")
        if reply.calls:
            encoded["tool_calls"] = calls = [self._call(call, ours) for call in reply.calls]
            if Quirk.NEEDS_SIGNATURES in self.quirks:
                calls[0].setdefault("extra_content", {"google": {"thought_signature": FOREIGN_SIGNATURE}})
        return encoded

    def _call(self, call: ToolCall, ours: bool) -> dict[str, Any]:
        # Broken arguments were answered with an error. Sent again, they would have every request refused.
        arguments = "{}" if jsontext.as_object(call.arguments) is None else call.arguments
        return {
            **(call.fields if ours and call.fields else {}),
            "id": self._id(call.id),
            "type": "function",
            "function": {"name": safe_name(call.name), "arguments": arguments},
        }

    def _id(self, call_id: str) -> str:
        """`call_id`, or a stable stand-in if this service could refuse it."""
        if (_SHORT_ID if Quirk.SHORT_IDS in self.quirks else _PORTABLE_ID).fullmatch(call_id):
            return call_id
        if "kimi" in self._name.lower() and _KIMI_ID.fullmatch(call_id):  # It imitates the ids that it reads.
            return call_id
        return hashlib.sha256(jsontext.encode(call_id)).hexdigest()[:9]


@lru_cache(maxsize=32)
def _tools(tools: tuple[ToolSchema, ...]) -> bytes:
    declared = [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": {"type": "object", "properties": {}, **tool.parameters},
            },
        }
        for tool in tools
    ]
    return b',"tools":' + jsontext.encode(declared) if tools else b""
