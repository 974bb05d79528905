"""`mineclawd/bridge.properties`: where a relay or a terminal finds the server, and the secret they share."""

import hashlib
import re
import secrets
from pathlib import Path

import javaproperties
from msgspec import Struct

from mineclawd_net.store import files
from mineclawd_net.store.server_properties import parse_port, read_properties

SECRET_BYTES = 32
MAX_NAME_CHARS = 40


class BridgeFile(Struct, frozen=True):
    host: str
    port: int
    game: str
    secret: str
    placeholders: str = "auto"
    tls_sha256: str | None = None

    def __repr__(self) -> str:
        return f"BridgeFile(game={self.game!r}, host={self.host!r}, port={self.port})"


def bridge_path(root: Path) -> Path:
    return root / "mineclawd" / "bridge.properties"


def read_bridge_file(root: Path) -> BridgeFile | None:
    """None if no server has run on this gameDir. Raises `StoreError` if the file cannot be used."""
    values = _read(root)
    if values is None:
        return None
    port = parse_port(values.get("port", ""))
    for key in ("host", "port", "game", "secret"):
        if not values.get(key) or (key == "port" and not port):
            raise files.StoreError(f"{bridge_path(root)} has no valid {key}. Restart the server to renew it.")
    placeholders, tls_sha256 = values.get("placeholders", "auto"), values.get("tls_sha256") or None
    return BridgeFile(values["host"], port or 0, values["game"], values["secret"], placeholders, tls_sha256)


def write_bridge_file(root: Path, bridge: BridgeFile) -> None:
    values = {
        "host": bridge.host,
        "port": str(bridge.port),
        "game": bridge.game,
        "secret": bridge.secret,
        "placeholders": bridge.placeholders,
        "tls_sha256": bridge.tls_sha256,
        "home": _home(root),
    }
    # A colon needs no escape in a value, and without one an IPv6 address reads the same to any parser.
    lines = (javaproperties.join_key_value(key, value) for key, value in values.items() if value)
    text = "".join(line.replace("\\:", ":") + "\n" for line in lines)
    files.write_atomic(bridge_path(root), text.encode(), mode=files.PRIVATE)


def identity(root: Path, notices: list[str]) -> tuple[str, str]:
    """The game's name and secret: those in the file, unless it was copied here with its gameDir."""
    values = _read(root)
    if values is not None:
        game, secret = values.get("game", ""), values.get("secret", "")
        if not (re.fullmatch(".{1,64}", game) and re.fullmatch(f"[0-9a-fA-F]{{{2 * SECRET_BYTES}}}", secret)):
            notices.append(files.set_aside(bridge_path(root), "it has no valid game and secret"))
        elif values.get("home") in (None, _home(root)):
            return game, secret
    name = "-".join(re.findall("[a-z0-9]+", root.resolve().name.lower()))[:MAX_NAME_CHARS] or "game"
    return f"{name}-{secrets.token_hex(4)}", secrets.token_hex(SECRET_BYTES)


def _read(root: Path) -> dict[str, str] | None:
    values = read_properties(bridge_path(root))
    return None if values is None else {key: value.strip() for key, value in values.items()}


def _home(root: Path) -> str:
    # The inode tells apart copies that two containers or machines keep under the same path.
    with files.explained("read", root):
        return hashlib.sha256(b"%d %b" % (root.stat().st_ino, bytes(root.resolve()))).hexdigest()[:16]
