"""The three frames in which both ends prove that they know the game's secret."""

import hmac
import secrets
from collections.abc import Iterable, Mapping

from mineclawd_net.wire.bridge import NONCE_BYTES, Challenge, Hello, Welcome
from mineclawd_net.wire.errors import Code, ProtocolError
from mineclawd_net.wire.message import Sender

VERSION = 1


def proof(secret: str, prover: Sender, server_nonce: bytes, relay_nonce: bytes, game: str) -> bytes:
    signed = prover.encode() + server_nonce + relay_nonce + game.encode()
    return hmac.digest(secret.encode(), signed, "sha256")


def make_challenge() -> Challenge:
    return Challenge(VERSION, secrets.token_bytes(NONCE_BYTES))


def make_hello(
    challenge: Challenge, game: str, secret: str, facts: Mapping[str, str], methods: Iterable[str]
) -> Hello:
    if challenge.highest_version < VERSION:
        raise ProtocolError(f"this end speaks only version {VERSION}", Code.UNSUPPORTED_VERSION)
    nonce = secrets.token_bytes(NONCE_BYTES)
    own_proof = proof(secret, Sender.RELAY, challenge.nonce, nonce, game)
    return Hello(VERSION, game, nonce, own_proof, tuple(facts.items()), tuple(methods))


def make_welcome(challenge: Challenge, hello: Hello, secret: str | None) -> Welcome:
    """Check a relay's hello and answer it. `secret` is None for an unknown game."""
    if hello.version != VERSION:
        raise ProtocolError(
            f"this server speaks version {VERSION}, not {hello.version}", Code.UNSUPPORTED_VERSION
        )
    # An unknown game takes the same time and gets the same words, so names cannot be probed.
    expected = proof(secret or "", Sender.RELAY, challenge.nonce, hello.nonce, hello.game)
    if not hmac.compare_digest(hello.proof, expected) or not secret:
        raise ProtocolError("wrong game or secret: read bridge.properties again", Code.AUTH_FAILED)
    return Welcome(proof(secret, Sender.SERVER, challenge.nonce, hello.nonce, hello.game))


def check_welcome(challenge: Challenge, hello: Hello, welcome: Welcome, secret: str) -> None:
    expected = proof(secret, Sender.SERVER, challenge.nonce, hello.nonce, hello.game)
    if not hmac.compare_digest(welcome.proof, expected):
        raise ProtocolError("the server does not know this game's secret", Code.AUTH_FAILED)
