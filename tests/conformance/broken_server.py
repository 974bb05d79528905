"""Our server with one fault patched in: `python -m tests.conformance.broken_server GAME_DIR FAULT`."""

import hmac
import os
import secrets
import sys
from pathlib import Path

from msgspec.structs import replace

from mineclawd_net.cli.main import main
from mineclawd_net.conformance.server_stage import API_KEY
from mineclawd_net.link import handshake
from mineclawd_net.link.connection import Link
from mineclawd_net.wire.bridge import Call, Challenge, Command, Join, Result, Welcome
from mineclawd_net.wire.channels import Event, OpenConfig, OpenQuestion, StreamEvent
from mineclawd_net.wire.frames import FrameDecoder, encode
from mineclawd_net.wire.message import to_json
from tests.conformance.link_faults import LINK_FAULTS


def tamper(fault, message):
    """What the server sends in the place of a message."""
    match fault, message:
        case "same-nonce", Challenge():
            return [replace(message, nonce=bytes(32))]
        case "wrong-proof", Welcome():
            return [Welcome(secrets.token_bytes(32))]
        case "no-start", StreamEvent(event=Event.START):
            return []
        case "done-twice", StreamEvent(event=Event.DONE):
            return [message, message]
        case "text-after-done", StreamEvent(event=Event.DONE):
            return [message, replace(message, event=Event.DELTA, text="late")]
        case "no-error", StreamEvent(event=Event.ERROR):
            return []
        case "status-always-json", StreamEvent(event=Event.TOOL_STATUS):
            return [replace(message, text='{"short":"Working"}')]
        case "splits-surrogates", StreamEvent(event=Event.DELTA):
            return [replace(message, text=message.text[:-1] + "\ud83d")]
        case "shows-the-key", OpenConfig():
            return [replace(message, json=to_json({"apiKey": API_KEY}))]
        case "yes-comes-first", OpenQuestion():
            question = message.payload()
            return [OpenQuestion(to_json(replace(question, options=question.options[::-1])))]
        case "calls-at-level-four", Call():
            return [replace(message, level=4)]
        case "calls-what-is-not-offered", Call():
            return [replace(message, method="reload")]
        case "sends-the-relays-messages", Call():
            return [Join("Alex"), message]
    return [message]


def misread(fault, message):
    """What the server makes of a message that it has received."""
    match fault, message:
        case "lets-anyone-ask", Command():
            return replace(message, level=4)
        case "loses-output", Result():
            return replace(message, lines=())
    return message


def patch_messages(fault):
    send_frame, receive = Link.send_frame, Link.receive

    def send_tampered(link, data):
        decoder = FrameDecoder()
        decoder.feed(data)
        for frame in iter(decoder.next_frame, None):
            for message in tamper(fault, frame.message()):
                send_frame(link, encode(message, frame.player))

    async def receive_misread(link):
        player, message = await receive(link)
        return player, misread(fault, message)

    Link.send_frame, Link.receive = send_tampered, receive_misread


def patch(fault, game_dir):
    if fault in LINK_FAULTS:
        LINK_FAULTS[fault]()
    elif fault == "accepts-any-proof":
        hmac.compare_digest = lambda *proofs: True
    elif fault == "accepts-any-version":
        welcome = handshake.make_welcome
        handshake.make_welcome = lambda first, hello, secret: welcome(
            first, replace(hello, version=1), secret
        )
    elif fault == "forgets-its-secret":
        Path(game_dir, "mineclawd", "bridge.properties").unlink(missing_ok=True)
    elif fault == "public-file":
        rename = os.replace
        os.replace = lambda draft, path: (Path(draft).chmod(0o644), rename(draft, path))
    elif fault == "dies-at-a-prompt":
        Command.parse = lambda body: os._exit(9)
    else:
        patch_messages(fault)


if __name__ == "__main__":
    patch(sys.argv[2], sys.argv[1])
    sys.exit(main(["serve", "--game-dir", sys.argv[1], "--port", "0"]))
