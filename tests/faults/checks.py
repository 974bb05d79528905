"""What must hold after any fault, and ways to wait for the server that do not depend on its speed."""

import json

import trio
import trio.testing

from mineclawd_net.wire.bridge import Suggest, Suggestions
from mineclawd_net.wire.channels import Event, StreamEvent
from tests.support.rig import PATIENCE_S

POLL_S = 0.001


async def eventually(condition):
    with trio.fail_after(PATIENCE_S):
        while not condition():  # noqa: ASYNC110 (the server has no event for most of its states)
            await trio.sleep(POLL_S)


async def idle(game):
    await eventually(lambda: not game.requests and not game.titling)


async def link_ended(relay):
    """Until the link has closed, and the relay has all that came before."""
    await eventually(lambda: relay.client.link.closed)
    await trio.testing.wait_all_tasks_blocked()


async def caught_up(player):
    """What arrives until the server has dealt with all that the player has sent."""
    player.send(Suggest(-1, 0, ""))
    return await player.until(lambda message: isinstance(message, Suggestions) and message.id == -1)


def check_streams(messages):
    """Each START gets exactly one DONE, and no event of a stream comes before the one or after the other."""
    streams = {}
    for message in messages:
        if isinstance(message, StreamEvent):
            streams.setdefault(message.request_id, []).append(message.event)
    for first, *between, last in streams.values():
        assert (first, last) == (Event.START, Event.DONE)
        assert not {Event.START, Event.DONE} & {*between}
        assert Event.ERROR not in between[:-1]


def stored_histories(root):
    """The messages of every session file, in which each tool call must be followed by its one result."""
    paths = (root / "mineclawd" / "sessions").glob("*/????.json")
    histories = [json.loads(path.read_bytes())["openAiHistory"] for path in paths]
    for history in histories:
        unanswered = []
        for message in history:
            if message["role"] == "tool":
                assert message["toolCallId"] == unanswered.pop(0)
            else:
                assert not unanswered
                unanswered = [each["id"] for each in message.get("toolCalls") or ()]
        assert not unanswered
    return histories


def contents(history, role):
    return [message["content"] for message in history if message["role"] == role]
