"""What the names of a gameDir's files tell about the game, which RCON cannot be asked."""

import functools
import re
from pathlib import Path

from mineclawd_net.wire.facts import Facts

# The first that exists counts. Fabric's folder also appears under Quilt and under bridges for Forge.
_LOADERS = {
    "libraries/net/neoforged": "neoforge",
    "libraries/net/minecraftforge/forge": "forge",
    "libraries/org/quiltmc": "quilt",
    ".fabric": "fabric",
    "libraries/net/fabricmc": "fabric",
    "config/paper-global.yml": "paper",
    "paper.yml": "paper",
    "spigot.yml": "spigot",
}
MARKERS = (*_LOADERS, "bukkit.yml")
"""What matters just by being there, so that a capture must note it."""
_NAMED_BY_VERSION = ("versions/*", "libraries/net/minecraft/server/*", ".fabric/server/*-server.jar")
_VERSION = re.compile(r"[0-9]+(?:\.[0-9]+)+")
_KUBEJS_JAR = re.compile(r"kubejs-(?:(?:neo)?forge-|fabric-)?([0-9][\w.+-]*)\.jar", re.IGNORECASE)
_REMEMBERED_GAMES = 256


def read_facts(root: Path) -> Facts:
    """This looks again only when a mod has come or gone, or a restart has begun a new log."""
    return _read_facts(root, _modified_ns(root / "mods"), _modified_ns(root / "logs"))


def is_bukkit(root: Path) -> bool:
    return (root / "bukkit.yml").exists()


@functools.lru_cache(maxsize=_REMEMBERED_GAMES)
def _read_facts(root: Path, *_changes: int) -> Facts:
    names = (path.name for pattern in _NAMED_BY_VERSION for path in root.glob(pattern))
    versions = [match[0] for match in map(_VERSION.match, names) if match]
    jars = (_KUBEJS_JAR.fullmatch(path.name) for path in root.glob("mods/*.jar"))
    return Facts(
        # An upgrade leaves the older versions' files behind.
        minecraft=max(versions, key=lambda version: [*map(int, version.split("."))], default=""),
        loader=next((loader for path, loader in _LOADERS.items() if (root / path).exists()), ""),
        kubejs=next((match[1] for match in jars if match), ""),
        placeholders=False,
    )


def _modified_ns(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
