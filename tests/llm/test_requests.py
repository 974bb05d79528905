"""What is sent: addresses, keys, and histories that every service accepts."""

import re

import pytest
from msgspec.structs import replace

from mineclawd_net.llm.messages import Echo, Prompt, Reply, ToolCall, ToolResult
from tests.llm.canned import (
    DONE,
    FINE,
    HELLO,
    KEY,
    OPENAI,
    VERTEX,
    VERTEX_FINE,
    Canned,
    delta,
    ok,
    parts,
    refused,
    sent,
)

HOST = "http://127.0.0.1:1"


def answered(reply):
    return [*HELLO, reply, *(ToolResult(f"Did {call.id}.", call.id, call.name) for call in reply.calls)]


def calling(*ids, arguments="{}"):
    return Reply("", tuple(ToolCall(id, "run", arguments) for id in ids))


@pytest.mark.parametrize("ending", ["/v1", "/v1/", "/v1 \n", "/v1/chat/completions"])
async def test_openai_request(ending):
    service = Canned(FINE)
    await service.ask(replace(OPENAI, endpoint=HOST + ending, key=f"{KEY}\n"))
    assert service.requests[0].url == f"{HOST}/v1/chat/completions"
    assert service.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert service.body.keys() == {"model", "stream", "stream_options", "tools", "messages"}
    assert service.body["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello"},
    ]


async def test_no_key_and_no_tools_are_left_out():
    service = Canned(FINE)
    await service.ask(replace(OPENAI, key=""), tools=[])
    assert "authorization" not in service.requests[0].headers
    assert "tools" not in service.body


async def test_an_azure_deployment_keeps_its_query():
    service = Canned(FINE)
    await service.ask(replace(OPENAI, endpoint=f"{HOST}/openai/deployments/d?api-version=1"))
    assert service.requests[0].url == f"{HOST}/openai/deployments/d/chat/completions?api-version=1"
    assert service.requests[0].headers["api-key"] == KEY


@pytest.mark.parametrize("name", ["g-2.5", "models/g-2.5", "/publishers/google/models/g-2.5"])
async def test_vertex_request(name):
    service = Canned(VERTEX_FINE)
    await service.ask(replace(VERTEX, name=name))
    url = service.requests[0].url
    assert url.path == "/v1/publishers/google/models/g-2.5:streamGenerateContent"
    assert dict(url.params) == {"alt": "sse", "key": KEY}
    assert service.body["systemInstruction"] == {"parts": [{"text": "Be brief."}]}
    assert ["parameters" in tool for tool in service.body["tools"][0]["functionDeclarations"]] == [
        True,
        False,
    ]


UNTIDY = [
    ToolResult("Orphan.", "gone", "run"),
    Reply("Left by trimming."),
    Prompt("One"),
    Reply(" "),
    Prompt("Two \ud83d"),
    Reply(
        "",
        (ToolCall("a", "run", '{"x":'), ToolCall("b", "no such.tool", "[]"), ToolCall("c", "run", '{"x":1}')),
    ),
    ToolResult("C.", "c", "run"),
    ToolResult("A.", "a", "run"),
    ToolResult("A again.", "a", "run"),
    Prompt("Three"),
]


async def test_an_untidy_history_for_openai():
    messages = (await sent(OPENAI, UNTIDY))["messages"][1:]
    roles = "user assistant user assistant user assistant tool tool tool assistant user"
    assert [message["role"] for message in messages] == roles.split()
    assert (messages[2]["content"], messages[4]["content"]) == ("One", "Two \ufffd")
    assert [call["function"] for call in messages[5]["tool_calls"]] == [
        {"name": "run", "arguments": "{}"},
        {"name": "no_such_tool", "arguments": "{}"},
        {"name": "run", "arguments": '{"x":1}'},
    ]
    results = [(message["tool_call_id"], message["content"][:6]) for message in messages[6:9]]
    assert results == [("a", "A."), ("b", "ERROR:"), ("c", "C.")]


async def test_an_untidy_history_for_vertex():
    contents = (await sent(VERTEX, UNTIDY))["contents"]
    assert [content["role"] for content in contents] == ["user", "model"] * 4 + ["user"]
    calls, results = contents[5]["parts"], [part["functionResponse"] for part in contents[6]["parts"]]
    assert [part["functionCall"]["args"] for part in calls] == [{}, {}, {"x": 1}]
    assert [part.get("thoughtSignature") for part in calls] == [
        "skip_thought_signature_validator",
        None,
        None,
    ]
    assert [result["name"] for result in results] == ["run", "no_such_tool", "run"]
    assert results[0] == {"name": "run", "response": {"output": "A."}}
    assert list(results[1]["response"]) == ["error"]


@pytest.mark.parametrize("model", [OPENAI, VERTEX])
async def test_a_replaced_result_is_not_served_from_the_cache(model):
    history = answered(calling("a", "b"))
    assert "Did a." in str(await sent(model, history))
    history[2] = ToolResult("Shortened.", "a", "run")
    assert "Shortened." in str(await sent(model, history))


async def test_reasoning_returns_only_to_its_author_and_under_its_own_key():
    fragment = {"id": "a", "function": {"name": "run"}, "extra_content": {"google": "signed"}}
    reply = (await Canned(ok(delta(reasoning="Hm", tool_calls=[fragment]), DONE)).ask()).reply
    message = (await sent(OPENAI, answered(reply)))["messages"][2]
    assert (message["reasoning"], message["tool_calls"][0]["extra_content"]) == ("Hm", {"google": "signed"})
    assert "reasoning_content" not in message
    for other in replace(OPENAI, name="other"), replace(OPENAI, endpoint=f"{HOST}/other"), VERTEX:
        assert not re.search("Hm|signed", str(await sent(other, answered(reply))))


async def test_reasoning_details_are_merged_in_order():
    text, sealed = {"type": "reasoning.text"}, {"type": "reasoning.encrypted", "data": "z"}
    details = [{**text, "text": "a"}, {**text, "text": "b"}, {**text, "signature": "s"}, sealed]
    turn = await Canned(ok(*(delta(reasoning_details=[item]) for item in details), DONE)).ask()
    assert turn.reply.echo.fields == {"reasoning_details": [{**text, "text": "ab", "signature": "s"}, sealed]}


async def test_signed_parts_and_ids_return_as_they_came():
    signed = {"text": "c", "thoughtSignature": "one"}
    call = {"functionCall": {"id": "mine", "name": "run", "args": {}}, "thoughtSignature": "two"}
    body = parts({"text": "Hm", "thought": True}, {"text": "a"}, {"text": "b"}, signed, call, finish="STOP")
    reply = (await Canned(ok(body)).ask(VERTEX)).reply
    contents = (await sent(VERTEX, answered(reply)))["contents"]
    assert contents[1]["parts"] == [{"text": "ab"}, signed, call]
    assert contents[2]["parts"][0]["functionResponse"]["id"] == "mine"
    for other in replace(VERTEX, name="other"), OPENAI:
        assert "two" not in str(await sent(other, answered(reply)))


async def test_signatures_from_the_mods_files_are_sent():
    part = {"functionCall": {"name": "run", "args": {}}, "thoughtSignature": "old"}
    reply = replace(calling("a"), echo=Echo("", parts=[part]))
    assert (await sent(VERTEX, answered(reply)))["contents"][1]["parts"] == [part]


@pytest.mark.parametrize(("name", "pattern"), [("mistral-small", "[A-Za-z0-9]{9}"), ("gpt", r"[\w-]{1,40}")])
async def test_foreign_ids_are_made_acceptable(name, pattern):
    history = answered(calling("call_1", "functions.run:0", "x" * 80))
    messages = (await sent(replace(OPENAI, name=name), history))["messages"]
    ids = [call["id"] for call in messages[2]["tool_calls"]]
    assert ids == [message["tool_call_id"] for message in messages[3:]]
    assert len({id for id in ids if re.fullmatch(pattern, id)}) == 3


@pytest.mark.parametrize(
    ("complaint", "gone", "added"),
    [
        ({"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs"}]}, "stream_options", ""),
        (
            {"message": "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9."},
            "'call_1'",
            "",
        ),
        (
            {"error": "The `reasoning_content` in the thinking mode must be passed back"},
            "?",
            "reasoning_content",
        ),
        (
            [{"error": {"message": "Function call is missing a thought_signature"}}],
            "?",
            "skip_thought_signature",
        ),
    ],
)
async def test_a_quirk_is_learned_from_its_refusal(complaint, gone, added):
    service = Canned(refused(400, complaint), FINE)
    await service.ask(messages=answered(calling("call_1")))
    assert service.requests[0].content != service.requests[1].content
    assert gone not in str(service.body)
    assert added in str(service.body)


def test_an_origin_holds_no_secret():
    model = replace(OPENAI, endpoint="http://me:hidden@127.0.0.1:1/v1/?token=hidden")
    assert model.origin == OPENAI.origin
    assert KEY not in repr(model)
