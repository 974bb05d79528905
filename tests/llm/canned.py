"""Responses given to the client through the replay seam, in exact pieces and with no sockets."""

import json

import httpx
import trio

from mineclawd_net import ambient
from mineclawd_net.llm.client import open_model_client
from mineclawd_net.llm.messages import Prompt, ToolSchema
from mineclawd_net.llm.model import Model

KEY = "sk-test/0123456789+abcdef"
OPENAI = Model("openai", "http://127.0.0.1:1/v1", KEY, "tester", 60)
VERTEX = Model("vertex-ai", "http://127.0.0.1:1/v1", KEY, "tester", 60)
HELLO = [Prompt("Hello")]
TOOLS = [
    ToolSchema("run", "Runs.", {"type": "object", "properties": {"command": {"type": "string"}}}),
    ToolSchema("look", "Looks.", {"type": "object", "properties": {}}),
]
DONE = b"data: [DONE]\n\n"


def event(payload):
    return f"data: {json.dumps(payload)}\n\n".encode()


def delta(finish=None, **fields):
    return event({"choices": [{"delta": fields, "finish_reason": finish}]})


def parts(*items, finish=None):
    return event({"candidates": [{"content": {"parts": items}, "finishReason": finish}]})


def ok(*chunks):
    """A number among the chunks is a pause in seconds, and an exception is raised."""
    return 200, {}, chunks


def refused(status, body, **headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, [body]


FINE = ok(delta("stop", content="Fine."), DONE)
VERTEX_FINE = ok(parts({"text": "Fine."}, finish="STOP"))


class Canned(ambient.Ambient):
    """Gives its responses in order, and the last one from then on."""

    def __init__(self, *responses):
        self.responses = list(responses)
        self.requests = []
        self.times = []
        self.shown = []

    @property
    def body(self):
        return json.loads(self.requests[-1].content)

    async def exchange(self, transport, request):
        self.requests.append(request)
        self.times.append(trio.current_time())
        response = self.responses.pop(0) if len(self.responses) > 1 else self.responses[0]
        if isinstance(response, Exception):
            raise response
        status, headers, chunks = response
        return httpx.Response(status, headers=headers, stream=_Pieces(chunks))

    async def ask(self, model=OPENAI, messages=HELLO, tools=TOOLS):
        token = ambient.current.set(self)
        try:
            async with open_model_client() as client:
                return await client.stream(model, "Be brief.", messages, tools, self.shown.append)
        finally:
            ambient.current.reset(token)


class _Pieces(httpx.AsyncByteStream):
    def __init__(self, chunks):
        self._chunks = chunks

    async def __aiter__(self):
        for chunk in self._chunks:
            await trio.lowlevel.checkpoint()
            if isinstance(chunk, Exception):
                raise chunk
            if isinstance(chunk, bytes):
                yield chunk
            else:
                await trio.sleep(chunk)


async def sent(model, messages):
    """The body of the request that `messages` become."""
    service = Canned(FINE if model.provider == "openai" else VERTEX_FINE)
    await service.ask(model, messages)
    return service.body
