"""The tick on which streams are read, under a virtual clock."""

import pytest
import trio
import trio.testing

from mineclawd_net.llm.pacing import LONGEST_SWEEP_S, STREAMS_AT_ONCE, TICK_S, Ticker
from mineclawd_net.tasks import background

STREAMS = 500


async def wait(ticker, woken):
    await ticker.wait()
    woken.append(trio.current_time())


async def sweep_beside_other_work(clock, step_s):
    """When each stream woke, and how many had woken at each step of a task that is always busy."""
    ticker, woken, seen = Ticker(), [], []
    async with background() as tasks:
        for _ in range(STREAMS):
            tasks.start_soon(wait, ticker, woken)
        await trio.testing.wait_all_tasks_blocked()
        clock.jump(TICK_S + 1e-6)
        while len(woken) < STREAMS:
            await trio.lowlevel.checkpoint()
            seen.append(len(woken))
            clock.jump(step_s)
    return woken, seen


async def test_all_streams_share_one_tick(autojump_clock):
    ticker, woken = Ticker(), []
    async with trio.open_nursery() as nursery:
        for _ in range(STREAMS):
            nursery.start_soon(wait, ticker, woken)
            await trio.sleep(TICK_S / STREAMS / 2)
    assert [round(each * 1000) for each in woken] == [50] * STREAMS


async def test_other_work_never_waits_behind_all_streams(mock_clock):
    _, seen = await sweep_beside_other_work(mock_clock, 0)
    # trio shuffles the tasks of each pass, so two groups can fall between two steps.
    assert max(b - a for a, b in zip([0, *seen], seen, strict=False)) <= 2 * STREAMS_AT_ONCE + 1


@pytest.mark.parametrize("step_s", [0.012, TICK_S])
async def test_slow_other_work_does_not_starve_the_streams(mock_clock, step_s):
    woken, _ = await sweep_beside_other_work(mock_clock, step_s)
    assert woken[-1] - woken[0] < 1.8 * LONGEST_SWEEP_S < (STREAMS / STREAMS_AT_ONCE - 2) * step_s


async def test_a_cancelled_timekeeper_strands_nobody(autojump_clock):
    ticker, woken = Ticker(), []
    async with trio.open_nursery() as nursery:
        with trio.move_on_after(TICK_S / 10):
            nursery.start_soon(wait, ticker, woken)
            await ticker.wait()
    await wait(ticker, woken)
    assert [round(each * 1000) for each in woken] == [5, 50]


async def test_other_work_runs_between_the_endings_of_a_crowd_and_none_is_cancelled():
    ticker, ended, seen = Ticker(), [], set()

    async def end():
        await ticker.give_way()
        ended.append(None)

    async with trio.open_nursery() as tasks:
        for _ in range(100):
            tasks.start_soon(end)
        tasks.cancel_scope.cancel()
        for _ in range(200):
            await trio.lowlevel.cancel_shielded_checkpoint()
            seen.add(len(ended))
    assert len(ended) == 100 and len(seen) > 10
