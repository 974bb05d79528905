import signal

import pytest
import trio

from mineclawd_net.client import connect
from mineclawd_net.practice.model import call, fail, say, stall
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.tasks import background
from mineclawd_net.terminal.conversation import MAX_WISH_UNITS
from mineclawd_net.terminal.joining import join
from tests.support.rcon_server import serve_rcon
from tests.support.rig import playing, serving
from tests.terminal.shell import modelled, posix_only, run, started


async def test_it_acts_over_rcon_with_its_own_server_and_prints_only_the_answer(tmp_path):
    script = [
        say("One moment.") + call("execute-command", command="time set day"),
        say("It is **day**.\x1b]0;title\x07\n\n", "Enjoy ☀"),
    ]
    async with modelled(tmp_path, script) as model, serve_rcon(lambda _: "Set the time", tmp_path) as game:
        ran = await run("ask", "--game-dir", tmp_path, "make it", "day", PYTHONPROFILEIMPORTTIME="1")
    assert (ran.code, ran.out) == (0, "It is **day**.]0;title\n\nEnjoy ☀\n")
    assert "One moment.\n* Running /time set day\n" in ran.err
    assert game.commands == ["time set day"]
    assert model.requests[0]["messages"][-1]["content"] == "make it day"
    imported = {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}
    assert "trio" in imported
    assert not imported & {"rich", "prompt_toolkit"}


async def test_with_no_terminal_it_skips_questions_and_refuses_approvals(tmp_path):
    script = [
        call("ask-user-question", question="Which?", options=["A", "B"]),
        call("execute-command", command="op Alex"),
        say("I could not."),
    ]
    async with playing(tmp_path, script) as rig:
        ran = await run("ask", "--game-dir", tmp_path, "--quiet", "op Alex", stdin=b"2\n2\n")
    assert (ran.code, ran.out, rig.relay.commands) == (0, "I could not.\n", [])
    assert "? Which?\n  Skipped, since there is no terminal" in ran.err
    assert "/op Alex\n  Refused, since there is no terminal" in ran.err
    assert "Running" not in ran.err


async def test_a_remark_before_a_refused_call_is_progress_too(tmp_path):
    script = [say("Trying.") + call("execute-command", command="mineclawd stop"), say("I may not.")]
    async with playing(tmp_path, script):
        ran = await run("ask", "--game-dir", tmp_path, "go")
    assert (ran.code, ran.out) == (0, "I may not.\n")
    assert "! Failed: " in ran.err


async def test_the_prompt_can_come_from_stdin_and_start_a_session(tmp_path):
    async with serving(tmp_path, [say("First."), say("Second.")]) as rig:
        async with connect(tmp_path) as client:
            await client.ask("an earlier wish")
        ran = await run("ask", "--game-dir", tmp_path, "--new", "-", stdin="\ufeffé\r\nb\r\n".encode())
    assert (ran.code, ran.out) == (0, "Second.\n")
    assert [each["content"] for each in rig.model.requests[-1]["messages"][1:]] == ["é\nb"]


async def test_a_broken_answer_is_a_failure_and_stays_off_stdout(tmp_path):
    async with modelled(tmp_path, [say("Half an ans") + fail(401, "Bad key")]):
        ran = await run("ask", "--game-dir", tmp_path, "hello")
    assert (ran.code, ran.out) == (1, "")
    assert "refused the API key" in ran.err


async def test_a_refusal_is_a_failure(tmp_path):
    async with modelled(tmp_path, [], model=""):
        ran = await run("ask", "--game-dir", tmp_path, "hello")
    assert (ran.code, ran.out) == (1, "")
    assert "No model is set" in ran.err


@pytest.mark.parametrize(
    ("stdin", "words"),
    [(b" \n", "is empty"), (b"x" * (MAX_WISH_UNITS + 1), "is too long"), (b"caf\xe9 au lait", "not UTF-8")],
    ids=["empty", "long", "latin-1"],
)
async def test_a_bad_prompt_is_refused_before_anything_is_made(tmp_path, stdin, words):
    ran = await run("ask", "--game-dir", tmp_path, "-", stdin=stdin)
    assert (ran.code, ran.err.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert words in ran.err


async def test_a_mistyped_game_dir_is_not_made(tmp_path):
    ran = await run("ask", "--game-dir", tmp_path / "typo", "hello")
    assert (ran.code, list(tmp_path.iterdir())) == (2, [])
    assert "is not a folder" in ran.err


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_stops_the_request_in_a_joined_server(tmp_path, number):
    async with serving(tmp_path, [stall()]) as rig, started("ask", "--game-dir", tmp_path, "hi") as process:
        await rig.model.stalled.wait()
        process.send_signal(number)
        assert await process.wait() == 128 + number
        assert not rig.game.requests


async def test_it_fails_if_the_server_goes_away(tmp_path):
    async with background() as tasks:
        async with serving(tmp_path, [say("So far") + stall()]) as rig:
            results = trio.open_memory_channel(1)

            async def ask():
                results[0].send_nowait(await run("ask", "--game-dir", tmp_path, "hi"))

            tasks.start_soon(ask)
            await rig.model.stalled.wait()
        ran = await results[1].receive()
    assert (ran.code, ran.out) == (1, "")
    assert "shutting down" in ran.err


async def test_a_stale_port_is_never_dialled(tmp_path):
    [stranger] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    async with stranger, modelled(tmp_path, [say("Hello.")]):
        with GameDir(tmp_path) as gamedir:
            gamedir.publish(*stranger.socket.getsockname())
        async with join(tmp_path) as joined:
            assert joined.is_own
            assert await joined.client.ask("hi") == "Hello."
        with trio.move_on_after(0.05) as waiting:
            await stranger.accept()
    assert waiting.cancelled_caught


async def test_of_terminals_that_start_together_one_serves_and_the_rest_join(tmp_path):
    owners, all_in = [], trio.Event()

    async def terminal():
        async with join(tmp_path) as joined:
            owners.append(joined.is_own)
            if len(owners) == 3:
                all_in.set()
            await all_in.wait()

    async with modelled(tmp_path, []), trio.open_nursery() as nursery:
        for _ in range(3):
            nursery.start_soon(terminal)
    assert sorted(owners) == [False, False, True]


async def test_chat_in_a_pipe_runs_lines_until_one_fails(tmp_path):
    async with modelled(tmp_path, [say("Hello."), say("Never.")]):
        ran = await run("chat", "--game-dir", tmp_path, stdin=b"/status\n\nhi\n/nonsense\nagain\n")
    assert ran.code == 1
    assert ran.out.startswith("mineclawd-net")
    assert "Running requests: 0\nHello.\n" in ran.out
    assert "Never" not in ran.out
