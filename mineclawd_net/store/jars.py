"""What the jars in `mods/` and `plugins/` say about themselves."""

import functools
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
lazy import tomllib
lazy import zipfile

import trio
from msgspec import Struct

from mineclawd_net import ambient
from mineclawd_net.text import ELLIPSIS, cut, one_line

MAX_JARS = 2_000
MAX_DESCRIPTOR_BYTES = 256 * 1024
MAX_FIELD_CHARS = 200

_Read = Callable[[str], str]
"""Gives the text of a file in the jar, which is blank if there is no such file."""


class Mod(Struct, frozen=True):
    id: str
    """For a jar that does not describe itself, its file name."""
    name: str = ""
    version: str = ""
    links: tuple[str, ...] = ()


async def read_mods(root: Path) -> list[Mod]:
    # This can take seconds, and only in a thread of trio's own can it notice a stop.
    work = functools.partial(trio.to_thread.run_sync, _read_folders, root)
    return await ambient.wait_for(_read_folders.__name__, work, list[Mod])


def _read_folders(root: Path) -> list[Mod]:
    jars = sorted(jar for folder in ("mods", "plugins") for jar in (root / folder).glob("*.[jJ][aA][rR]"))
    mods: list[Mod] = []
    for jar in jars[:MAX_JARS]:
        trio.from_thread.check_cancelled()
        try:
            status = jar.stat()
        except OSError:
            continue
        mods += _read_jar(jar, status.st_mtime_ns, status.st_size) or [_mod(jar.name, "no readable metadata")]
    return mods


@functools.lru_cache(maxsize=MAX_JARS)
def _read_jar(path: Path, _modified_ns: int, _size: int) -> tuple[Mod, ...]:
    """Nothing for a broken jar. The time and the size are there so that a changed jar is read again."""

    def read(name: str) -> str:
        if name not in names:
            return ""
        with jar.open(name) as file:
            return file.read(MAX_DESCRIPTOR_BYTES).decode("utf-8-sig", "replace")

    try:
        with zipfile.ZipFile(path) as jar:
            # A jar for several platforms is a plugin or a mod according to its folder.
            formats = _PLUGIN_FORMATS if path.parent.name == "plugins" else _MOD_FORMATS
            names = set(jar.namelist())
            return next((tuple(formats[name](read(name), read)) for name in formats if name in names), ())
    except Exception:  # Between them, the zip, JSON and TOML readers raise a dozen kinds.
        return ()


def _fabric(text: str, read: _Read) -> Iterator[Mod]:
    # The loader allows raw line breaks in strings.
    mod = json.loads(text, strict=False)
    yield _mod(mod["id"], mod.get("name"), mod.get("version"), *_contacts(mod))


def _quilt(text: str, read: _Read) -> Iterator[Mod]:
    mod = json.loads(text, strict=False)["quilt_loader"]
    metadata = mod.get("metadata", {})
    yield _mod(mod["id"], metadata.get("name"), mod.get("version"), *_contacts(metadata))


def _contacts(metadata: dict[str, Any]) -> list[object]:
    contact = metadata.get("contact", {})
    return [contact.get(kind) for kind in ("homepage", "sources", "issues", "modrinth")]


def _forge(text: str, read: _Read) -> Iterator[Mod]:
    file = tomllib.loads(text)
    for mod in file["mods"]:
        version = mod.get("version")
        if version == "${file.jarVersion}":
            version = _top_level(read("META-INF/MANIFEST.MF"), "Implementation-Version")
        issues = mod.get("issueTrackerURL") or file.get("issueTrackerURL")
        yield _mod(mod["modId"], mod.get("displayName"), version, mod.get("displayURL"), issues)


def _plugin(text: str, read: _Read) -> Iterator[Mod]:
    if name := _top_level(text, "name"):
        yield _mod(name, name, _top_level(text, "version"), _top_level(text, "website"))


def _top_level(text: str, key: str) -> str:
    """A one-line value in YAML or a manifest, without its quotes or comment."""
    match = re.search(rf"""^["']?{key}["']?:[ \t]*(?:"(.*?)"|'(.*?)'|(.*))""", text, re.MULTILINE)
    return (match[1] or match[2] or (match[3] or "").partition(" #")[0]).strip() if match else ""


def _mod(*fields: object) -> Mod:
    """From an id, a name, a version and links, of which any but the first may be missing."""
    texts = (cut(one_line(str(field or "")), MAX_FIELD_CHARS, ELLIPSIS) for field in (*fields, "", ""))
    mod_id, name, version, *links = texts
    return Mod(mod_id, name, version, tuple(dict.fromkeys(link for link in links if link.startswith("http"))))


_MOD_FORMATS = {
    "fabric.mod.json": _fabric,
    "quilt.mod.json": _quilt,
    "META-INF/neoforge.mods.toml": _forge,
    "META-INF/mods.toml": _forge,
}
_PLUGIN_FORMATS = {"paper-plugin.yml": _plugin, "plugin.yml": _plugin}
