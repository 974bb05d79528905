"""Makes a signal stop the running request, which would otherwise go on in a server that we only joined."""

import signal
from collections.abc import Awaitable, Callable

import trio

from mineclawd_net.tasks import background
from mineclawd_net.terminal.conversation import Conversation

_SIGNALLED_EXIT_BASE = 128
# Windows has no SIGHUP, and only Windows has SIGBREAK.
_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


async def until_signalled(
    conversation: Conversation, work: Callable[[], Awaitable[int]], *, outlives_ctrl_c: bool = False
) -> int:
    """The exit code of `work`, or that of the signal which ended it."""
    code = signalled = 0

    async def obey() -> None:
        nonlocal signalled
        async for number in signals:
            is_first = conversation.is_busy and not conversation.is_stopping
            if number == signal.SIGINT and outlives_ctrl_c and is_first:
                conversation.stop()
            else:
                signalled = _SIGNALLED_EXIT_BASE + number
                await conversation.stop_and_wait()
                tasks.cancel_scope.cancel()

    # One that `nohup` or a shell has turned off stays off.
    wanted = [each for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN]
    with trio.open_signal_receiver(*wanted) as signals:
        async with background() as tasks:
            tasks.start_soon(obey)
            code = await work()
    return signalled or code
