"""`replay --to-relay`."""

from pathlib import Path

import pytest
import trio

from mineclawd_net.capture.playback import play, shows_of
from mineclawd_net.capture.reading import open_capture, read_events
from mineclawd_net.cli.main import main
from mineclawd_net.store.bridge_file import read_bridge_file
from mineclawd_net.store.gamedir import GameDirInUse
from mineclawd_net.wire.bridge import Chat
from mineclawd_net.wire.channels import Event
from tests.capture.scenarios import DATA, SAVED
from tests.capture.test_pcap import EXPECTED
from tests.support.rig import linked, serving


async def watch(root, capture, speed):
    """Run the command, join its game, and return the relay when the link has closed."""

    async def command():
        assert (
            await trio.to_thread.run_sync(
                main, ["replay", str(capture), "--to-relay", str(root), "--speed", speed]
            )
            == 0
        )

    with trio.fail_after(60):
        async with trio.open_nursery() as tasks:
            tasks.start_soon(command)
            while not read_bridge_file(root):  # noqa: ASYNC110
                await trio.sleep(0.01)
            async with linked(root) as relay:
                player = relay.arrive("Author")
                while not relay.client.link.closed:  # noqa: ASYNC110
                    await trio.sleep(0.01)
                await trio.testing.wait_all_tasks_blocked()
    assert relay.inbox(player.id).statistics().current_buffer_used == len(relay.everything)
    return relay


async def test_a_pcap_of_the_original_mod_is_played_to_whoever_joins(tmp_path):
    relay = await watch(tmp_path, DATA / "captures" / "neoforge-1.21.1.pcap", "50")
    assert [(each.channel, each.build().hex()) for each in relay.everything] == [
        (each["channel"], each["body"]) for each in EXPECTED if each["from"] == "server"
    ]


async def test_calls_and_clicks_never_reach_a_real_game(tmp_path):
    relay = await watch(tmp_path, SAVED / "wishes.jsonl", "inf")
    assert "**day** now." in relay.everything.text and not relay.calls
    chat = relay.everything.of(Chat)
    assert chat and not any("run_command" in each.component or each.audience for each in chat)


def shows(path: Path):
    with open_capture(str(path)) as file:
        return shows_of(read_events(file))


async def test_the_recorded_pace_is_kept_and_can_be_raised(tmp_path, mock_clock):
    [show] = (recorded := shows(DATA / "captures" / "fabric-1.20.1.pcap")).values()
    for number, packet in enumerate(show):
        packet.time = number
    async with trio.open_nursery() as tasks:
        tasks.start_soon(play, recorded, tmp_path, 2)
        await trio.testing.wait_all_tasks_blocked(0.05)
        async with linked(tmp_path) as relay:
            player = relay.arrive()
            await player.until(lambda message: True)
            mock_clock.jump(1.75)
            await player.until(Event.START)
            await trio.testing.wait_all_tasks_blocked(0.05)
            assert len(relay.everything) == 4
            mock_clock.jump(6)
            await player.until(Event.DONE)
        mock_clock.autojump_threshold = 0.01


async def test_a_live_servers_gamedir_is_refused(tmp_path):
    async with serving(tmp_path):
        before = read_bridge_file(tmp_path)
        with pytest.raises(GameDirInUse):
            await play(shows(SAVED / "rcon.jsonl"), tmp_path, 1)
        assert read_bridge_file(tmp_path) == before
