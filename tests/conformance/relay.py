"""A small relay in a pretend game: `python -m tests.conformance.relay GAME_DIR [FAULT]`.

With no fault it keeps every rule. Each fault breaks one, at the place where `self.fault` is looked at.
"""

import math
import sys
from pathlib import Path
from urllib.parse import quote, unquote_plus
from uuid import UUID

import javaproperties
import trio

from mineclawd_net.errors import UserError
from mineclawd_net.link import connection, handshake
from mineclawd_net.link.dial import dial
from mineclawd_net.text import ELLIPSIS, cut
from mineclawd_net.wire import bridge, channels
from mineclawd_net.wire.bridge import Result, Status
from mineclawd_net.wire.channels import Event, StreamEvent
from mineclawd_net.wire.frames import MESSAGES, NIL, Frame, encode
from mineclawd_net.wire.message import Sender
from tests.conformance.link_faults import LINK_FAULTS

FLAGS = (channels.ClientReady.channel, channels.ClientGuiPref.channel)
MAX_LINES = 20


class Relay:
    def __init__(self, game_dir, fault):
        self.folder = Path(game_dir, "mineclawd")
        self.fault = fault
        self.link = None
        self.report_queue, self.reports = trio.open_memory_channel(math.inf)
        self.names, self.flags, self.content, self.streams, self.completing = {}, {}, {}, {}, []
        self.levels = {NIL: 4}
        self.awaited = set()
        self.stalled_until = 0

    def read(self, name):
        return javaproperties.loads((self.folder / f"{name}.properties").read_text())

    def report(self, *fields):
        self.report_queue.send_nowait(" ".join(quote(str(field)) for field in fields) + "\n")

    def send(self, frame):
        if self.link:
            self.link.send_frame(frame)

    async def main(self):
        async with trio.open_nursery() as tasks:
            if self.fault != "no-control":
                address = self.read("control")
                control = await trio.open_tcp_stream(address["host"], int(address["port"]))
                tasks.start_soon(self.take_orders, control)
                tasks.start_soon(self.write_reports, control)
            await self.keep_linked()

    async def write_reports(self, control):
        async for line in self.reports:
            await control.send_all(line.encode())

    async def take_orders(self, control):
        rest = b""
        async for data in control:
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                verb, *fields = map(unquote_plus, line.decode().split(" "))
                self.obey(verb, fields)
                self.report("ok")

    def obey(self, verb, fields):
        player = NIL if verb in ("stall", "script") else UUID(fields.pop(0))
        match verb, *fields:
            case "join", name, level:
                self.names[player], self.levels[player], self.flags[player] = name, int(level), {}
                self.content.pop(player, None)
                self.send(encode(bridge.Join(name), player))
            case ("leave",):
                del self.names[player]
                self.send(encode(bridge.Leave(), player))
            case "level", level:
                self.levels[player] = int(level)
            case "packet", channel, body:
                frame = Frame(player, channel, bytes.fromhex(body)).build()
                if channel in FLAGS and self.fault != "forgets-flags":
                    self.flags[player][channel] = frame
                if (
                    channel in (*FLAGS, channels.QuestionResponse.channel)
                    or self.fault == "forwards-anything"
                ):
                    self.send(frame)
            case "type", line:
                self.forward(player, line)
            case "indirect", line if self.fault == "forwards-execute-as":
                self.forward(player, line)
            case "say", text:
                if player in self.awaited:
                    self.send(encode(bridge.ChatReply(text), player))
                if player not in self.awaited or self.fault == "leaks-answers":
                    self.report("said", player, text)
                self.awaited.discard(player)
            case "complete", line:
                self.completing.append(player)
                self.send(encode(bridge.Suggest(len(self.completing), self.levels[player], line), player))
            case "script", session, request:
                self.send(encode(bridge.ScriptPrompt(session, request)))
            case "stall", milliseconds:
                self.stalled_until = trio.current_time() + int(milliseconds) / 1000

    def forward(self, player, line):
        level = 4 if self.fault == "everyone-is-level-four" else self.levels[player]
        self.send(encode(bridge.Command(level, "Server" if player == NIL else "", line), player))

    async def keep_linked(self):
        file = self.read("bridge")
        while True:
            if self.fault != "reads-file-once":
                file = self.read("bridge")
            try:
                await self.serve(file)
            except UserError as error:
                if getattr(error, "code", "") == "replaced" and self.fault != "fights-for-the-link":
                    await trio.sleep_forever()
            self.link = None
            self.awaited.clear()
            while self.streams and self.fault != "leaves-streams-open":
                player, request_id = self.streams.popitem()
                for event in (Event.ERROR, Event.DONE):
                    self.report(
                        "packet", player, StreamEvent.channel, StreamEvent(request_id, event).build().hex()
                    )
            await trio.sleep(0.05)

    async def serve(self, file):
        pin = "" if self.fault == "ignores-the-pin" else file.get("tls_sha256", "")
        stream = await dial(file["host"], int(file["port"]), pin)
        # The relay is the link's tap, since a tap sees the bodies as they came.
        async with connection.open_link(stream, Sender.SERVER, self) as link:
            facts = {"secret": file["secret"]} if self.fault == "sends-the-secret" else {}
            await handshake.greet(link, file["game"], file["secret"], facts, ["run_command"])
            self.link = link
            for player, name in self.names.items():
                link.send(bridge.Join(name), player)
                for channel in filter(self.flags[player].get, FLAGS):
                    link.send_frame(self.flags[player][channel])
            while True:
                await self.handle(*await link.receive())

    def received(self, frame):
        kind = MESSAGES.get(frame.channel)
        if not self.link or kind not in channels.MESSAGES or kind.sender != Sender.SERVER:
            return
        if kind is channels.SyncDynamicContent:
            if self.content.get(frame.player) == frame.body and self.fault != "repeats-content":
                return
            self.content[frame.player] = frame.body
        self.report("packet", frame.player, frame.channel, frame.body.hex())

    def sent(self, frames):
        pass

    def closed(self, reason):
        pass

    async def handle(self, player, message):
        match message:
            case StreamEvent(request_id, Event.START):
                self.streams[player] = request_id
            case StreamEvent(_, Event.DONE):
                self.streams.pop(player, None)
            case bridge.AwaitChat(waiting):
                (self.awaited.add if waiting else self.awaited.discard)(player)
            case bridge.Chat(audience, _, plain):
                lowest = 0 if self.fault == "chats-to-everyone" else (5, 2, 0)[audience]
                for reader in {player, *(each for each in self.names if self.levels[each] >= lowest)}:
                    self.report("chat", reader, plain)
            case bridge.Suggestions(number, start, options) if number <= len(self.completing):
                self.report("suggestions", player, start, *options)
            case bridge.Call():
                self.send(encode(Result(message.id, *await self.run(player, message)), player))

    async def run(self, player, call):
        if call.method != "run_command":
            return (Status.UNSUPPORTED,)
        deadline = trio.current_time() + call.time_limit_ms / 1000
        await trio.sleep_until(self.stalled_until)
        if trio.current_time() > deadline and self.fault != "runs-late-calls":
            return (Status.EXPIRED,)
        level = call.level if self.fault == "trusts-the-calls-level" else min(call.level, self.levels[player])
        if level < 2:
            return (Status.DENIED,)
        self.report("ran", player, level, call.arguments[0])
        _, verb, rest = call.arguments[0].split(" ", 2)
        first, _, second = rest.partition(" ")
        if verb == "echo":
            failed = first == "0" and self.fault == "zero-is-failure"
            return Status.FAILED if failed else Status.DONE, int(first), (second,)
        if verb == "flood":
            mark = "" if self.fault == "cuts-silently" else ELLIPSIS
            lines = [cut("😀" * int(second), channels.TEXT_UNITS, mark)] * int(first)
            return Status.DONE, 0, tuple(lines if len(lines) <= MAX_LINES else [*lines[:MAX_LINES], mark])
        if verb == "nest" and self.fault == "forwards-from-calls":
            self.forward(player, rest)
        return (Status.FAILED, 0, (rest,)) if verb == "fail" else (Status.DONE,)


if __name__ == "__main__":
    game_dir, fault = [*sys.argv[1:], ""][:2]
    if fault in LINK_FAULTS:
        LINK_FAULTS[fault]()
    if fault == "trusts-any-server":
        handshake.check_welcome = lambda *arguments: None
    trio.run(Relay(game_dir, fault).main)
