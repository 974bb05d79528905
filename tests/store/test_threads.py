"""The threads that do the disk work."""

import threading
import weakref
from contextvars import ContextVar

import pytest
import trio
import trio.testing

from mineclawd_net import threads

HANG_S = 30


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


async def test_each_of_a_crowd_gets_its_own_result_or_error():
    caller, results = ContextVar("caller"), {}

    async def ask(number):
        caller.set(number)
        try:
            results[number] = await threads.run(lambda: 1000 // (caller.get() % 100))
        except ZeroDivisionError:
            results[number] = None

    async with trio.open_nursery() as tasks:
        for number in range(500):
            tasks.start_soon(ask, number)
    assert results == {n: 1000 // (n % 100) if n % 100 else None for n in range(500)}
    assert not threads.are_busy()


@pytest.mark.parametrize("stuck", range(1, threads.MAX_THREADS))
async def test_stuck_jobs_hold_up_no_other(stuck, gate):
    ended = []

    async def hang():
        ended.append(await threads.run(gate.wait, HANG_S))

    async with trio.open_nursery() as tasks:
        for _ in range(stuck):
            tasks.start_soon(hang)
        # The first is queued ahead of the stuck jobs, so its thread goes on to one of them.
        assert [await threads.run(abs, -number) for number in range(3)] == [0, 1, 2]
        assert threads.are_busy()
        assert not ended
        gate.set()
    assert ended == [True] * stuck


async def test_slow_jobs_get_more_threads_up_to_the_limit():
    together, seen = threading.Barrier(threads.MAX_THREADS), set()

    def meet():
        seen.add(threading.get_ident())
        together.wait(HANG_S)

    async with trio.open_nursery() as tasks:
        for _ in range(3 * threads.MAX_THREADS):
            tasks.start_soon(threads.run, meet)
    assert len(seen) == threads.MAX_THREADS


async def test_cancelling_prevents_a_job_but_does_not_interrupt_one(gate):
    done = []

    async def ask():
        done.append(await threads.run(gate.wait, HANG_S))
        await threads.run(done.append, "second")

    async with trio.open_nursery() as tasks:
        tasks.start_soon(ask)
        await trio.testing.wait_all_tasks_blocked()
        tasks.cancel_scope.cancel()
        gate.set()
    assert done == [True]


async def test_a_finished_job_is_not_kept():
    argument = set()
    watch = weakref.ref(argument)
    await threads.run(len, argument)
    del argument
    assert watch() is None
