"""What the game's own `server.properties` says about the world and RCON."""

from pathlib import Path

import javaproperties
from msgspec import Struct

from mineclawd_net.store import files

DEFAULT_RCON_PORT = 25575


class ServerProperties(Struct, frozen=True):
    level_name: str = "world"
    server_ip: str = ""
    rcon_enabled: bool = False
    rcon_port: int = DEFAULT_RCON_PORT
    rcon_password: str = ""

    @property
    def rcon_host(self) -> str:
        """The address to dial: RCON listens on `server-ip`, or on every address."""
        return "127.0.0.1" if self.server_ip in ("", "0.0.0.0", "::") else self.server_ip

    def __repr__(self) -> str:
        return f"ServerProperties(level_name={self.level_name!r}, rcon={self.rcon_host}:{self.rcon_port})"


def read_properties(path: Path) -> dict[str, str] | None:
    """A Java properties file. None if it does not exist."""
    data = files.read_bytes(path)
    if data is None:
        return None
    try:
        text = files.decode(data)
    except UnicodeDecodeError:
        # The game does the same, and we must arrive at its password.
        text = data.decode("latin-1")
    try:
        return javaproperties.loads(text)
    except javaproperties.InvalidUEscapeError:
        raise files.StoreError(f"{path} has a \\u that four hex digits do not follow.") from None


def read_server_properties(root: Path) -> ServerProperties:
    """The gameDir's settings as the game reads them, with its defaults for a missing file or a bad value."""
    values = read_properties(root / "server.properties") or {}
    return ServerProperties(
        level_name=values.get("level-name") or "world",
        server_ip=values.get("server-ip", "").strip(),
        rcon_enabled=values.get("enable-rcon", "").lower() == "true",
        rcon_port=parse_port(values.get("rcon.port", "")) or DEFAULT_RCON_PORT,
        rcon_password=values.get("rcon.password", ""),
    )


def parse_port(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) <= 5 and int(text) <= 65535 else None
