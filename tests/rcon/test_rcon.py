import socket
from contextlib import aclosing, asynccontextmanager

import pytest
import rconx
import trio
import trio.testing

from mineclawd_net.errors import UserError
from mineclawd_net.rcon import Rcon
from mineclawd_net.rcon.connection import MAX_REPLY_BYTES
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.tasks import background
from mineclawd_net.wire.bridge import Method
from tests.support.rcon_server import PASSWORD, HangUp, serve_rcon, write_properties


@asynccontextmanager
async def linked(root, reply=lambda command: f"ran {command}", **options):
    async with serve_rcon(reply, root, **options) as server, aclosing(Rcon(GameDir(root))) as rcon:
        yield rcon, server
    assert server.violations == []


async def test_commands_share_one_connection_that_opens_late(tmp_path):
    async with linked(tmp_path) as (rcon, server):
        assert rcon.unavailable() is None
        assert rcon.offers(Method.RUN_COMMAND) and not rcon.offers(Method.LIST_MODS)
        assert server.connections == 0
        outcome = await rcon.call(Method.RUN_COMMAND, "say §aé😀", level=2)
        assert (outcome.failed, outcome.value, outcome.lines) == (False, None, ("ran say é😀",))
        assert await rcon.exchange("list") == "ran list"
        assert server.connections == 1


@pytest.mark.parametrize("length", [0, 4_095, 4_096, 4_097, 8_192, 100_000])
@pytest.mark.parametrize("letter", "a鉱")
async def test_replies_of_any_length(tmp_path, letter, length):
    async with linked(tmp_path, lambda command: letter * int(command)) as (rcon, _):
        assert await rcon.exchange(str(length)) == letter * length
        assert await rcon.exchange("1") == letter


async def test_a_reply_past_the_limit_is_cut(tmp_path):
    async with linked(tmp_path, lambda command: "a" * int(command)) as (rcon, _):
        assert await rcon.exchange(str(MAX_REPLY_BYTES + 9_000)) == "a" * MAX_REPLY_BYTES + "…"
        assert await rcon.exchange("1") == "a"


async def test_what_rcon_cannot_carry_is_not_sent(tmp_path):
    async with linked(tmp_path) as (rcon, server):
        longest = "é" * (rcon.max_command_bytes // 2)
        await rcon.exchange(longest)
        with pytest.raises(UserError, match="1,447 bytes long"):
            await rcon.exchange(longest + "a")
        with pytest.raises(UserError, match="NUL"):
            await rcon.exchange("kill @e\0[type=bat]")
        assert server.commands == [longest]


async def test_callers_take_turns(tmp_path):
    replies = {}

    async def ask(letter):
        replies[letter] = await rcon.exchange(letter)

    async with (
        linked(tmp_path, lambda command: command * 5_000) as (rcon, server),
        trio.open_nursery() as nursery,
    ):
        for letter in "abcdefgh":
            nursery.start_soon(ask, letter)
    assert replies == {letter: letter * 5_000 for letter in "abcdefgh"}
    assert server.connections == 1


@pytest.mark.parametrize("last_words", [None, "a" * 4_096], ids=["silent", "mid-reply"])
async def test_a_lost_reply_is_not_asked_for_again(tmp_path, last_words):
    def reply(command):
        if command == "give":
            raise HangUp(last_words)
        return command

    async with linked(tmp_path, reply) as (rcon, server):
        with pytest.raises(UserError, match="whether the command ran"):
            await rcon.exchange("give")
        assert await rcon.exchange("list") == "list"
        assert server.commands == ["give", "list"]


async def test_the_last_words_of_a_stopping_game_arrive(tmp_path):
    def reply(command):
        raise HangUp("Stopping the server")

    async with linked(tmp_path, reply) as (rcon, _):
        assert await rcon.exchange("stop") == "Stopping the server"


async def test_a_connection_dropped_while_idle_costs_no_command(tmp_path):
    async with linked(tmp_path) as (rcon, server):
        await rcon.exchange("one")
        await server.drop_connections()
        await trio.testing.wait_all_tasks_blocked(0.02)
        assert await rcon.exchange("two") == "ran two"


class SlowGame:
    def __init__(self):
        self.busy, self.released = trio.Event(), trio.Event()

    async def __call__(self, command):
        self.busy.set()
        await self.released.wait()
        return command


async def test_cancelling_leaves_no_stale_reply(tmp_path):
    async with linked(tmp_path, game := SlowGame()) as (rcon, server):
        async with background() as nursery:
            nursery.start_soon(rcon.exchange, "slow")
            await game.busy.wait()

        async def finish_later():
            await trio.testing.wait_all_tasks_blocked(0.05)
            game.released.set()

        async with background() as nursery:
            nursery.start_soon(finish_later)
            assert await rcon.exchange("next") == "next"
        assert (server.commands, server.connections) == (["slow", "next"], 2)


async def test_time_limits_tell_not_run_from_unknown(tmp_path, mock_clock):
    async def time_out(command, limit_s, complaint):
        with pytest.raises(UserError, match=complaint):
            await rcon.exchange(command, limit_s)

    mock_clock.rate = 1
    async with linked(tmp_path, game := SlowGame()) as (rcon, server), trio.open_nursery() as nursery:
        nursery.start_soon(time_out, "slow", 300, "within 300 s. Nobody can know")
        await game.busy.wait()
        mock_clock.autojump_threshold = 0
        await time_out("queued", 100, "was not run")
        await time_out("behind the abandoned one", 900, "was not run")
    assert server.commands == ["slow"]


@pytest.mark.parametrize(("files", "prefix"), [((), ""), (("bukkit.yml",), "minecraft:")])
async def test_reload_and_the_command_list(tmp_path, files, prefix):
    usages = [
        "/advancement (grant|revoke)",
        "/list",
        "/ban-ip <ip/name>",
        "/tm -> teammsg",
        "/seed",
        "//set <a>",
    ]
    replies = {f"{prefix}help": usages, f"{prefix}reload": "Reloading!"}
    for name in files:
        (tmp_path / name).touch()
    async with linked(tmp_path, replies.__getitem__) as (rcon, _):
        assert not (await rcon.call(Method.RELOAD, level=2)).failed
        listed = await rcon.call(Method.LIST_COMMANDS, level=2)
        assert listed.lines == ("advancement", "list", "ban-ip", "tm", "seed", "/set")
        with pytest.raises(UserError, match="needs a relay"):
            await rcon.call(Method.DESCRIBE_PLAYER, level=2)


@pytest.mark.parametrize(
    ("properties", "complaint"),
    [
        (None, "cannot be read"),
        ("rcon.password=a", "Set enable-rcon=true and"),
        ("enable-rcon=true\nrcon.password=", "Set an rcon.password"),
        ("motd=\\uZZ", "four hex digits"),
    ],
)
async def test_rcon_that_is_off(tmp_path, properties, complaint):
    if properties:
        (tmp_path / "server.properties").write_text(properties)
    rcon = Rcon(GameDir(tmp_path))
    assert complaint in rcon.unavailable()
    assert not rcon.offers(Method.RUN_COMMAND)
    with pytest.raises(UserError, match=complaint):
        await rcon.check()


async def test_a_game_that_is_down(tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        write_properties(tmp_path, not_listening.getsockname()[1])
        with pytest.raises(UserError, match="Nothing answers RCON"):
            await Rcon(GameDir(tmp_path)).check()


async def test_a_port_that_is_not_rcon(tmp_path):
    async def web_server(stream):
        await stream.receive_some()
        await stream.send_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    write_properties(tmp_path, listeners[0].socket.getsockname()[1])
    async with background() as nursery:
        await nursery.start(trio.serve_listeners, web_server, listeners)
        with pytest.raises(UserError, match="does not speak RCON"):
            await Rcon(GameDir(tmp_path)).check()


async def test_a_wrong_password_is_mended_without_a_restart(tmp_path):
    async with linked(tmp_path, password="pä:ss\\word") as (rcon, server):
        server.write_properties(tmp_path, PASSWORD)
        with pytest.raises(UserError, match="refused the RCON password") as failure:
            await rcon.exchange("list")
        assert PASSWORD not in str(failure.value)
        server.write_properties(tmp_path, r"p\u00e4\:ss\\word")
        await rcon.check()
        assert server.commands == []


async def test_an_independent_server(tmp_path):
    """rconx follows Valve's conventions, which differ from Minecraft's in the login and the probe."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    server = rconx.RconServer(
        "127.0.0.1",
        port,
        authentication=PASSWORD,
        command_handler=lambda content, _: "鉱" * int(content.text),
    )
    started = trio.Event()
    async with background() as nursery, aclosing(Rcon(GameDir(tmp_path))) as rcon:
        nursery.start_soon(
            trio.to_thread.run_sync,
            lambda: server.serve(on_started=lambda: trio.from_thread.run_sync(started.set)),
        )
        try:
            await started.wait()
            write_properties(tmp_path, port, "wrong")
            with pytest.raises(UserError, match="refused the RCON password"):
                await rcon.check()
            write_properties(tmp_path, port)
            for length in (1, 0, 4_096, 20_000, 2):
                assert await rcon.exchange(str(length)) == "鉱" * length
        finally:
            server.shutdown()
