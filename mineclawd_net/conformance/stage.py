"""Where cases run, one after another: what the runner offers a case, whichever end is under test."""

from abc import ABC, abstractmethod
from uuid import UUID

import trio

from mineclawd_net.conformance.case import Broken, Case, NotRun, Outcome, Verdict
from mineclawd_net.conformance.peer import Peer
from mineclawd_net.conformance.program import Program
from mineclawd_net.conformance.rules import rules
from mineclawd_net.conformance.trial import Trial
from mineclawd_net.wire.message import Message, Sender

DYING_TAKES_S = 0.3
"""A program's sockets close before its exit is known, and the exit is the better thing to report."""


class Stage(ABC):
    tested: Sender

    def __init__(self, program: Program, tasks: trio.Nursery) -> None:
        self.program = program
        self.trial = Trial()
        self._tasks = tasks
        self._peers: list[Peer] = []

    @abstractmethod
    async def open(self) -> tuple[Peer, Message]:
        """A new connection, and the handshake's first message for the runner to send on it."""

    @abstractmethod
    async def finish_handshake(self, peer: Peer, sent: Message) -> None:
        """Do and check the rest, once that message has been queued."""

    @abstractmethod
    async def link(self) -> Peer:
        """A link whose handshake is over."""

    @abstractmethod
    def send_name(self, peer: Peer, field: bytes, player: UUID) -> None:
        """Send a harmless `bridge:*` message with these bytes in the place of a Str(64)."""

    @abstractmethod
    async def _tidy(self, *, passed: bool) -> None:
        """Leave nothing of a case that could sway the next."""

    async def run(self, case: Case) -> Outcome:
        self.trial.begin(case.framing)
        began = trio.current_time()
        verdict, message, rule = Verdict.PASSED, "", ""
        try:
            await case.steps(self)
            await self.trial.pause(0)
        except NotRun as lack:
            verdict, message = Verdict.NOT_RUN, str(lack)
        except Broken as broken:
            rule, message = broken.rule or case.rules[0], str(broken)
            verdict = Verdict.FAILED if rules()[rule].is_must else Verdict.WARNED
        evidence = tuple(self.trial.evidence) if rule else ()
        seconds = trio.current_time() - began
        await self.program.await_death(DYING_TAKES_S if rule else 0)
        await self._tidy(passed=not rule)
        return Outcome(case.name, verdict, seconds, message, rule, evidence)

    def _adopt(self, stream: trio.abc.Stream, secret: str) -> Peer:
        peer = Peer(stream, self.tested, secret, self.trial)
        self._peers.append(peer)
        self._tasks.start_soon(peer.read_forever)
        return peer

    async def hang_up(self) -> None:
        """Close every connection, with no goodbye."""
        with trio.CancelScope(shield=True):  # Closing by force never waits.
            while self._peers:
                await self._peers.pop().close()
