"""Starting and stopping `serve`."""

import signal
import socket
import sys
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from mineclawd_net.errors import UsageError, UserError
from mineclawd_net.link.listener import is_loopback
from mineclawd_net.practice.model import call, say, serve_model, stall
from mineclawd_net.server import service
from mineclawd_net.server.service import Options, open_server
from mineclawd_net.store.bridge_file import read_bridge_file, write_bridge_file
from mineclawd_net.wire.channels import Event
from tests.faults.checks import check_streams, contents, link_ended, stored_histories
from tests.faults.processes import point_at, python
from tests.support.rig import linked, playing


def serve(root, *options):
    return python("mineclawd_net", "serve", "--game-dir", root, "--port", "0", *options)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals to one process")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_in_mid_request_ends_it_in_good_order(tmp_path, number):
    async with serve_model(
        [call("execute-command", command="time set day"), say("It is") + stall()]
    ) as model:
        point_at(model, tmp_path)
        async with serve(tmp_path) as server:
            await server.line_with("Listening")
            async with linked(tmp_path) as relay:
                steve = await relay.join()
                steve.type("mclawd make it daytime")
                await steve.until(Event.DELTA)
                server.process.send_signal(number)
                assert await server.exit_code() == 0
                await link_ended(relay)
                assert relay.client.link.closed.code == "shutdown"
    assert relay.everything.shape[-2:] == ["ERROR", "DONE"]
    assert "shutting down" in relay.everything.error
    assert "Traceback" not in server.output
    assert "time set day" in contents(stored_histories(tmp_path)[0], "tool")[0]
    check_streams(relay.everything)


async def test_a_second_server_is_refused_and_the_first_goes_on(tmp_path):
    async with playing(tmp_path, [say("Still here.")]) as rig, serve(tmp_path) as second:
        assert await second.exit_code() == 1
        assert read_bridge_file(tmp_path).port == rig.server.port
        assert (await rig.steve.wish()).text == "Still here."
    [sentence] = second.output.splitlines()
    assert "Another mineclawd-net is serving" in sentence


async def test_a_port_in_use_gives_one_sentence(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        async with serve(tmp_path, "--port", str(taken.getsockname()[1])) as server:
            assert await server.exit_code() == 1
    [sentence] = server.output.splitlines()
    assert "is in use" in sentence
    assert "--port" in sentence


async def test_a_broken_config_gives_one_sentence_and_is_left_alone(tmp_path):
    path, text = tmp_path / "config" / "mineclawd.json5", '{\n  toolCallLimit: "many",\n}'
    path.parent.mkdir()
    path.write_text(text)
    async with serve(tmp_path) as server:
        assert await server.exit_code() == 2
    [sentence] = server.output.splitlines()
    assert "mineclawd.json5, line 2: toolCallLimit" in sentence
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("addresses", "expected"),
    [
        (["127.0.0.1", "::1"], True),
        (["0.0.0.0"], False),
        (["::"], False),
        (["127.0.0.1", "192.0.2.1"], False),
    ],
)
def test_which_addresses_count_as_loopback(addresses, expected):
    listeners = [SimpleNamespace(socket=SimpleNamespace(getsockname=lambda a=a: (a, 1))) for a in addresses]
    assert is_loopback(listeners) is expected


@pytest.fixture
def reachable_from_outside(monkeypatch):
    """The server takes itself to be, while it really listens on loopback."""
    monkeypatch.setattr(service, "is_loopback", lambda listeners: False)


async def test_beyond_loopback_the_server_refuses_to_run_in_the_clear(tmp_path, reachable_from_outside):
    with pytest.raises(UsageError, match="--tls, or --unsafe-no-tls"):
        async with open_server(Options([tmp_path], port=0)):
            pass
    assert read_bridge_file(tmp_path) is None


@pytest.mark.parametrize("flag", ["tls", "unsafe_no_tls"])
async def test_beyond_loopback_either_flag_lets_it_run(tmp_path, reachable_from_outside, flag):
    async with serve_model([say("Hello.")]) as model:
        point_at(model, tmp_path)
        async with open_server(Options([tmp_path], port=0, **{flag: True})), linked(tmp_path) as relay:
            assert (await (await relay.join()).wish()).text == "Hello."
    assert bool(read_bridge_file(tmp_path).tls_sha256) == (flag == "tls")


async def test_a_wrong_pin_is_refused_before_the_handshake(tmp_path):
    async with serve_model([]) as model:
        point_at(model, tmp_path)
        async with open_server(Options([tmp_path], port=0, tls=True)) as server:
            published = read_bridge_file(tmp_path)
            write_bridge_file(tmp_path, replace(published, tls_sha256="0" * 64))
            with pytest.raises(UserError, match="certificate is not the one"):
                async with linked(tmp_path):
                    pass
            assert server.games[0].relay is None
            write_bridge_file(tmp_path, published)
            async with linked(tmp_path) as relay:
                await relay.join()
