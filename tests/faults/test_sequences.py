"""Random sequences of messages from two players and two consoles, all against one running server."""

import json
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from queue import SimpleQueue

import pytest
import trio
from hypothesis import example, given
from hypothesis import strategies as st

from mineclawd_net.practice.model import call, fail, say, stall
from mineclawd_net.wire import bridge, channels
from mineclawd_net.wire.frames import Frame
from tests.faults.checks import caught_up, check_streams, idle, stored_histories
from tests.support.rig import linked, serving

FIRST_TURNS = {
    "talk": say("It is ", "**day**."),
    "act": say("One moment.") + call("execute-command", command="time set day"),
    "ask": call("ask-user-question", question="Which?", options=["Oak", "Birch"]),
    "approve": call("execute-command", command="op Alex") + call("no-such-tool", "{broken"),
    "stall": say("Let me think") + stall(),
    "break": say("Half an ans") + fail(400),
}
COMMANDS = [
    *("stop", "stop all", "retry", "undo", "history", "usage", "status", "assistivetouch", "persona yuki"),
    *("choose", "choose 1", "choose 2", "choose 3", "choose other", "choose cancel", "choose skip"),
    *(
        "sessions",
        "sessions new",
        "sessions repair",
        "sessions resume {session}",
        "sessions remove {session}",
    ),
]
PLAIN_MESSAGES = [
    bridge.Join("Someone"),
    bridge.Leave(),
    channels.ClientReady(True),
    channels.ClientGuiPref(True),
    channels.ClientGuiPref(False),
    bridge.ChatReply("Spruce"),
    bridge.ChatReply(" "),
    bridge.Suggest(1, 4, "mineclawd sessions resume "),
    bridge.Result(-1, bridge.Status.DONE),
]
HUGE_INDEX = '"type": "option", "optionIndex": ' + "9" * 4_300
ANSWERS = [
    *(f'"type": "option", "optionIndex": {index}' for index in (0, 1, 2, -1, "null", 1.5)),
    HUGE_INDEX,
    *(f'"type": "other", "value": {json.dumps(text)}' for text in ("Spruce", "", "\ud800", "\0§k" * 2_000)),
    '"type": 7',
]
MOD_CHANNELS = [each.channel for each in channels.MESSAGES] + ["mineclawd:unknown"]

ACTIONS = st.one_of(
    st.sampled_from([("type", f"mclawd {wish}") for wish in FIRST_TURNS]),
    st.sampled_from([("type", f"mineclawd {command}") for command in COMMANDS]),
    st.sampled_from([("send", message) for message in PLAIN_MESSAGES]),
    st.sampled_from(
        [("answer", answer) for answer in ANSWERS]
        + [("script", (session, wish)) for session in ("", "{session}") for wish in ("act", "stall")]
    ),
    st.tuples(st.just("garble"), st.tuples(st.sampled_from(MOD_CHANNELS), st.binary(max_size=12))),
    st.tuples(st.just("scribble"), st.tuples(st.sampled_from(COMMANDS), st.text(max_size=12))),
)
# Mostly one player acts, since the steps of one owner are those that meet. A pause is in scheduler passes,
# and None waits until the requests can get no further.
ACTORS_AND_PAUSES = st.sampled_from(
    [(actor, pause) for actor in (0, 0, 0, 1, 2, 3) for pause in (0, 5, None)]
)
STEPS = st.lists(st.tuples(ACTORS_AND_PAUSES, ACTIONS), min_size=1, max_size=10)


def model(request):
    return say("Done.") if request.results else FIRST_TURNS[request.prompt.split()[-1]]


class Stage(logging.Handler):
    """Plays a case, checks it, and leaves the server as it found it."""

    def __init__(self, rig, relay, terminal):
        super().__init__(logging.ERROR)
        self.rig, self.relay, self.terminal = rig, relay, terminal
        self.errors = []

    def emit(self, record):
        self.errors.append(self.format(record))

    async def play(self, steps):
        players = [self.relay.arrive("Steve"), self.relay.arrive("Alex", level=2, mod=False)]
        actors = [*players, self.relay.console, self.terminal.console]
        try:
            for (number, pause), (verb, detail) in steps:
                getattr(self, verb)(actors[number], detail)
                if pause is None:
                    await self.settle(actors[number])
                for _ in range(pause or 0):
                    await trio.lowlevel.checkpoint()
            await self.wind_down([actors[number] for number in {0, 1} | {step[0][0] for step in steps}])
            assert self.errors == []
            assert not self.relay.client.link.closed
            assert not self.terminal.client.link.closed
            check_streams(self.relay.everything + self.terminal.everything)
            stored_histories(self.rig.root)
        finally:
            await self.reset(players)

    def type(self, actor, line):
        actor.type(line.format(session=self.session_of(actor)))

    def scribble(self, actor, words):
        actor.type("mineclawd " + " ".join(words))

    def send(self, actor, message):
        actor.send(message)

    def garble(self, actor, packet):
        actor.relay.client.link.send_frame(Frame(actor.id, *packet).build())

    def answer(self, actor, members):
        asked = actor.relay.everything.of(channels.OpenQuestion)
        question_id = asked[-1].payload().question_id if asked else "none"
        actor.send(channels.QuestionResponse(f'{{"questionId": "{question_id}", {members}}}'))

    def script(self, actor, prompt):
        actor.send(bridge.ScriptPrompt(prompt[0].format(session=self.session_of(actor)), prompt[1]))

    def session_of(self, actor):
        folder = self.rig.game.dir.home / "sessions" / (str(actor.id) if actor.id.int else "Server")
        return min((path.stem for path in folder.glob("????.json")), default="none")

    async def settle(self, actor):
        """Until every request has ended, or can get no further by itself."""
        await caught_up(actor)
        requests = self.rig.game.requests.values()
        while not all(each.view.asking or each.wish == "stall" for each in requests):  # noqa: ASYNC110
            await trio.sleep(0.001)

    async def wind_down(self, actors):
        for actor in actors:
            await caught_up(actor)
        if self.rig.game.requests:
            self.terminal.console.type("mineclawd stop all")
        await idle(self.rig.game)
        await caught_up(self.relay.console)
        await caught_up(self.terminal.console)

    async def reset(self, players):
        for player in players:
            await self.rig.game.dir.players.set_assistive_touch(str(player.id), True)
        for folder in ("sessions", "undo", "souls/.active"):
            shutil.rmtree(self.rig.game.dir.home / folder, ignore_errors=True)
        model = self.rig.model
        for seen in (self.errors, model.requests, model.asides, self.relay.calls):
            seen.clear()
        self.relay.everything.clear()
        self.terminal.everything.clear()


@asynccontextmanager
async def open_stage(root):
    async with (
        serving(root, model, dailyTokenBudget=0) as rig,
        linked(root) as relay,
        linked(root, {"markup": "markdown"}, methods=()) as terminal,
    ):
        stage = Stage(rig, relay, terminal)
        logging.getLogger("mineclawd_net").addHandler(stage)
        try:
            yield stage
        finally:
            logging.getLogger("mineclawd_net").removeHandler(stage)


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    """Hypothesis is synchronous, so the server lives in a thread."""
    opened, finished = SimpleQueue(), trio.Event()

    async def host():
        async with open_stage(tmp_path_factory.mktemp("game")) as stage:
            opened.put((stage, trio.lowlevel.current_trio_token()))
            await finished.wait()

    with ThreadPoolExecutor(1) as thread:
        hosting = thread.submit(trio.run, host)
        hosting.add_done_callback(opened.put)
        stage, token = opened.get()
        yield lambda steps: trio.from_thread.run(stage.play, steps, trio_token=token)
        token.run_sync_soon(finished.set)
        hosting.result()


@given(steps=STEPS)
@example(steps=[((0, None), ("type", "mclawd ask")), ((0, 0), ("answer", HUGE_INDEX))])
def test_any_sequence_ends_its_streams_and_keeps_its_links_and_histories(play, steps):
    play(steps)
