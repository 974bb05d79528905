"""The programs that these tests start."""

import subprocess
import sys
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import trio

from mineclawd_net.tasks import background

ROOT = Path(__file__).parents[2]
PATIENCE_S = 120
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
MINECLAWD_NET = [sys.executable, "-m", "mineclawd_net"]


class Program:
    def __init__(self, process):
        self.process = process
        self._unread = b""

    async def line(self):
        while b"\n" not in self._unread:
            with trio.fail_after(PATIENCE_S):
                data = await self.process.stdout.receive_some()
            assert data, f"{self.process.args} has ended"
            self._unread += data
        line, self._unread = self._unread.split(b"\n", 1)
        return line.decode().strip()

    async def after(self, prefix):
        """The rest of the next line that starts with `prefix`."""
        while not (line := await self.line()).startswith(prefix):
            print(line)
        return line.removeprefix(prefix).strip()


async def _kill(process):
    # trio's default warns if a program takes 5 s to stop, which on a busy machine would fail the test.
    process.kill()


@asynccontextmanager
async def running(*command, **options):
    """A program that is stopped when the block ends. Its stderr shows in the report of a failed test."""
    run = partial(trio.run_process, list(map(str, command)), check=False, deliver_cancel=_kill, **options)
    async with background() as tasks:
        process = await tasks.start(partial(run, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        async with process.stdin, process.stdout:
            yield Program(process)
