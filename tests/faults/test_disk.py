"""The process dies, a write fails or a file is damaged: nothing is lost, and the next prompt works."""

import errno
import itertools
import json
import os
import signal
import stat
from contextlib import suppress

import pytest

from mineclawd_net.errors import UserError
from mineclawd_net.practice.model import serve_model
from mineclawd_net.server.service import Options, open_server
from mineclawd_net.tasks import background
from mineclawd_net.wire.channels import Event
from tests.faults import workload
from tests.faults.checks import check_streams, idle, link_ended
from tests.faults.processes import point_at, python
from tests.support.rig import linked, playing, serving

# The request changes its files in this order, so these are all the states that it passes through.
STATES = {("old", "old", "old"), ("new", "old", "old"), ("new", "new", "old"), ("new", "new", "new")}


@pytest.fixture
async def template(tmp_path):
    return await workload.make_template(tmp_path / "template")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="each server is a fork")
async def test_a_server_killed_at_any_step_loses_nothing(template):
    async def wish_then_stop(steve, pid):
        await workload.wish_and_approve(steve, "new")
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)

    states, kills_after_done = set(), 0
    async with python("tests.faults.doomed") as servers, serve_model(workload.model) as model:
        point_at(model, template)
        for step in itertools.count():
            root = workload.copy_of(template, f"step-{step}")
            await servers.process.stdin.send_all(json.dumps([str(root), step]).encode() + b"\n")
            pid = int((await servers.line_with("pid ")).split()[1])
            await servers.line_with("Listening")
            async with linked(root, workload.FACTS) as relay, background() as tasks:
                tasks.start_soon(wish_then_stop, await relay.join(), pid)
                exit_code = int((await servers.line_with("exit ")).split()[1])
                await link_ended(relay)
            async with serving(root, workload.model) as rig:
                states.add(tuple(await workload.check_recovery(rig, relay)))
            if exit_code == 0:
                break
            assert exit_code == -signal.SIGKILL
            kills_after_done += bool(relay.everything.events(Event.DONE))
    assert states == STATES
    assert kills_after_done > 1
    assert "Traceback" not in servers.output


def fill_disk_at(patch, fatal_write):
    """That one write finds the disk full halfway. Returns a list that is then no longer empty."""
    writes, failed, real = itertools.count(), [], os.write

    def write(descriptor, data):
        if stat.S_ISREG(os.fstat(descriptor).st_mode) and next(writes) == fatal_write:
            failed.append(real(descriptor, data[: len(data) // 2]))
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(descriptor, data)

    patch.setattr(os, "write", write)
    return failed


def make_read_only_at(patch, fatal_write):
    """From that write on, no file can be opened for writing."""
    writes, failed, real = itertools.count(), [], os.open

    def open_(path, flags, *arguments, **options):
        if flags & (os.O_WRONLY | os.O_RDWR) and next(writes) >= fatal_write:
            failed.append(path)
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        return real(path, flags, *arguments, **options)

    patch.setattr(os, "open", open_)
    return failed


@pytest.mark.parametrize(
    ("break_disk", "code"), [(fill_disk_at, errno.ENOSPC), (make_read_only_at, errno.EROFS)]
)
async def test_any_write_can_fail(template, monkeypatch, caplog, break_disk, code):
    states = set()
    for number in itertools.count():
        caplog.clear()
        async with playing(
            workload.copy_of(template, f"write-{number}"), workload.model, facts=workload.FACTS
        ) as rig:
            with monkeypatch.context() as patch:
                failed = break_disk(patch, number)
                await workload.wish_and_approve(rig.steve, "new")
                await idle(rig.game)
            check_streams(rig.relay.everything)
            reports = f"{rig.relay.everything.chat} {rig.model.requests} {caplog.text}"
            assert (os.strerror(code) in reports) == bool(failed)
            assert "Traceback" not in caplog.text
            states.add(tuple(await workload.check_recovery(rig, rig.relay)))
        if not failed:
            break
    assert states >= STATES


@pytest.mark.parametrize("break_disk", [fill_disk_at, make_read_only_at])
async def test_a_first_start_can_fail_at_any_write(tmp_path, monkeypatch, break_disk):
    for number in itertools.count():
        root, refusal = tmp_path / str(number), ""
        with monkeypatch.context() as patch:
            failed = break_disk(patch, number)
            try:
                async with open_server(Options([root], port=0)):
                    pass
            except UserError as error:
                refusal = str(error)
        assert refusal.startswith("Could not") == bool(failed)
        async with playing(root, workload.model) as rig:
            assert (await rig.steve.wish("again")).text == "Finished again."
        if not failed:
            break
    assert number > 1


@pytest.mark.parametrize(
    "pattern",
    [
        "mineclawd/sessions/*/????.json",
        "mineclawd/sessions/*/active.json",
        "mineclawd/assets/*.json",
        "mineclawd/usage.json",
        "mineclawd/player-settings.json",
        "world/data/*.dat",
    ],
)
async def test_a_damaged_file_is_set_aside_and_reported(template, caplog, pattern):
    (template / "mineclawd" / "player-settings.json").write_text("{}")
    damaged = {path: path.read_bytes()[: path.stat().st_size // 2] for path in template.glob(pattern)}
    for path, half in damaged.items():
        path.write_bytes(half)
    async with playing(template, workload.model, facts=workload.FACTS) as rig:
        await workload.wish_and_approve(rig.steve, "old")
    assert damaged
    assert rig.relay.everything.error == ""
    for path, half in damaged.items():
        assert path.with_name(f"{path.name}.damaged").read_bytes() == half
        assert f"{path.name} is damaged" in caplog.text
        is_read_at_start = path.parent == rig.game.dir.home
        assert is_read_at_start or f"{path.name} is damaged" in rig.relay.everything.chat
