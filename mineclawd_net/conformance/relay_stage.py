"""The runner as a server, with one copy of the relay under test."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import UUID

import trio

from mineclawd_net.conformance.case import Broken, NotRun, check
from mineclawd_net.conformance.control import Host
from mineclawd_net.conformance.peer import Peer
from mineclawd_net.conformance.program import Program, open_program
from mineclawd_net.conformance.stage import Stage
from mineclawd_net.tasks import background
from mineclawd_net.wire.bridge import Call, Challenge, Hello, Welcome
from mineclawd_net.wire.frames import NIL
from mineclawd_net.wire.handshake import VERSION, make_challenge, proof
from mineclawd_net.wire.message import Message, Sender

GAME = "conformance"
LOOPBACK = "127.0.0.1"
RESTART_AFTER_S = 1.5
"""A relay that backs off for longer than this, and than it takes to start, is started anew."""
REDIAL_WITHIN_S = 10
"""For the cases that need the same process to dial again."""
CONTROL_WITHIN_S = 0.3


class RelayStage(Stage):
    tested = Sender.RELAY
    listener: trio.SocketListener
    hello: Hello
    """That of the latest handshake."""

    def __init__(self, program: Program, tasks: trio.Nursery) -> None:
        super().__init__(program, tasks)
        self.secret = ""
        self._listeners: list[trio.SocketListener] = []
        self._host: Host | None = None
        self._link: Peer | None = None
        self._running = False
        self._start_s = 0.0

    async def open(self) -> tuple[Peer, Challenge]:
        await self.hang_up()
        stream = await accept(self.listener, max(RESTART_AFTER_S, self._start_s)) if self._running else None
        return self._adopt(stream, self.secret) if stream else await self._restart(), make_challenge()

    async def _restart(self) -> Peer:
        """Start the program anew, with a new address and secret, and give its first connection."""
        await self.stop()
        await self.move()
        control = await self._listen(self.program.bridge_file.with_name("control.properties"))
        began = trio.current_time()
        await self.program.start()
        stream = await accept(self.listener, self.program.start_within_s)
        if not stream:
            raise self.program.failed(f"did not connect within {self.program.start_within_s:g} s")
        self._running, self._start_s = True, trio.current_time() - began
        peer = self._adopt(stream, self.secret)
        if orders := await accept(control, CONTROL_WITHIN_S):
            self._host = Host(orders, self.trial)
            self._tasks.start_soon(self._host.read_forever)
        return peer

    async def move(self, **more_keys: str) -> None:
        """Listen somewhere else and with another secret, as `bridge.properties` then says."""
        self.secret = secrets.token_hex(32)
        self.listener = await self._listen(
            self.program.bridge_file, game=GAME, secret=self.secret, placeholders="disabled", **more_keys
        )

    async def stop(self) -> None:
        await self.program.stop()
        await self.hang_up()
        for listener in self._listeners:
            listener.socket.close()
        if self._host:
            self._host.stream.socket.close()
        self._listeners, self._host, self._running = [], None, False

    async def expect_hello(self, peer: Peer, challenge: Challenge) -> Welcome:
        """Check the relay's hello, and give the right answer to it."""
        self.hello = hello = await peer.expect(Hello, rule="H2")
        check(hello.version == VERSION, f"The hello names version {hello.version}, not {VERSION}.", "H7")
        check(hello.game == GAME, f"The hello names the game {hello.game!r}, not {GAME!r}.", "H2")
        nonces = (challenge.nonce, hello.nonce)
        check(hello.proof == proof(self.secret, Sender.RELAY, *nonces, GAME), "The proof is wrong.", "H2")
        check(len(peer.frames) == 1, "A frame other than the hello came before the welcome.", "H2")
        return Welcome(proof(self.secret, Sender.SERVER, *nonces, GAME))

    async def finish_handshake(self, peer: Peer, sent: Message) -> None:
        assert isinstance(sent, Challenge)
        peer.send(await self.expect_hello(peer, sent))
        # Once the pong is here, the relay takes the link to be up.
        await peer.sync()
        self._link = peer

    async def link(self) -> Peer:
        """The link of the case before, if it is still up: a relay takes its time to dial again."""
        if self._link and not self._link.closed:
            return self._link
        peer, challenge = await self.open()
        peer.send(challenge)
        await self.finish_handshake(peer, challenge)
        return peer

    async def relink(self) -> Peer:
        """Drop the link, and wait for the same process to make a new one."""
        await self.hang_up()
        stream = await accept(self.listener, REDIAL_WITHIN_S)
        if not stream:
            raise Broken(f"The relay did not dial again within {REDIAL_WITHIN_S} s.", "L6")
        peer, challenge = self._adopt(stream, self.secret), make_challenge()
        peer.send(challenge)
        await self.finish_handshake(peer, challenge)
        return peer

    async def game(self) -> tuple[Peer, Host]:
        """A link, and the test host behind it."""
        peer = await self.link()
        if not self._host:
            raise NotRun("The program does not offer the control protocol.")
        return peer, self._host

    def send_name(self, peer: Peer, field: bytes, player: UUID) -> None:
        # A method that no relay has, between the id, time limit and level and an empty list.
        peer.send_body(Call.channel, b"\x01\x7f\x04" + field + b"\x00", NIL)

    async def _tidy(self, *, passed: bool) -> None:
        if passed and self._host:
            try:
                await self._host.reset()
            except Broken, NotRun:
                passed = False
        if not passed:
            await self.stop()
        elif self._link:
            self._link.unread.clear()
            self._link.frames.clear()

    async def _listen(self, file: Path, **keys: str) -> trio.SocketListener:
        [listener] = await trio.open_tcp_listeners(0, host=LOOPBACK)
        self._listeners.append(listener)
        keys = {"host": LOOPBACK, "port": listener.socket.getsockname()[1], **keys}
        draft = trio.Path(file.with_suffix(".new"))
        await draft.parent.mkdir(exist_ok=True)
        await draft.touch(0o600)
        await draft.write_text("".join(f"{key}={value}\n" for key, value in keys.items()))
        await draft.replace(file)
        return listener


async def accept(listener: trio.SocketListener, seconds: float) -> trio.SocketStream | None:
    with trio.move_on_after(seconds):
        return await listener.accept()
    return None


@asynccontextmanager
async def open_relay_stage(command: str, start_within_s: float) -> AsyncIterator[RelayStage]:
    async with open_program(command, start_within_s) as program, background() as tasks:
        stage = RelayStage(program, tasks)
        try:
            yield stage
        finally:
            await stage.stop()
