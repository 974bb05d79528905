"""Awkward responses and two recorded from llama-server, each in its own pieces, whole and byte by byte."""

import json
from pathlib import Path

import pytest

from mineclawd_net.llm.errors import ModelError
from mineclawd_net.llm.messages import ToolResult, Usage
from tests.llm.canned import HELLO, OPENAI, VERTEX, Canned, ok, sent

DATA = Path(__file__).parent.parent / "data"
divisions = pytest.mark.parametrize(
    "divide",
    [list, lambda chunks: [b"".join(chunks)], lambda chunks: [bytes([byte]) for byte in b"".join(chunks)]],
    ids=["as-given", "whole", "bytewise"],
)


@divisions
@pytest.mark.parametrize("name", sorted(path.stem for path in (DATA / "streams").glob("*.json")))
async def test_awkward_response(name, divide, autojump_clock):
    case = json.loads((DATA / "streams" / f"{name}.json").read_bytes())
    chunks = [*map(str.encode, case.get("chunks", ())), *map(bytes.fromhex, case.get("chunks_hex", ()))]
    model, expect = VERTEX if case["provider"] == "vertex" else OPENAI, case["expect"]
    service = Canned((case["status"], case["headers"], divide(chunks)))
    if expect["error"]:
        with pytest.raises(ModelError):
            await service.ask(model)
    else:
        reply = (await service.ask(model)).reply
        assert reply.text == expect["text"]
        calls = [{"name": call.name, "arguments": json.loads(call.arguments)} for call in reply.calls]
        assert calls == expect["tool_calls"]
        assert len({call.id for call in reply.calls if call.id}) == len(calls)
        results = [ToolResult("Done.", call.id, call.name) for call in reply.calls]
        following = json.dumps(await sent(model, [*HELLO, reply, *results]))
        assert [text for text in expect["echo"] if text not in following] == []
        assert following.count("Done.") == len(calls)
    assert "".join(service.shown) == expect["text"]
    assert all(piece.encode() for piece in service.shown)


@divisions
async def test_llama_tool_call(divide):
    turn = await Canned(ok(*divide([(DATA / "llama" / "tool-call.sse").read_bytes()]))).ask()
    [call] = turn.reply.calls
    assert (call.id, call.name) == ("h1bxtzIksTtJfcr4Yxn5EFcNPF6U2zk3", "execute-command")
    assert json.loads(call.arguments) == {"command": "time set day"}
    assert turn.usage == Usage(2094, 33)


@divisions
async def test_llama_answer(divide):
    turn = await Canned(ok(*divide([(DATA / "llama" / "answer.sse").read_bytes()]))).ask()
    assert (turn.reply.text, turn.reply.calls, turn.usage) == ("It is day now.", (), Usage(354, 6))
