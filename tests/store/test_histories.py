import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from mineclawd_net.llm.messages import ERROR_PREFIX, Echo, Prompt, Reply, ToolCall, ToolResult, Usage
from mineclawd_net.store import history
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.session import Retry, Summary
from tests.store.samples import EXPECTED, PIP, plain, put, read, session_path, texts

PROVIDERS = ["openai", "vertex-ai"]
SYSTEM = "You are MineClawd."


def user(text):
    return {"role": "user", "content": text}


def assistant(text, *ids):
    calls = [{"id": call_id, "name": "tool", "arguments": "{}"} for call_id in ids]
    return {"role": "assistant", "content": text, "toolCalls": calls}


def tool(call_id, text="done"):
    return {"role": "tool", "content": text, "toolCallId": call_id}


def turn(role, *parts):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def call(name):
    return {"functionCall": {"name": name, "args": {}}}


def response(name, text="done"):
    return {"functionResponse": {"name": name, "response": {"result": text}}}


async def opened(game, openai=(), vertex=(), **members):
    put(session_path(game, "a", "ab12"), {"openAiHistory": openai, "vertexHistory": vertex, **members})
    return await game.sessions.active("a")


async def restarted(game, session):
    await game.sessions.save(session)
    return await GameDir(game.root).sessions.find(session.owner, session.id)


def assert_valid(messages):
    waiting = []
    for message in messages:
        if isinstance(message, ToolResult):
            assert message.call_id == waiting.pop(0)
            continue
        assert not waiting
        calls = getattr(message, "calls", ())
        waiting = [each.id for each in calls]
        assert all(waiting)
        assert len(set(waiting)) == len(waiting)
        assert all(isinstance(json.loads(each.arguments), dict) for each in calls)
    assert not waiting


@pytest.mark.parametrize("session_id", ["1a2b", "c0de"])
async def test_saving_the_mods_file_changes_none_of_its_history(modded, session_id):
    path = session_path(modded, PIP, session_id)
    before = path.read_text("utf-8")
    session = await modded.sessions.find(PIP, session_id)
    await modded.sessions.save(session)
    assert path.read_text("utf-8").partition('"openAiHistory"')[2] == before.partition('"openAiHistory"')[2]


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("owner", EXPECTED["gamedir"])
async def test_the_mods_sessions_go_on_with_either_provider(modded, owner, provider):
    for listed in await modded.sessions.list(owner):
        session = await modded.sessions.find(owner, listed.id)
        assert not session.repaired
        session.provider = provider
        session.messages += [Prompt("more"), Reply("gladly")]
        other = "vertexHistory" if provider == "openai" else "openAiHistory"
        untouched = read(session_path(modded, owner, listed.id))[other]
        again = await restarted(modded, session)
        assert texts(again.messages) == texts(session.messages)
        assert read(session_path(modded, owner, listed.id))[other] == untouched
        assert_valid(again.messages)


async def test_streamed_vertex_text_is_joined_and_results_find_their_calls(modded):
    messages = (await modded.sessions.find(PIP, "c0de")).messages
    assert messages[1].text == "好的，马上处理。"
    assert json.loads(messages[1].calls[1].arguments) == {"command": "give @s cak"}
    assert messages[3].call_id == messages[1].calls[1].id
    assert messages[3].text.startswith(ERROR_PREFIX)
    assert messages[1].echo.parts[2]["thoughtSignature"] == "Zml4dHVyZS1zaWctMQ=="


async def test_two_different_histories_are_both_kept(modded):
    assert texts((await modded.sessions.find(PIP, "0042")).visible()) == [
        *("make a slippery block", "Ice it is."),
        *("now register it", "Registered.", "thanks", "Any time."),
    ]


async def test_a_merge_has_the_common_start_once_and_splits_no_round(game):
    session = await opened(
        game,
        [user("a"), assistant("b"), user("c"), assistant("d", "x"), tool("x"), assistant("short")],
        [turn(*each) for each in [("user", "a"), ("model", "b"), ("user", "c"), ("model", "d")]]
        + [turn("user", "long"), turn("model", "tail")],
    )
    assert texts(session.visible()) == ["a", "b", "c", "d", "short", "d", "long", "tail"]
    assert_valid(session.messages)


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_everything_of_ours_survives_a_restart(game, provider):
    parts = [{"text": "hm", "thought": True}, {**call("t"), "thoughtSignature": "c2ln"}]
    session = await game.sessions.create("a")
    session.provider, session.system_prompt = provider, SYSTEM
    session.messages += [
        Prompt('"quoted"\n\u2028 🧊'),
        Reply(
            "a", (ToolCall("c1", "t", '{"n":1.0}', {"extra": {"sig": "x"}}),), Echo("o", None, {"r": "why"})
        ),
        ToolResult("", "c1", "t"),
        Reply("not in the parts", (ToolCall("c2", "t", "{}"),), Echo("v", parts)),
        ToolResult("ERROR: no", "c2", "t"),
        Reply(""),
    ]
    session.usage, session.summary = Usage(3, 4), Summary("so far", 3)
    session.retry = Retry("0a1b2c3d", 5, "again", resume=True)
    again = await restarted(game, session)
    assert plain(again.messages) == plain(session.messages)
    assert vars(again) | {"messages": None} == vars(session) | {"messages": None}


async def test_what_we_write_has_the_mods_shape(game):
    session = await game.sessions.create("a")
    session.system_prompt = "Be brief."
    session.messages += [Prompt("hi"), Reply("", (ToolCall("c", "t", "{}"), ToolCall("d", "u", "{}")))]
    for result in (ToolResult("ok", "c", "t"), ToolResult("ERROR: no", "d", "u")):
        session.messages.append(result)
        for session.provider in PROVIDERS:
            await game.sessions.save(session)
    path = session_path(game, "a", session.id)
    stored = read(path)
    assert path.read_text() == json.dumps(stored, indent=2)
    assert stored["openAiHistory"][0] == {"role": "system", "content": "Be brief."}
    assert stored["openAiHistory"][2]["toolCalls"][0] == {"id": "c", "name": "t", "arguments": "{}"}
    assert stored["openAiHistory"][3] == tool("c", "ok")
    assert stored["vertexHistory"][0] == turn("user", f"{SYSTEM}\n\nBe brief.")
    assert stored["vertexHistory"][2]["parts"] == [call("t"), call("u")]
    assert [part["functionResponse"] for part in stored["vertexHistory"][3]["parts"]] == [
        {"name": "t", "response": {"result": "ok", "is_error": False}},
        {"name": "u", "response": {"result": "ERROR: no", "is_error": True}},
    ]


async def test_unknown_fields_survive_saves_and_changes_of_provider(game):
    openai = [{"role": "system", "content": SYSTEM}, user("a"), assistant("b", "x"), tool("x")]
    openai = [entry | {"note": [number]} for number, entry in enumerate(openai)]
    openai[2]["toolCalls"][0]["type"] = "function"
    session = await opened(game, openai, agent={"name": None})
    for provider in ("vertex-ai", "openai"):
        session.provider = provider
        session.messages.append(Prompt(provider))
        session = await restarted(game, session)
        game = GameDir(game.root)
        session = await game.sessions.active("a")
    stored = read(session_path(game, "a", "ab12"))
    assert stored["agent"] == {"name": None}
    assert stored["openAiHistory"] == [*openai, user("vertex-ai"), user("openai")]


async def test_a_mended_vertex_round_keeps_its_unknown_fields(game):
    answer = turn("user", response("t") | {"inner": 1}) | {"outer": 2}
    session = await opened(game, vertex=[turn("user", "a"), turn("model", call("t"), call("u")), answer])
    await game.sessions.save(session)
    stored = read(session_path(game, "a", "ab12"))["vertexHistory"][-1]
    assert (stored["outer"], stored["parts"][0]["inner"], len(stored["parts"])) == (2, 1, 2)


@pytest.mark.parametrize(
    ("histories", "results"),
    [
        (
            {"openai": [user("a"), assistant("", "x", "y"), tool("y"), user("b")]},
            [history.INTERRUPTED, "done"],
        ),
        ({"openai": [tool("x"), user("a"), assistant("", "x"), tool("x", "1"), tool("x", "2")]}, ["1"]),
        ({"openai": [assistant("", None, None), tool("unknown", "1"), tool("unknown", "2")]}, ["1", "2"]),
        ({"openai": [assistant("", "x", "x"), tool("x", "1"), tool("x", "2")]}, ["1", "2"]),
        ({"vertex": [turn("user", "a"), turn("model", call("t"))]}, [history.INTERRUPTED]),
        ({"vertex": [turn("model", call("t")), turn("user", response("t", "1"), response("t"))]}, ["1"]),
    ],
)
async def test_histories_are_mended(game, histories, results):
    session = await opened(game, **histories)
    assert session.repaired
    assert_valid(session.messages)
    assert [each.text for each in session.messages if isinstance(each, ToolResult)] == results
    again = await restarted(game, session)
    assert not again.repaired
    assert not session.repaired
    assert plain(again.messages) == plain(session.messages)


async def test_a_session_let_go_in_the_middle_of_a_round_comes_back_mended(game):
    session = await game.sessions.create("a")
    session.messages += [Prompt("a"), Reply("", (ToolCall("x", "t", "{}"),))]
    await game.sessions.save(session)
    del session
    assert (await game.sessions.active("a")).messages[-1].text == history.INTERRUPTED


async def test_a_summary_is_dropped_when_its_count_no_longer_holds(game):
    members = {"provider": "openai", "summary": {"text": "s", "covers": 1}, "usage": "bad"}
    session = await opened(game, [user("a"), user("b")], [turn("user", "c")], **members)
    assert (texts(session.messages), session.summary, session.usage) == (["c", "a", "b"], None, Usage())


async def test_half_a_surrogate_pair_does_not_fail_a_save(game):
    session = await game.sessions.create("a")
    session.title = "x" * 99 + "🧊"
    session.messages.append(Prompt("a\ud83d"))
    again = await restarted(game, session)
    assert (again.title, texts(again.messages)) == ("x" * 99, ["a?"])


async def test_a_save_encodes_only_the_new_message(game, monkeypatch):
    session = await opened(game, [user(str(number)) for number in range(400)])
    encoded = []
    mod_json = history.mod_json
    monkeypatch.setattr(history, "mod_json", lambda entry: encoded.append(entry["role"]) or mod_json(entry))
    session.messages.append(Reply("new"))
    await game.sessions.save(session)
    await game.sessions.save(session)
    assert encoded == ["system", "assistant", "system"]


junk = st.sampled_from([None, 1, "", "x", "y", "{}", '{"a":1}', "[", [], {}, [1], True])
stored_calls = st.fixed_dictionaries({}, optional=dict.fromkeys(["id", "name", "arguments", "args"], junk))
parts = st.fixed_dictionaries(
    {}, optional={"text": junk, "functionCall": stored_calls | junk, "functionResponse": stored_calls | junk}
)
entries = junk | st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user", "assistant", "tool", "model", None])},
    optional={
        **dict.fromkeys(["content", "toolCallId", "echo", "calls"], junk),
        "toolCalls": st.lists(stored_calls, max_size=3) | junk,
        "parts": st.lists(parts, max_size=3) | junk,
    },
)


@given(st.sampled_from(PROVIDERS), st.sampled_from(PROVIDERS), st.lists(entries, max_size=8))
def test_any_history_becomes_a_valid_one_that_saves(source, target, stored):
    messages = history.History(source, [Raw(json.dumps(entry).encode()) for entry in stored]).messages
    assert_valid(messages)
    again = history.History(target, [Raw(entry) for entry in history.encode(target, SYSTEM, {}, messages)])
    assert not again.repaired
    assert texts(again.messages) == texts(messages)
