"""What a capture must never hold, and what recording must never do to the server."""

import base64
import errno
import json
import os
import re
import stat
import subprocess
import sys
from unittest.mock import Mock

import pytest
import trio
import trio.testing

from mineclawd_net.capture import writer
from mineclawd_net.capture.masking import Mask
from mineclawd_net.capture.records import Frames
from mineclawd_net.cli.main import main
from mineclawd_net.errors import UsageError
from mineclawd_net.link import connection
from mineclawd_net.practice.model import fail, say
from mineclawd_net.store import files
from mineclawd_net.store.bridge_file import read_bridge_file
from mineclawd_net.wire.bridge import Goodbye, Ping, Receipt, Suggest, Suggestions
from mineclawd_net.wire.message import Sender
from tests.capture.scenarios import reads_in, record, recording, records_in
from tests.support.rig import linked, write_settings

SECRETS = {
    "file": "sk-Qw3rTy7UiOp9AsDfGh1J",
    "variable": "tvly-Zx8Cv6Bn4Mm2Lk0JhG",
    "typed": "sk-Pl5Ok3Ij1Uh8Yg6Tf4Rd",
    "refused": "AIzaEs2Wa9Qz7Xs5Cd3Vf1B",
    "misplaced": "sk-Mn4Bv6Cx8Za1Sd3Fg5Hj",
    "misspelt": "sk-Lk2Jh4Gf6Ds8Ap1Oi3Uy",
    "comment": "sk-Ty6Gh4Bn2Uj9Mk7Io5Lp",
    "address": "Rf3Ed5Ws7Qa9",
    "rcon": "pass/wörd\\7",
    "other": "Vg2Yh4Nj6Ik8",
}


def everything_in(capture):
    """The file's text, its binary fields, and the text of the model's events joined up."""
    lines = [json.loads(line) for line in capture.read_bytes().splitlines()]
    encoded = [
        each
        for line in lines
        for each in (line.get("body", ""), line.get("data", ""), *line.get("around", ()))
    ]
    chunks = b"".join(read.data for read in reads_in(capture.read_bytes()))
    texts = re.findall(rb'"(?:content|text)":"(.*?)"', chunks)
    return b"".join([capture.read_bytes(), *map(base64.b64decode, encoded), chunks, *texts])


@pytest.mark.parametrize("provider", ["openai", "vertex-ai"])
def test_no_secret_is_in_a_capture_and_it_replays_all_the_same(tmp_path, monkeypatch, capsys, provider):
    monkeypatch.setenv("MINECLAWD_TAVILY_API_KEY", SECRETS["variable"])
    monkeypatch.setattr(writer, "FLUSH_EVERY_S", 0.002)
    secrets = dict(SECRETS)

    async def scenario(root, capture):
        (root / "server.properties").write_text(
            f"rcon.password=pass/w\\u00f6rd\\\\7\nmanagement-server-secret={SECRETS['other']}\n"
        )
        echo = say(*re.findall(".{1,2}", f"It is {SECRETS['file']} or {SECRETS['variable']}."), delay_s=0.003)
        settings = {"provider": provider, "apiKey": SECRETS["file"], "vertexApiKey": SECRETS["file"]}
        async with (
            recording(root, capture, [echo, fail(401, f"Bad key {SECRETS['file']}")], **settings) as rig,
            linked(root) as relay,
        ):
            secrets["bridge"] = read_bridge_file(root).secret
            steve, guest = await relay.join(), await relay.join("Guest", level=2)
            assert (await steve.wish(f"is it {secrets['bridge']}?")).text.startswith("It is")
            assert (await steve.wish()).error
            config = root / "config" / "mineclawd.json5"
            config.write_text(f"// before: {SECRETS['comment']}\n{config.read_text()}")
            steve.send(Suggest(1, 4, f"mineclawd config api-key {SECRETS['typed'][:-1]}"))
            await steve.until(Suggestions)
            assert (await steve.run(f"mineclawd config API_KEY {SECRETS['typed']}")).accepted
            assert not (await guest.run(f"mineclawd config vertex-api-key {SECRETS['refused']}")).accepted
            assert not (await steve.run(f"mineclawd config {SECRETS['misplaced']}")).accepted
            assert not (await steve.run(f"mineclawd confg api-key {SECRETS['misspelt']}")).accepted
            assert (await steve.wish("what does mineclawd config foo bar do?")).error
            address = rig.model.endpoint.replace("//", f"//me:{SECRETS['address']}@")
            await steve.run(f"mineclawd config modrinth-endpoint {address}")
            assert SECRETS["variable"][-4:] in (await steve.run("mineclawd config list")).chat

    capture = record(scenario, tmp_path / "capture")
    content = everything_in(capture)
    for name, secret in secrets.items():
        size = 12 if name == "bridge" else 6
        for at in range(len(secret) - size + 1):
            assert secret[at : at + size].encode() not in content, name
    assert b"**" + SECRETS["variable"][-4:].encode() not in content
    assert main(["decode", str(capture), "--json", "--channel", "hello", "--channel", "welcome"]) == 0
    assert capsys.readouterr().out.count(f'"proof":"{"0" * 64}"') == 2
    assert main(["replay", str(capture), "--requests"]) == 0, capsys.readouterr().out


def test_a_broken_settings_file_keeps_its_shape_and_no_value():
    broken = b'{\n apiKey: "sk-Ab12" // or 9876\n debugMode: true }'
    assert Mask().settings(broken) == b'{\n apiKey: "xx-xxxx" // xx 1111\n debugMode: true }'


async def test_the_file_is_private_and_never_overwritten(tmp_path):
    async with recording(tmp_path, tmp_path / "capture", []):
        assert sys.platform == "win32" or stat.S_IMODE((tmp_path / "capture").stat().st_mode) == 0o600
    before = (tmp_path / "capture").read_bytes()
    with pytest.raises(UsageError, match="already exists"):
        async with recording(tmp_path, tmp_path / "capture", []):
            pass
    assert (tmp_path / "capture").read_bytes() == before


async def test_a_server_that_does_not_start_leaves_no_capture(tmp_path):
    with pytest.raises(UsageError):
        async with recording(tmp_path, tmp_path / "capture", [], provider="nobody"):
            pass
    assert not (tmp_path / "capture").exists()


async def test_a_full_disk_ends_the_capture_and_not_the_server(tmp_path, monkeypatch, caplog):
    class Full:
        PRIVATE, NEW_FILE = files.PRIVATE, files.NEW_FILE

        def write_all(descriptor, data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(writer, "files", Full)
    async with recording(tmp_path, tmp_path / "capture", [say("Fine.")]), linked(tmp_path) as relay:
        assert (await (await relay.join()).wish()).text == "Fine."
    assert caplog.text.count("ends here, and the server goes on") == 1


async def test_a_killed_serve_leaves_a_capture_that_replays(tmp_path):
    write_settings(tmp_path, endpoint="http://127.0.0.1:1")
    capture, program = tmp_path / "capture", [sys.executable, "-m", "mineclawd_net"]
    command = [*program, "serve", "--game-dir", tmp_path, "--port", "0", "--capture", capture]

    def has_receipt():
        return any(
            getattr(each, "channel", "") == Receipt.channel for each in records_in(capture.read_bytes())
        )

    server = await trio.lowlevel.open_process(command, stderr=subprocess.PIPE)
    try:
        with trio.fail_after(60):
            async with server.stderr:
                while b"Listening" not in await server.stderr.receive_some():
                    pass
                async with linked(tmp_path) as relay:
                    await relay.join()
                    while not has_receipt():  # noqa: ASYNC110
                        await trio.sleep(0.05)
    finally:
        server.kill()
        await server.wait()
    replayed = await trio.run_process([*program, "replay", capture], capture_stdout=True)
    assert b"up to where the capture is cut off" in replayed.stdout


@pytest.mark.parametrize("limit", [10_000, 100], ids=["closed", "dropped as a slow reader"])
async def test_a_tap_sees_each_frame_once_even_if_it_never_got_out(monkeypatch, autojump_clock, limit):
    monkeypatch.setattr(connection, "MAX_UNSENT_BYTES", limit)
    tap, (never_read, _) = Mock(), trio.testing.lockstep_stream_pair()
    queued = []
    async with connection.open_link(never_read, Sender.RELAY, tap) as link:
        for number in range(20):
            link.send(Ping(number))
            queued += [] if link.closed else [Ping(number)]
            await trio.testing.wait_all_tasks_blocked()
    writes = [Frames(0, 1, call.args[0]).each_frame() for call in tap.sent.call_args_list]
    *pings, goodbye = (frame for write in writes for frame in write)
    assert [Ping.parse(frame.body) for frame in pings] == queued and len(queued) > 2
    assert goodbye.channel == Goodbye.channel
