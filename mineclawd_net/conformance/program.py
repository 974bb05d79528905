"""The program under test: started from a shell command, and ended with all that it has started."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio

from mineclawd_net.tasks import background

GAME_DIR = "{gameDir}"
STOP_WITHIN_S = 3
LAST_OUTPUT_BYTES = 2_000
LAST_OUTPUT_WITHIN_S = 0.2

_GAME_DIR_IN_ANY_QUOTES = re.compile(rf"""(["']?){re.escape(GAME_DIR)}\1""")


class ProgramFailed(Exception):
    """The program has died or never came up, so the run cannot go on."""

    def __init__(self, message: str, output: bytes) -> None:
        super().__init__(message)
        self.output = tuple(output.decode(errors="replace").splitlines())


def quoted(word: str) -> str:
    return f'"{word}"' if sys.platform == "win32" else shlex.quote(word)


class Program:
    """Made by `open_program`. If it exits unasked, that block ends with `ProgramFailed`."""

    def __init__(self, command: str, game_dir: Path, start_within_s: float, tasks: trio.Nursery) -> None:
        self.game_dir = game_dir
        self.bridge_file = game_dir / "mineclawd" / "bridge.properties"
        self.start_within_s = start_within_s
        self.may_exit = False
        self._command = command
        self._tasks = tasks
        self._process: trio.Process | None = None
        self._pipe_closed = trio.Event()
        self._output = b""

    async def start(self) -> None:
        await self.stop()
        self.may_exit = False
        self._process = await trio.lowlevel.open_process(
            _GAME_DIR_IN_ANY_QUOTES.sub(lambda _: quoted(str(self.game_dir)), self._command),
            shell=True,
            # A pipe that stays open, since a game's console may take the end of its input for `stop`.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            # A key in the environment would take the place of the scripted model's.
            env={name: value for name, value in os.environ.items() if not name.startswith("MINECLAWD_")},
        )
        self._pipe_closed = trio.Event()
        self._tasks.start_soon(self._keep_output, self._process, self._pipe_closed)
        self._tasks.start_soon(self._watch, self._process, self._pipe_closed)

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with trio.CancelScope(shield=True):
                await _signal_group(process, gently=True)
                # The shell is gone at once. The pipe stays open until its children have gone too.
                with trio.move_on_after(STOP_WITHIN_S):
                    await self._pipe_closed.wait()
                await _signal_group(process, gently=False)
                await process.wait()
                for pipe in filter(None, (process.stdin, process.stdout)):
                    await pipe.aclose()

    async def await_death(self, seconds: float) -> None:
        """Return if the program lives for that much longer. If not, the block ends with its last words."""
        if self._process and not self.may_exit:
            with trio.move_on_after(seconds):
                await self._process.wait()
            if self._process.returncode is not None:
                await trio.sleep_forever()

    def failed(self, what: str) -> ProgramFailed:
        hint = "" if GAME_DIR in self._command else f" Its command has no {GAME_DIR}."
        return ProgramFailed(f"The program {what}.{hint}", self._output)

    async def _watch(self, process: trio.Process, pipe_closed: trio.Event) -> None:
        status = await process.wait()
        with trio.move_on_after(LAST_OUTPUT_WITHIN_S):
            await pipe_closed.wait()
        if process is self._process and not self.may_exit:
            raise self.failed(f"exited with status {status}")

    async def _keep_output(self, process: trio.Process, pipe_closed: trio.Event) -> None:
        """Shielded, since `stop` waits for it even when all is cancelled. `stop` also ends it."""
        assert process.stdout
        with trio.CancelScope(shield=True), suppress(trio.ClosedResourceError):
            async for data in process.stdout:
                self._output = (self._output + data)[-LAST_OUTPUT_BYTES:]
        pipe_closed.set()


async def _signal_group(process: trio.Process, *, gently: bool) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM if gently else signal.SIGKILL)
    elif process.returncode is None:
        # Windows has no gentle way to end a tree of console programs.
        ending = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
        await trio.run_process(ending, check=False, capture_stdout=True, capture_stderr=True)


@asynccontextmanager
async def open_program(command: str, start_within_s: float) -> AsyncIterator[Program]:
    """A program that has not been started yet, with an empty gameDir that lasts as long as the block."""
    with tempfile.TemporaryDirectory(prefix="mineclawd-conformance-", ignore_cleanup_errors=True) as folder:
        async with background() as tasks:
            program = Program(command, Path(folder), start_within_s, tasks)
            try:
                yield program
            finally:
                await program.stop()
