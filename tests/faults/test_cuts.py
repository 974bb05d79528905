"""The link drops, is replaced, or loses its player, in the middle of a request."""

import itertools
from contextlib import asynccontextmanager, suppress

import pytest
import trio
from msgspec.structs import replace

from mineclawd_net.practice.model import call, say, stall
from mineclawd_net.server.game import RELAY_RETURNS_WITHIN_S
from mineclawd_net.store.bridge_file import read_bridge_file, write_bridge_file
from mineclawd_net.tasks import background
from mineclawd_net.wire.bridge import AwaitChat, Call, ChatReply, Command, Leave, Result
from mineclawd_net.wire.channels import Event, QuestionResponse
from mineclawd_net.wire.errors import Code
from mineclawd_net.wire.frames import FrameDecoder
from tests.faults.checks import (
    caught_up,
    check_streams,
    contents,
    eventually,
    idle,
    link_ended,
    stored_histories,
)
from tests.support.rig import linked, playing, serving

SET_DAY = call("execute-command", command="time set day")
CLEAR_WEATHER = call("execute-command", command="weather clear")
ASK = call("ask-user-question", question="Which?", options=["Oak", "Birch"])


class Cutter:
    """Passes frames both ways. From the first command on, it passes only so many, and then hangs up."""

    def __init__(self, port, frames):
        self.passed = []
        self.has_cut = False
        self._port = port
        self._frames = frames

    async def serve(self, relay):
        async with await trio.open_tcp_stream("127.0.0.1", self._port) as server, trio.open_nursery() as both:
            both.start_soon(self._pass_on, relay, server, both.cancel_scope)
            both.start_soon(self._pass_on, server, relay, both.cancel_scope)

    async def _pass_on(self, source, sink, both):
        decoder = FrameDecoder()
        with suppress(trio.BrokenResourceError):
            async for data in source:
                decoder.feed(data)
                for frame in iter(decoder.next_frame, None):
                    if self.passed or frame.channel == Command.channel:
                        if len(self.passed) == self._frames:
                            self.has_cut = True
                            both.cancel()
                            return
                        self.passed.append(frame.channel)
                    await sink.send_all(frame.build())
        both.cancel()


@asynccontextmanager
async def linked_through(cutter, root):
    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    detour = root / "detour"
    detour.mkdir()
    write_bridge_file(detour, replace(read_bridge_file(root), port=listeners[0].socket.getsockname()[1]))
    async with background() as tasks:
        await tasks.start(trio.serve_listeners, cutter.serve, listeners)
        async with linked(detour) as relay:
            yield relay


async def wish_and_answer(relay):
    steve = relay.arrive()
    await caught_up(steve)
    steve.type("mclawd make it nice")
    steve.answer(await steve.question(), 1)
    await steve.until(Event.DONE)
    relay.client.link.close(Code.SHUTDOWN, "the request is over")


async def test_the_link_can_be_cut_at_any_frame(tmp_path):
    script = [say("First.") + SET_DAY, say("Second.") + CLEAR_WEATHER + ASK, say("Last.")]
    for frames in itertools.count(1):
        root = tmp_path / str(frames)
        async with serving(root, script) as rig:
            cutter = Cutter(rig.server.port, frames)
            async with linked_through(cutter, root) as old, background() as tasks:
                tasks.start_soon(wish_and_answer, old)
                await link_ended(old)
            await eventually(lambda rig=rig: rig.model.requests and not rig.game.peers)
            async with linked(root) as new:
                steve = new.arrive()
                if QuestionResponse.channel not in cutter.passed:
                    steve.answer(await steve.question(), 1)
                    await steve.until(Event.DONE)
                    assert new.everything.text == "First.\n\nSecond.\n\nLast."
                    assert not {each.request_id for each in new.everything.events()} & {
                        each.request_id for each in old.everything.events()
                    }
                await idle(rig.game)
                await caught_up(steve)
            check_streams(new.everything)
        [history] = stored_histories(root)
        *results, answer = contents(history, "tool")
        assert ("Birch" in answer, history[-1]["content"]) == (True, "Last.")
        for command, result in zip(["time set day", "weather clear"], results, strict=True):
            runs = (old.commands + new.commands).count(command)
            assert runs <= 1 if "unknown" in result else (runs, "Done" in result) == (1, True)
        if cutter.passed.count(Call.channel) > cutter.passed.count(Result.channel):
            assert any("unknown" in result for result in results)
        if not cutter.has_cut:
            break
    assert old.everything.shape[-1] == "DONE"


@pytest.mark.parametrize("comes_back", [True, False])
async def test_a_command_waits_a_little_for_the_game(tmp_path, mock_clock, comes_back):
    mock_clock.rate = 1
    dropped, waiting = trio.Event(), trio.Event()
    async with serving(tmp_path, [stall(dropped) + SET_DAY, say("Over.")]) as rig:
        async with linked(tmp_path) as old:
            await (await old.join()).run("mclawd make it daytime")
            await rig.model.stalled.wait()
        await eventually(lambda: not rig.game.peers)
        wait_for_relay = rig.game.wait_for_relay
        rig.game.wait_for_relay = lambda: waiting.set() or wait_for_relay()
        dropped.set()
        await waiting.wait()
        mock_clock.rate = 0
        mock_clock.jump(RELAY_RETURNS_WITHIN_S + (-1 if comes_back else 1))
        async with linked(tmp_path) as new:
            mock_clock.rate = 1
            await idle(rig.game)
            welcome = await caught_up(new.arrive())
    assert new.commands == (["time set day"] if comes_back else [])
    assert ("Done" if comes_back else "was not back within") in rig.results()[0]
    assert "While you were away" in welcome.chat
    assert "Over." in welcome.chat


async def test_a_replaced_link_hands_its_request_on(tmp_path):
    async with playing(tmp_path, [say("First.") + SET_DAY + CLEAR_WEATHER + ASK, say("Last.")]) as rig:
        rig.relay.handlers["run_command"] = lambda player, sent: trio.Event().wait()
        rig.steve.type("mclawd make it nice")
        await eventually(lambda: rig.relay.commands)
        async with linked(tmp_path) as new:
            steve = new.arrive()
            steve.answer(await steve.question(), 0)
            await steve.until(Event.DONE)
            assert rig.game.peers == [rig.game.relay]
        await link_ended(rig.relay)
    assert rig.relay.client.link.closed.code == "replaced"
    assert (rig.relay.commands, new.commands) == (["time set day"], ["weather clear"])
    assert "unknown" in rig.results()[0]
    assert new.everything.text == "First.\n\nLast."
    check_streams(new.everything)


async def test_a_player_who_rejoins_gets_the_half_written_text(tmp_path):
    rejoined = trio.Event()
    async with playing(tmp_path, [say("It is\n") + stall(rejoined) + say("day.")]) as rig:
        rig.steve.type("mclawd what time is it")
        await rig.steve.until(Event.DELTA)
        rig.steve.send(Leave())
        await rig.steve.until(Event.DONE)
        steve = rig.relay.arrive()
        so_far = await steve.until(Event.DELTA)
        rejoined.set()
        rest = await steve.until(Event.DONE)
    assert (so_far.text.strip(), so_far.text + rest.text) == ("It is", "It is\nday.")
    assert len(rig.relay.everything.events(Event.START)) == 2
    check_streams(rig.relay.everything)


async def test_chat_after_a_rejoin_is_not_taken_for_an_answer(tmp_path):
    async with playing(tmp_path, [ASK, say("Fine.")], mod=False) as rig:
        rig.steve.type("mclawd build")
        await rig.steve.until_said("Which?")
        assert AwaitChat(True) in await rig.steve.run("mineclawd choose other")
        rig.steve.send(Leave())
        steve = rig.relay.arrive(mod=False)
        steve.send(ChatReply("hello everyone"))
        await steve.until_said("Which?")
        steve.type("mineclawd choose 1")
        await steve.until_said("Fine.")
    assert "Oak" in rig.results()[0]
