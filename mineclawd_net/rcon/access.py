"""The game through RCON, set up from its `server.properties` alone."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import trio

from mineclawd_net import ambient
from mineclawd_net.agent.game import CALL_TIME_LIMIT_S, Outcome
from mineclawd_net.errors import UserError
from mineclawd_net.rcon import installation
from mineclawd_net.rcon.connection import MAX_COMMAND_BYTES, Broken, Connection
from mineclawd_net.rcon.replies import command_names, read_outcome
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.server_properties import ServerProperties
from mineclawd_net.wire.bridge import Method
from mineclawd_net.wire.facts import Facts

LOGIN_TIME_LIMIT_S = 5

_BUSY = "The game is still busy with an earlier command, so this one was not run."
_UNKNOWN = "Nobody can know whether the command ran, so it was not sent again. Check before repeating it."


class Rcon:
    """One for each game, since all of a game's RCON connections share one output buffer.

    Commands run as the console, whatever level a call names.
    """

    max_command_bytes = MAX_COMMAND_BYTES

    def __init__(self, gamedir: GameDir) -> None:
        self._gamedir = gamedir
        self._lock = trio.StrictFIFOLock()
        self._connection: Connection | None = None
        self._connected_with = ServerProperties()
        self._read: tuple[tuple[int, int], ServerProperties] | None = None

    @property
    def facts(self) -> Facts:
        return installation.read_facts(self._gamedir.root)

    def offers(self, method: Method) -> bool:
        return method in (Method.RUN_COMMAND, Method.RELOAD, Method.LIST_COMMANDS) and not self.unavailable()

    def unavailable(self) -> str | None:
        """Why the settings rule RCON out, with the fix. This makes no connection."""
        try:
            self._properties()
        except UserError as error:
            return str(error)
        return None

    async def check(self) -> None:
        """Log in afresh, and run nothing. Raises `UserError` with the fix."""
        async with self._turn(CALL_TIME_LIMIT_S):
            self._disconnect()
            await self._connect()

    async def call(
        self, method: Method, *arguments: str, level: int, time_limit_s: float = CALL_TIME_LIMIT_S
    ) -> Outcome:
        match method:
            case Method.RUN_COMMAND:
                return read_outcome(await self.exchange(arguments[0], time_limit_s))
            case Method.RELOAD:
                # The game thread waits for a reload that it began, so the reply comes once it is over.
                return read_outcome(await self.exchange(self._vanilla("reload"), time_limit_s))
            case Method.LIST_COMMANDS:
                outcome = read_outcome(await self.exchange(self._vanilla("help"), time_limit_s))
                return outcome if outcome.failed else Outcome(lines=command_names(outcome.text))
        raise UserError(f"RCON cannot do {method}: that needs a relay mod.")

    async def exchange(self, command: str, time_limit_s: float = CALL_TIME_LIMIT_S) -> str:
        """Send a command once, and return the game's reply as it came.

        The time limit applies to the wait for earlier commands, and again to the reply.
        """
        return await ambient.wait_for("RCON", partial(self._exchange, command, time_limit_s), str, command)

    async def _exchange(self, command: str, time_limit_s: float) -> str:
        payload = _encode(command, "The command")
        async with self._turn(time_limit_s):
            connection = await self._connect()
            try:
                with trio.fail_after(time_limit_s):
                    return await connection.run(payload)
            except trio.TooSlowError:
                raise UserError(f"The game did not answer within {time_limit_s:g} s. {_UNKNOWN}") from None
            except Broken:
                self._disconnect()
                raise UserError(f"The RCON connection broke. {_UNKNOWN}") from None

    async def aclose(self) -> None:
        self._disconnect()
        await trio.lowlevel.checkpoint()

    @asynccontextmanager
    async def _turn(self, time_limit_s: float) -> AsyncIterator[None]:
        """Wait until the game has finished every earlier command, also one that was given up."""
        deadline = trio.current_time() + time_limit_s
        with trio.move_on_at(deadline) as queueing:
            await self._lock.acquire()
        if queueing.cancelled_caught:
            raise UserError(_BUSY)
        try:
            with trio.move_on_at(deadline) as waiting:
                if self._connection:
                    await self._connection.wait_for_abandoned_command()
            if waiting.cancelled_caught:
                # A connection that died in silence must not hold up every later call.
                self._disconnect()
                raise UserError(_BUSY)
            yield
        finally:
            self._lock.release()

    async def _connect(self) -> Connection:
        properties = self._properties()
        if self._connection and self._connection.is_usable and properties == self._connected_with:
            return self._connection
        self._disconnect()
        password = _encode(properties.rcon_password, "rcon.password in server.properties")
        place = f"{properties.rcon_host}:{properties.rcon_port}"
        accepted = False
        try:
            with trio.fail_after(LOGIN_TIME_LIMIT_S):
                stream = await trio.open_tcp_stream(properties.rcon_host, properties.rcon_port)
                self._connection = connection = Connection(stream)
                accepted = await connection.log_in(password)
        except OSError, UnicodeError, trio.TooSlowError:
            raise UserError(
                f"Nothing answers RCON at {place}. "
                "Start the game server, or restart it if server.properties has changed."
            ) from None
        except Broken:
            raise UserError(
                f"What listens at {place} does not speak RCON. "
                "Give rcon.port in server.properties a port of its own, and restart the game server."
            ) from None
        finally:
            if not accepted:
                self._disconnect()
        if not accepted:
            raise UserError(
                f"The server at {place} refused the RCON password. Restart the game server so that it "
                "reads rcon.password from server.properties, and check that no other game uses that port."
            )
        self._connected_with = properties
        return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _properties(self) -> ServerProperties:
        path = self._gamedir.root / "server.properties"
        try:
            status = path.stat()
        except OSError as error:
            raise UserError(
                f"RCON is set up from {path}, which cannot be read ({error.strerror}). "
                "The gameDir must be the folder in which the game server runs."
            ) from None
        version = status.st_mtime_ns, status.st_size
        if self._read is None or self._read[0] != version:
            self._read = version, self._gamedir.server_properties()
        properties = self._read[1]
        if not properties.rcon_enabled or not properties.rcon_password:
            switch = "" if properties.rcon_enabled else "enable-rcon=true and "
            raise UserError(
                f"RCON is off. Set {switch}an rcon.password in server.properties, and restart the game."
            )
        return properties

    def _vanilla(self, name: str) -> str:
        # Bukkit's own `reload` restarts every plugin, and its `help` comes in pages.
        return f"minecraft:{name}" if installation.is_bukkit(self._gamedir.root) else name


def _encode(text: str, what: str) -> bytes:
    if "\0" in text:
        raise UserError(f"{what} holds a NUL character, which RCON cannot carry.")
    payload = text.encode(errors="replace")
    if len(payload) > MAX_COMMAND_BYTES:
        raise UserError(
            f"{what} is {len(payload):,} bytes long, and RCON carries at most {MAX_COMMAND_BYTES:,}."
        )
    return payload
