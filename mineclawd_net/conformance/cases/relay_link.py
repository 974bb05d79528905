"""How a relay finds the server, checks it, and dials again."""

import ssl
from contextlib import suppress

import trio
from msgspec.structs import replace

from mineclawd_net.conformance.case import Broken, Cases, check
from mineclawd_net.conformance.relay_stage import REDIAL_WITHIN_S, RelayStage, accept
from mineclawd_net.conformance.trial import ANSWER_WITHIN_S
from mineclawd_net.link.certificate import make_tls
from mineclawd_net.tasks import background
from mineclawd_net.wire.bridge import Call, Goodbye, Hello, Method, Suggestions, Welcome
from mineclawd_net.wire.errors import Code
from mineclawd_net.wire.frames import encode
from mineclawd_net.wire.handshake import make_challenge

STAYS_AWAY_S = 4

cases = Cases()


@cases.add("H2", "H10", once=True)
async def hello_with_a_new_nonce_and_nothing_else(stage: RelayStage) -> None:
    await stage.link()
    earlier = stage.hello.nonce
    peer, challenge = await stage.open()
    peer.send(challenge)
    await stage.trial.pause(0.2)
    await stage.finish_handshake(peer, challenge)
    check(stage.hello.nonce != earlier, "Two handshakes had the same nonce.")


@cases.add("H5", once=True)
async def server_that_echoes_the_relays_proof(stage: RelayStage) -> None:
    peer, challenge = await stage.open()
    peer.send(challenge)
    await stage.expect_hello(peer, challenge)
    peer.send(Welcome(stage.hello.proof))
    peer.send(Call(1, 5_000, 4, Method.RUN_COMMAND, ("conformance echo 1 obeyed",)))
    await stage.trial.wait(lambda: peer.closed or len(peer.frames) > 1, ANSWER_WITHIN_S)
    said = {frame.channel for frame in peer.frames} - {Hello.channel, Goodbye.channel}
    check(not said, f"The relay went on to send {', '.join(sorted(said))}.")
    await peer.expect_close()


@cases.add("H7", once=True)
async def server_with_a_higher_version(stage: RelayStage) -> None:
    peer, challenge = await stage.open()
    peer.send(replace(challenge, highest_version=1_000))
    await stage.trial.wait(lambda: peer.frames or peer.closed, ANSWER_WITHIN_S)
    check(peer.seen(Hello), "The relay sent no hello.")
    await stage.finish_handshake(peer, challenge)


@cases.add("F8")
async def suggestions_that_answer_nothing(stage: RelayStage) -> None:
    peer = await stage.link()
    peer.send(Suggestions(987_654, 0, ("stop",)))
    await peer.sync()


@cases.add("L6", once=True)
async def dials_again(stage: RelayStage) -> None:
    await stage.link()
    await stage.relink()


@cases.add("D4", once=True)
async def server_moves_and_changes_its_secret(stage: RelayStage) -> None:
    await stage.link()
    old = stage.listener
    await stage.move()

    async def watch_old_port() -> None:
        if stream := await accept(old, REDIAL_WITHIN_S):
            await stream.aclose()
            raise Broken("The relay dialled the old port.")

    async with background() as tasks:
        tasks.start_soon(watch_old_port)
        try:
            await stage.relink()
        except Broken as broken:
            # The other cases show whether it can make a proof, so this one is from the old secret.
            raise Broken(str(broken), "D4" if broken.rule == "H2" else broken.rule) from None


@cases.add("L5", once=True)
async def replaced_relay_stays_away(stage: RelayStage) -> None:
    peer = await stage.link()
    stage.program.may_exit = True
    peer.send(Goodbye(Code.REPLACED, "Another relay has taken over."))
    await stage.trial.flush()
    await peer.close()
    if stream := await accept(stage.listener, STAYS_AWAY_S):
        await stream.aclose()
        raise Broken("The relay dialled again.")
    await stage.stop()


@cases.add("D5", once=True)
async def certificate_that_is_not_the_pinned_one(stage: RelayStage) -> None:
    check(not await _sends_hello(stage, make_tls()[0], make_tls()[1]), "The relay sent its hello.")


@cases.add("D5", once=True)
async def clear_text_in_spite_of_a_pin(stage: RelayStage) -> None:
    check(not await _sends_hello(stage, None, make_tls()[1]), "The relay sent its hello in the clear.")


@cases.add("D6", once=True)
async def pinned_certificate(stage: RelayStage) -> None:
    check(await _sends_hello(stage, *make_tls()), "No hello came through TLS.")


async def _sends_hello(stage: RelayStage, tls: ssl.SSLContext | None, pin: str) -> bool:
    """Whether the relay answers a challenge once its file has the pin. With no TLS, it may not even dial."""
    await stage.link()
    await stage.move(tls_sha256=pin)
    await stage.hang_up()
    answer, hello = b"", Hello.channel.encode()
    if socket := await accept(stage.listener, REDIAL_WITHIN_S):
        stream = trio.SSLStream(socket, tls, server_side=True) if tls else socket
        with trio.move_on_after(ANSWER_WITHIN_S), suppress(trio.BrokenResourceError):
            await stream.send_all(encode(make_challenge()))
            while hello not in answer and (data := await stream.receive_some()):
                answer = answer[-len(hello) :] + data
        await trio.aclose_forcefully(socket)
    await stage.move()
    return hello in answer
