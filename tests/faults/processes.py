"""Python programs as child processes, with their output read line by line."""

import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from tests.support.rig import PATIENCE_S, write_settings

PROJECT = Path(__file__).parents[2]


class Program:
    def __init__(self, process):
        self.process = process
        self.output = ""
        self._read_up_to = 0

    async def line_with(self, words):
        """The next line that holds the words."""
        with trio.fail_after(PATIENCE_S):
            while True:
                while (end := self.output.find("\n", self._read_up_to)) >= 0:
                    line, self._read_up_to = self.output[self._read_up_to : end], end + 1
                    if words in line:
                        return line
                data = await self.process.stdout.receive_some()
                assert data, self.output
                self.output += data.decode()

    async def exit_code(self):
        with trio.fail_after(PATIENCE_S):
            async for data in self.process.stdout:
                self.output += data.decode()
            return await self.process.wait()


@asynccontextmanager
async def python(*arguments):
    process = await trio.lowlevel.open_process(
        [sys.executable, "-m", *map(os.fspath, arguments)],
        cwd=PROJECT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    try:
        async with process.stdio:
            yield Program(process)
    finally:
        process.kill()
        with trio.CancelScope(shield=True):
            await process.wait()


def point_at(model, root):
    """Every endpoint, so that nothing can leave loopback."""
    names = ["endpoint", "vertexEndpoint", "tavilyEndpoint", "modrinthEndpoint"]
    write_settings(root, **dict.fromkeys(names, model.endpoint))
