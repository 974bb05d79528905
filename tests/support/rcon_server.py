"""An RCON server on loopback with the quirks of Minecraft's own."""

import inspect
import struct
from contextlib import asynccontextmanager, suppress
from functools import partial

import trio

from mineclawd_net.tasks import background

PASSWORD = "correct-horse-42"
READ_BYTES = 1460
FRAGMENT_UNITS = 4096


class HangUp(Exception):
    """Raise it from the reply function to drop the connection, after sending `last_words` if given."""

    def __init__(self, last_words=None):
        self.last_words = last_words


class RconServer:
    def __init__(self, reply, password, port):
        self.reply = reply
        self.password = password
        self.port = port
        self.commands = []
        self.connections = 0
        self.violations = []
        """Reads that were not exactly one packet, each of which cost its connection."""
        self._streams = []
        self._game_thread = trio.Lock()
        self._output = []
        """All connections share it."""

    def write_properties(self, root, password=None):
        """Point the gameDir at this server."""
        write_properties(root, self.port, self.password if password is None else password)

    async def drop_connections(self):
        while self._streams:
            await self._streams.pop().aclose()

    async def serve(self, stream):
        self.connections += 1
        self._streams.append(stream)
        logged_in = False
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError, HangUp):
            # The pause lets packets that were sent back to back arrive in one read, as they do in the game.
            while await trio.sleep(0.001) or (data := await stream.receive_some(READ_BYTES)):
                if len(data) < 14 or int.from_bytes(data[:4], "little") != len(data) - 4:
                    self.violations.append(data)
                    return
                request_id, kind = struct.unpack_from("<ii", data, 4)
                text = data[12:].partition(b"\0")[0].decode()
                if kind == 3:
                    logged_in = text == self.password
                    await _send(stream, request_id if logged_in else -1, 2, "")
                elif kind != 2:
                    await _send(stream, request_id, 0, f"Unknown request {kind:x}")
                elif logged_in:
                    await self._run(stream, request_id, text.removeprefix("/"))
                else:
                    await _send(stream, -1, 2, "")

    async def _run(self, stream, request_id, command):
        self.commands.append(command)
        self._output.clear()
        try:
            async with self._game_thread:
                reply = self.reply(command)
                self._output += await reply if inspect.isawaitable(reply) else reply
        except HangUp as hang_up:
            if hang_up.last_words is not None:
                await _send(stream, request_id, 0, hang_up.last_words)
            raise
        wide, step = "".join(self._output).encode("utf-16-le"), 2 * FRAGMENT_UNITS
        for start in range(0, len(wide) or 1, step):
            fragment = wide[start : start + step].decode("utf-16-le", "surrogatepass")
            await _send(stream, request_id, 0, fragment)


async def _send(stream, request_id, kind, text):
    packet = struct.pack("<ii", request_id, kind) + text.encode(errors="replace") + b"\0\0"
    await stream.send_all(struct.pack("<i", len(packet)) + packet)


def write_properties(root, port, password=PASSWORD):
    (root / "server.properties").write_text(
        f"enable-rcon=true\nrcon.port={port}\nrcon.password={password}\n", encoding="utf-8"
    )


@asynccontextmanager
async def serve_rcon(reply, root=None, *, password=PASSWORD):
    """Serve until the block ends. Given a gameDir's `root`, this writes its `server.properties`.

    `reply(command)` may be async. It returns a text, or messages, which are joined with nothing between.
    """
    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    server = RconServer(reply, password, listeners[0].socket.getsockname()[1])
    if root is not None:
        server.write_properties(root)
    async with background() as nursery:
        await nursery.start(partial(trio.serve_listeners, server.serve, listeners))
        yield server
