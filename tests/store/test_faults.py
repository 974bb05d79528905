"""Whatever stops a write, each file holds its old or its new state."""

import errno
import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from mineclawd_net.llm.messages import Prompt, Usage
from mineclawd_net.store import files
from mineclawd_net.store.audit import AuditEntry
from mineclawd_net.store.files import TEMP_SUFFIX, StoreError
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.settings import find_setting
from tests.store.samples import PIP, put, texts, upsert

SYSTEM_CALLS = ["open", "write", "fstat", "fsync", "close", "replace", "unlink", "mkdir"]


async def add_message(game):
    session = await game.sessions.active(PIP)
    session.messages.append(Prompt("new"))
    await game.sessions.save(session)


async def remove_session(game):
    await game.sessions.remove(await game.sessions.active(PIP))


async def activate_session(game):
    await game.sessions.activate(await game.sessions.find(PIP, "c0de"))


CHANGES = {
    "save": add_message,
    "create": lambda game: game.sessions.create("newcomer"),
    "remove": remove_session,
    "activate": activate_session,
    "setting": lambda game: game.settings.set(find_setting("model"), "new"),
    "player": lambda game: game.players.set_assistive_touch(PIP, False),
    "soul": lambda game: game.souls.select(PIP, "yuki"),
    "asset": lambda game: upsert(game, PIP, {"category": "commands", "name": "new"}),
    "audit": lambda game: game.audit.append(AuditEntry(1, PIP, "Pip", "r", "prompt")),
}


async def state(game):
    return [
        texts((await game.sessions.active(PIP)).messages),
        len(await game.sessions.list(PIP)),
        len(await game.sessions.list("newcomer")),
        game.settings.current().model,
        game.players.assistive_touch(PIP),
        game.souls.active(PIP).name,
        await game.assets.list(PIP),
        await game.audit.latest(9),
    ]


def fail_one_call(patch, number):
    """Make that system call, counted from now, fail. Returns a list that then holds its name."""
    count, failed = itertools.count(), []

    def wrap(name, real):
        def call(*arguments, **options):
            if next(count) != number:
                return real(*arguments, **options)
            failed.append(name)
            if name == "close":
                real(*arguments)
            raise OSError(errno.ENOSPC, "No space left on device")

        return call

    for name in SYSTEM_CALLS:
        patch.setattr(os, name, wrap(name, getattr(os, name)))
    return failed


@pytest.mark.parametrize("change", CHANGES)
async def test_a_failure_of_each_system_call_leaves_the_old_or_the_new_state(modded, monkeypatch, change):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    original = {path: path.read_bytes() for path in modded.root.rglob("*") if path.is_file()}
    old = await state(modded)
    refusals = 0
    for number in itertools.count():
        game = GameDir(modded.root)
        with monkeypatch.context() as patch:
            failed, complaint = fail_one_call(patch, number), None
            try:
                await CHANGES[change](game)
            except StoreError as error:
                complaint = str(error)
        on_disk = await state(GameDir(modded.root))
        assert await state(game) == on_disk
        assert (on_disk == old) == bool(complaint), failed
        assert not list(modded.root.rglob(f"*{TEMP_SUFFIX}"))
        if complaint:
            refusals += 1
            assert str(modded.root) in complaint
            assert "No space left" in complaint
            await CHANGES[change](game)
            assert await state(game) != old
        if not failed:
            break
        for path in modded.root.rglob("*"):
            if path.is_file() and path not in original:
                path.unlink()
        for path, data in original.items():
            put(path, data)
    assert refusals


async def test_all_who_shared_a_failed_write_hear_of_it_and_the_tokens_still_count(game, monkeypatch):
    failures = []

    async def finish(owner):
        game.usage.add(owner, Usage(1, 0))
        with pytest.raises(StoreError, match=r"usage\.json") as raised:
            await game.usage.flush()
        failures.append(raised.value)

    with monkeypatch.context() as patch:
        fail_one_call(patch, 0)
        async with trio.open_nursery() as nursery:
            for owner in "abc":
                nursery.start_soon(finish, owner)
    assert len(failures) == 3
    await game.usage.flush()
    assert GameDir(game.root).usage.total("c") == Usage(1, 0)


def test_short_writes_and_a_briefly_held_file_are_waited_out(tmp_path, monkeypatch):
    write, replace, refusals = os.write, os.replace, [PermissionError(), PermissionError()]

    def held(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(files, "REPLACE_PAUSES_S", (0, 0))
        patch.setattr(os, "write", lambda descriptor, data: write(descriptor, data[:3]))
        patch.setattr(os, "replace", held)
        files.write_atomic(tmp_path / "file", b"0123456789")
    assert (tmp_path / "file").read_bytes() == b"0123456789"


# Saves one message, then stops in the named system call of the next save and says so.
VICTIM = """
import os, pathlib, sys, time, trio
from mineclawd_net.llm.messages import Prompt
from mineclawd_net.store.gamedir import GameDir

name, real = sys.argv[2], getattr(os, sys.argv[2])

def stop(*arguments):
    real(*((arguments[0], arguments[1][:50]) if name == "write" else arguments))
    print("stopped", flush=True)
    time.sleep(60)

async def main():
    with GameDir(pathlib.Path(sys.argv[1])) as game:
        session = await game.sessions.create("a")
        for text in ("old", "new"):
            session.messages.append(Prompt(text))
            await game.sessions.save(session)
            setattr(os, name, stop)

trio.run(main)
"""


@pytest.mark.parametrize(
    ("call", "kept"), [("write", ["old"]), ("fsync", ["old"]), ("replace", ["old", "new"])]
)
def test_a_process_killed_in_a_save(tmp_path, call, kept):
    command = [sys.executable, "-c", VICTIM, str(tmp_path), call]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]
    ) as victim:
        try:
            assert victim.stdout.readline() == "stopped\n"
            assert bool(list(tmp_path.rglob(f"*{TEMP_SUFFIX}"))) == (call != "replace")
        finally:
            victim.kill()
    with GameDir(tmp_path) as game:
        assert texts(trio.run(game.sessions.active, "a").messages) == kept
    assert game.notices == list(tmp_path.rglob(f"*{TEMP_SUFFIX}")) == []
