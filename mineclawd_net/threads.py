"""Threads for blocking work, shared so that a crowd of short jobs costs little.

Each system call hands the GIL to any thread that wants it, and with a thread for each job those handovers
cost more than a small save does. So a few threads work through a queue, and report their results together.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any

import outcome
import trio
from trio.lowlevel import Abort, RunVar, Task

USUAL_THREADS = 2
MAX_THREADS = 12
"""For slow jobs or a slow disk. More would hold up the streams."""
PATIENCE_S = 0.03
"""How long a result may wait for others, and how long a job may take before it counts as slow."""


class _Crew:
    def __init__(self) -> None:
        self.callers = 0
        self._token = trio.lowlevel.current_trio_token()
        self._lock = threading.Lock()
        self._queue: deque[tuple[Task, Callable[[], object]]] = deque()
        self._results: deque[tuple[Task, outcome.Outcome[Any]]] = deque()
        self._threads = 0
        self._jobs_begun = 0
        self._is_watched = False

    def add(self, task: Task, work: Callable[[], object]) -> None:
        with self._lock:
            if self._threads < USUAL_THREADS:
                self._add_thread()
            elif not self._is_watched:
                trio.lowlevel.start_thread_soon(self._watch, self._report)
                self._is_watched = True
            self._queue.append((task, work))
        self.callers += 1

    def _add_thread(self) -> None:
        trio.lowlevel.start_thread_soon(self._work, self._report)
        self._threads += 1

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._threads -= 1
                    return
                task, work = self._queue.popleft()
                self._jobs_begun += 1
            result = outcome.capture(work)
            del work  # Its arguments must not outlive the caller's hold on them.
            self._results.append((task, result))
            del result

    def _watch(self) -> None:
        """Runs while jobs queue, so that neither they nor finished ones are stuck behind slow ones."""
        while True:
            self._jobs_begun = 0
            time.sleep(PATIENCE_S)
            with self._lock:
                if not self._queue:
                    self._is_watched = False
                    return
                if self._jobs_begun < self._threads:
                    with suppress(RuntimeError):  # The system has no more threads to give.
                        for _ in range(min(len(self._queue), self._threads, MAX_THREADS - self._threads)):
                            self._add_thread()
            self._report()

    def _report(self, _: object = None) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(self._wake_callers, idempotent=True)

    def _wake_callers(self) -> None:
        while self._results:
            self.callers -= 1
            trio.lowlevel.reschedule(*self._results.popleft())


_crew = RunVar[_Crew | None]("crew", None)


async def run[T, *Arguments](work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Call `work` in a thread, in the caller's context. Once it is queued, cancelling does not stop it."""
    await trio.lowlevel.checkpoint_if_cancelled()
    if not (crew := _crew.get()):
        _crew.set(crew := _Crew())
    crew.add(trio.lowlevel.current_task(), partial(copy_context().run, work, *arguments))
    result: T = await trio.lowlevel.wait_task_rescheduled(lambda _: Abort.FAILED)
    return result


def are_busy() -> bool:
    """Whether any task is waiting in `run`."""
    crew = _crew.get()
    return bool(crew and crew.callers)
