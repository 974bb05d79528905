"""Runs the real command line, in a pipe or on a pseudo-terminal."""

import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

import pytest
import trio

from mineclawd_net.practice.model import serve_model
from mineclawd_net.tasks import background
from tests.support.rig import KEY, write_settings

PATIENCE_S = 60
COMMAND = [sys.executable, "-m", "mineclawd_net"]
ESCAPE = re.compile(r"\x1b\[[0-9;?]*[ a-zA-Z]q?")

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals or a pseudo-terminal")


def environment(**variables):
    dropped = ("MINECLAWD_", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES", "TTY_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return kept | {"TERM": "xterm-256color"} | variables


@dataclass
class Ran:
    code: int
    out: str
    err: str


async def run(*arguments, stdin=b"", **variables):
    with trio.fail_after(PATIENCE_S):
        done = await trio.run_process(
            [*COMMAND, *map(str, arguments)],
            stdin=stdin,
            capture_stdout=True,
            capture_stderr=True,
            check=False,
            env=environment(**variables),
        )
    ran = Ran(done.returncode, *(each.decode().replace("\r\n", "\n") for each in (done.stdout, done.stderr)))
    assert "Traceback" not in ran.err, ran.err
    return ran


@asynccontextmanager
async def started(*arguments, variables=None, **options):
    """The process, which is killed if it outlives the block."""
    options = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL) | options
    command = [*COMMAND, *map(str, arguments)]
    launch = partial(trio.run_process, command, check=False, env=environment(**variables or {}), **options)
    async with background() as tasks:
        process = await tasks.start(partial(launch, deliver_cancel=_kill))
        with trio.fail_after(PATIENCE_S):
            yield process


async def _kill(process):
    process.kill()


@asynccontextmanager
async def modelled(root, script, **settings):
    """A gameDir that is set up for a scripted model, with no server."""
    async with serve_model(script) as model:
        write_settings(root, **{"endpoint": model.endpoint, "apiKey": KEY} | settings)
        yield model


class Terminal:
    def __init__(self, stream, process):
        self.process = process
        self.output = b""
        self._stream = stream
        self._expected_up_to = 0

    @property
    def text(self):
        return ESCAPE.sub("", self.output.decode(errors="ignore"))

    async def type(self, keys):
        await self._stream.send_all(keys.encode())

    async def expect(self, words):
        """Wait for `words` to be drawn, after those that were last waited for."""
        while (found := self.text.find(words, self._expected_up_to)) < 0:
            assert await self._read(), f"{words!r} never came:\n{self.text}"
        self._expected_up_to = found + len(words)

    async def enter(self, line):
        await self.expect("Ctrl-D to leave")
        await self.type(f"{line}\r")

    async def exit_code(self):
        while await self._read():
            pass
        assert "Traceback" not in self.text, self.text
        return await self.process.wait()

    async def leave(self):
        await self.expect("Ctrl-D to leave")
        await self.type("\x04")
        return await self.exit_code()

    async def _read(self):
        with trio.move_on_after(PATIENCE_S / 2), suppress(trio.BrokenResourceError):
            data = await self._stream.receive_some()
            self.output += data
            return data
        return b""


@asynccontextmanager
async def on_terminal(*arguments, columns=100, **variables):
    import fcntl
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (30, columns))
    options = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    # As its controlling terminal, it turns Ctrl-C into a signal.
    options |= {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    async with (
        trio.lowlevel.FdStream(ours) as stream,
        started(*arguments, variables=variables, **options) as process,
    ):
        os.close(theirs)
        yield Terminal(stream, process)
