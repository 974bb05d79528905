"""A stuck or flooding peer costs bounded memory, and another game in the same process is still served."""

import gc
import json
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest
import trio

from mineclawd_net.link import connection, listener
from mineclawd_net.link.connection import open_link
from mineclawd_net.link.handshake import greet
from mineclawd_net.llm import provider
from mineclawd_net.llm.messages import Usage
from mineclawd_net.practice.http import serve_http
from mineclawd_net.practice.model import call, say, serve_model, stall
from mineclawd_net.server import view
from mineclawd_net.server.dispatch import MAX_QUEUED_MESSAGES, Dispatcher
from mineclawd_net.server.script_prompts import MAX_SCRIPT_REQUESTS
from mineclawd_net.server.service import Options, open_server
from mineclawd_net.tasks import background
from mineclawd_net.wire import bridge, channels
from mineclawd_net.wire.channels import Event
from mineclawd_net.wire.frames import NIL, Frame, encode
from mineclawd_net.wire.message import Sender
from tests.faults.checks import POLL_S, caught_up, check_streams, eventually, idle, stored_histories
from tests.faults.processes import point_at
from tests.support.rig import Rig, linked, playing, serving, write_settings

FLOOD_FRAMES = 3 * MAX_QUEUED_MESSAGES
ASK = call("ask-user-question", question="Which?", options=["Oak", "Birch"])


def model(request):
    wish = request.prompt.split()[-1]
    if request.results:
        return say("Done.")
    return {"stall": say("Let me think") + stall(), "ask": ASK}.get(
        wish, call("execute-command", command="time set day")
    )


@asynccontextmanager
async def two_games(tmp_path):
    """A rig for the game that is in trouble, and a check that the other one completes a request."""
    troubled, other = tmp_path / "troubled", tmp_path / "other"
    async with serve_model(model) as served:
        for root in (troubled, other):
            point_at(served, root)
        async with open_server(Options([troubled, other], port=0)) as server, linked(other) as relay:
            alex = await relay.join("Alex")

            async def other_game_works():
                seen = await alex.wish()
                assert (seen.text, seen.error, relay.commands[-1]) == ("Done.", "", "time set day")

            yield Rig(troubled, served, server), other_game_works


async def test_a_relay_that_stops_reading_is_dropped_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "MAX_UNSENT_BYTES", limit := 64 * 1024)
    async with two_games(tmp_path) as (rig, other_game_works):
        socket = await trio.open_tcp_stream("127.0.0.1", rig.server.port)
        async with open_link(socket, Sender.SERVER) as deaf:
            await greet(deaf, *rig.game.dir.identity, {}, ["run_command"])
            await eventually(lambda: rig.game.relay)
            link = rig.game.relay.link
            for end in (socket, link._stream):
                for buffer in (trio.socket.SO_RCVBUF, trio.socket.SO_SNDBUF):
                    end.setsockopt(trio.socket.SOL_SOCKET, buffer, 16 * 1024)
            deaf.send(bridge.Command(4, "Server", "mclawd stall"))
            await rig.model.stalled.wait()
            unsent_bytes = []

            async def ask_for_more(until):
                while not until():
                    deaf.send(bridge.Command(4, "Server", "mineclawd help"))
                    await trio.sleep(POLL_S)
                    unsent_bytes.append(len(link._unsent))

            await ask_for_more(until=lambda: link.closed or len(link._unsent) > limit / 2)
            await other_game_works()
            await ask_for_more(until=lambda: link.closed)
            await eventually(lambda: not rig.game.peers)
        assert link.closed.code == "slow_reader"
        assert max(unsent_bytes) < 2 * limit
        async with linked(rig.root) as relay:
            assert "Stopped." in (await relay.console.run("mineclawd stop")).chat


async def test_a_model_that_stalls_is_given_up_on(tmp_path, mock_clock):
    mock_clock.rate = 1
    async with two_games(tmp_path) as (rig, other_game_works), linked(rig.root) as relay:
        steve = await relay.join()
        steve.type("mclawd stall")
        await steve.until(Event.DELTA)
        await other_game_works()
        for _ in range(7):
            mock_clock.jump(10)
            await caught_up(steve)
        await idle(rig.game)
        await rig.model.hung_up.wait()
        await caught_up(steve)
    assert "60 s" in relay.everything.error
    check_streams(relay.everything)


def fragment(index, **function):
    return {"tool_calls": [{"index": index, "id": f"call{index}", "function": function}]}


ENDLESS = {
    "text": lambda number: {"content": "and on " * 50},
    "reasoning": lambda number: {"reasoning_content": "and on " * 50},
    "arguments": lambda number: fragment(0, name="execute-command", arguments="and on " * 50),
    "calls": lambda number: fragment(number, name="execute-command", arguments='{"command": "list"}'),
}


@pytest.mark.parametrize("kind", ENDLESS)
async def test_a_model_that_never_ends_is_cut_off(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(provider, "MAX_GENERATED_CHARS", limit := 50_000)
    other_is_served = trio.Event()

    async def babble(exchange):
        await exchange.start(200, {"content-type": "text/event-stream"})
        for number in range(1_000_000):
            event = {"choices": [{"index": 0, "delta": ENDLESS[kind](number)}]}
            await exchange.write(f"data: {json.dumps(event)}\n\n".encode())
            if number == 10:
                await other_is_served.wait()

    async with two_games(tmp_path) as (rig, other_game_works), serve_http(babble) as endless:
        write_settings(rig.root, endpoint=f"{endless.url}/v1")
        async with linked(rig.root) as relay:
            steve = await relay.join()
            await steve.run("mclawd go on")
            await other_game_works()
            other_is_served.set()
            seen = await steve.until(Event.DONE)
            await endless.hung_up.wait()
    assert ("over 128 tool calls" if kind == "calls" else f"over {limit:,} characters") in seen.error
    assert len(seen.text) < limit + 2 * 64 * 1024
    assert relay.commands == []
    assert len(json.dumps(stored_histories(rig.root))) < limit


async def test_text_that_comes_in_floods_is_not_saved_up_for_the_next_tick(tmp_path, mock_clock):
    async with playing(tmp_path, model) as rig:
        rig.steve.type("mclawd stall")
        await rig.steve.until(Event.DELTA)
        [request] = rig.game.requests.values()
        request.view.stream.write("and on\n" * 1_000)
        assert (await caught_up(rig.steve)).text.count("and on") == 1_000


async def test_a_model_that_always_calls_another_tool_is_stopped(tmp_path):
    def always(request):
        return call("execute-command", command=f"say {len(request.results)}")

    async with playing(tmp_path, always, checkInRounds=10) as rig:
        rig.steve.type("mclawd go on")
        rig.steve.answer(await rig.steve.question(), None)
        assert "after 10 rounds" in (await rig.steve.until(Event.DONE)).error
    assert len(rig.relay.commands) == 10


FLOODS = {
    "ready": [channels.ClientReady(True)],
    "same preference": [channels.ClientGuiPref(True)],
    "wrong answers": [channels.QuestionResponse('{"questionId": "no", "type": "skip"}')],
    "bad JSON": [channels.QuestionResponse("[" * 2_000)],
    "bad bodies": [(channels.QuestionResponse.channel, b"\xff")],
    "wrong direction": [channels.StreamEvent("forged", Event.DONE)],
    "unknown channel": [("mineclawd:unknown", b"\0" * 100)],
    "chat": [bridge.ChatReply("hello")],
    "completions": [bridge.Suggest(1, 4, "mineclawd sessions resume ")],
    "prompts": [bridge.Command(4, "", "mclawd stall")],
    "commands without the right": [bridge.Command(0, "", "mclawd stall")],
    "overlay switches": [channels.ClientGuiPref(False), channels.ClientGuiPref(True)],
}


@pytest.fixture
def longest_queue(monkeypatch):
    """The most messages that have waited for one player, in a list."""
    longest, accept = [0], Dispatcher._accept

    def watch(dispatcher, player, message):
        accept(dispatcher, player, message)
        longest[0] = max(longest[0], *map(len, dispatcher._queues.values()), 0)

    monkeypatch.setattr(Dispatcher, "_accept", watch)
    return longest


async def flood(relay, player, messages):
    """Returns when the server has read it all, which another player's turn shows."""
    frames = [
        Frame(player, *each).build() if type(each) is tuple else encode(each, player) for each in messages
    ]
    relay.client.link.send_frame(b"".join(frames) * (FLOOD_FRAMES // len(frames)))
    await caught_up(relay.arrive("Witness", mod=False))


@pytest.mark.parametrize("kind", FLOODS)
async def test_a_flood_from_one_player_costs_neither_the_link_nor_the_request(tmp_path, longest_queue, kind):
    async with two_games(tmp_path) as (rig, other_game_works), linked(rig.root) as relay:
        steve = await relay.join()
        steve.type("mclawd ask")
        await steve.question()
        async with trio.open_nursery() as both:
            both.start_soon(flood, relay, steve.id, FLOODS[kind])
            both.start_soon(other_game_works)
        [request] = rig.game.requests.values()
        assert request.view.asking
        assert (await (await relay.join("Notch")).wish()).text == "Done."
    assert longest_queue[0] <= MAX_QUEUED_MESSAGES


async def test_switching_the_overlay_sends_the_text_again_at_most_once_a_tick(tmp_path, mock_clock):
    async with playing(tmp_path, model) as rig:
        rig.steve.type("mclawd stall")
        await rig.steve.until(Event.DELTA)
        await flood(rig.relay, rig.steve.id, FLOODS["overlay switches"])
        assert rig.relay.everything.shape == ["START", "DELTA", "DONE"]


@pytest.mark.parametrize("config", ["good", "broken"])
async def test_a_flood_of_script_prompts_runs_a_few_and_says_so_once(tmp_path, caplog, longest_queue, config):
    async with two_games(tmp_path) as (rig, other_game_works), linked(rig.root) as relay:
        if config == "broken":
            await relay.console.run("mineclawd config daily-token-budget 1")
            rig.game.dir.usage.add("kubejs-oneshot", Usage(5, 5))
            rig.game.dir.settings.path.write_text("{broken")
        await flood(relay, NIL, [bridge.ScriptPrompt("", "stall")])
        await other_game_works()
        await caught_up(relay.console)
        assert len(rig.game.requests) == (MAX_SCRIPT_REQUESTS if config == "good" else 0)
        assert len(rig.game.dir.notices) <= 1
    assert longest_queue[0] <= MAX_QUEUED_MESSAGES
    assert caplog.text.count("refused a script's prompt") == 1


async def test_a_runaway_script_does_not_crowd_out_the_console(tmp_path):
    async with playing(tmp_path, model) as rig:
        for _ in range(FLOOD_FRAMES):
            rig.relay.console.send(bridge.ScriptPrompt("", "stall"))
        for _ in range(16):
            rig.relay.console.type("mineclawd stop all")
        await caught_up(rig.relay.console)
    assert rig.relay.everything.of(bridge.Receipt)[-16:] == [bridge.Receipt(True)] * 16
    assert f"Stopped {MAX_SCRIPT_REQUESTS} requests." in rig.relay.everything.chat


async def test_links_that_never_authenticate_are_few_and_do_not_lock_a_relay_out(tmp_path, monkeypatch):
    monkeypatch.setattr(listener, "MAX_STRANGERS", limit := 8)
    monkeypatch.setattr(listener, "STRANGER_GRACE_S", 0.1)
    open_strangers = set()

    async def idle_on(socket):
        with suppress(trio.BrokenResourceError):
            await socket.send_all(b"\xa0\x1f" + b"\0" * 100)  # The start of a frame of 4,000 bytes.
            async for _ in socket:
                open_strangers.add(socket)
        open_strangers.discard(socket)

    async with (
        two_games(tmp_path) as (rig, other_game_works),
        AsyncExitStack() as held,
        background() as tasks,
    ):
        for _ in range(5 * limit):
            socket = await held.enter_async_context(await trio.open_tcp_stream("127.0.0.1", rig.server.port))
            tasks.start_soon(idle_on, socket)
        await other_game_works()
        async with linked(rig.root) as relay:
            assert (await (await relay.join()).wish()).text == "Done."
        assert len(open_strangers) < limit


async def test_an_error_in_one_link_touches_no_other(tmp_path, monkeypatch, caplog):
    async with two_games(tmp_path) as (rig, other_game_works), linked(rig.root, methods=()) as terminal:
        for fault in (b"\xff" * 6, encode(bridge.Result(1, 0))):
            async with linked(rig.root) as relay:
                await relay.join()
                monkeypatch.setattr(rig.game.relay, "settle", lambda result: 1 / 0)
                relay.client.link.send_frame(fault)
                await eventually(lambda relay=relay: relay.client.link.closed)
            await other_game_works()
            assert (await terminal.console.run("mineclawd status")).accepted
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()


def census():
    """How many objects of each of our classes and trio's are alive, and how much our containers hold."""
    gc.collect()
    counts = Counter()
    for each in gc.get_objects():
        kind = type(each)
        # trio keeps up to a thousand spent scopes in its heap of deadlines.
        if str(kind.__module__).startswith(("mineclawd_net", "trio")) and kind is not trio.CancelScope:
            counts[kind.__name__] += 1
            for name, value in getattr(each, "__dict__", {}).items():
                if isinstance(value, list | dict | set | bytearray):
                    counts[f"{kind.__name__}.{name}"] += len(value)
    return counts


async def test_nothing_grows_with_finished_requests_links_and_players(tmp_path, monkeypatch):
    monkeypatch.setattr(view, "MAX_ABSENT_PLAYERS", 2)

    async def visits(numbers):
        for number in numbers:
            async with linked(tmp_path) as relay, linked(tmp_path, methods=()) as terminal:
                await terminal.console.run("mineclawd sessions new")
                await terminal.console.run("mclawd go")
                player = await relay.join(f"Player{number}")
                player.type("mclawd go")
                player.send(bridge.Leave())
                player.send(bridge.ScriptPrompt("", "go"))
                await eventually(lambda key=player.id: key not in rig.game.relay.seats)
                await idle(rig.game)
            await eventually(lambda: not rig.game.peers)
        rig.model.requests.clear()
        rig.model.asides.clear()

    async with serving(tmp_path, model) as rig:
        await visits(range(5))
        before = census()
        await visits(range(5, 25))
        grown = {name: count for name, count in (census() - before).items() if count >= 10}
        assert grown == {"_Account": 20, "UsageLedger._loaded": 20}, "only each owner's token count is kept"
        assert (len(rig.game.missed), rig.game.standing_yes, rig.game.dir.notices) == (2, {}, [])
