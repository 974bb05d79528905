"""`kubejs/server_scripts/`: the agent's own folder of scripts, and the helper beside it."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from mineclawd_net import ambient
from mineclawd_net.errors import UserError
from mineclawd_net.store import files
from mineclawd_net.store.ordering import Turns
from mineclawd_net.store.undo import Key
from mineclawd_net.wire.facts import Facts

MAX_SCRIPT_BYTES = 1024 * 1024
MAX_PATH_CHARS = 200
MAX_LISTED = 10_000

_FOLDER_PREFIX = re.compile(r"/*(?:(?:kubejs/)?server_scripts/mineclawd/)?")
# What Windows forbids or reads as something else: a drive, a stream, a device, a dropped final dot.
_BAD_PART = re.compile(r'.*[<>:"|?*].*|.*[. ]|(con|prn|aux|nul|com\d|lpt\d)(\..*)?', re.IGNORECASE)
# This matches add-ons too, but none of them runs without KubeJS.
_KUBEJS_JAR = re.compile(r"kubejs.*\.jar$", re.IGNORECASE)


class ScriptFile(Struct, frozen=True):
    name: str
    size: int
    modified_s: float


def script_bytes(text: str) -> bytes:
    data = text.encode(errors="replace")
    if len(data) > MAX_SCRIPT_BYTES:
        raise UserError(f"The script has {len(data):,} bytes, and the limit is {MAX_SCRIPT_BYTES:,}.")
    return data


class Scripts:
    """A script's name is its path within the folder. Changes go through `Undo.changing`."""

    def __init__(self, root: Path) -> None:
        self._mods = root / "mods"
        self._all_scripts = root / "kubejs" / "server_scripts"
        self.folder = self._all_scripts / "mineclawd"
        self.helper = self._all_scripts / "mineclawd-internal-api.js"
        self._helper_stamp: files.Stamp | None = None
        self._mods_modified_ns: int | None = None
        self._mods_name_kubejs: bool | None = None
        self._turns = Turns()

    def has_kubejs(self, facts: Facts) -> bool:
        """A relay need not say. And a development game, with nothing in `mods/`, shows only the folder."""
        if facts.kubejs:
            return True
        has_jar = self._has_jar()
        return self.has_folder() if has_jar is None else has_jar

    def may_have_kubejs(self, facts: Facts) -> bool:
        """Also true if nothing at all is known about the game."""
        return self.has_kubejs(facts) or (not (facts.minecraft or facts.loader) and self._has_jar() is None)

    def _has_jar(self) -> bool | None:
        """None if there are no mods to judge by."""
        try:
            modified_ns = self._mods.stat().st_mtime_ns
            if modified_ns != self._mods_modified_ns:
                names = [path.name for path in self._mods.iterdir()]
                self._mods_name_kubejs = any(map(_KUBEJS_JAR.search, names)) if names else None
                self._mods_modified_ns = modified_ns
        except OSError:
            return None
        return self._mods_name_kubejs

    def has_folder(self) -> bool:
        return os.path.isdir(self._all_scripts)  # noqa: PTH112 (`is_dir` raises if it may not look)

    async def keep_helper(self, source: bytes, *, create: bool) -> bool:
        """Make the helper file hold `source`, and say whether that changed it. Usually one `stat`."""
        stamp = files.stamp_of(self.helper)
        if stamp == self._helper_stamp if stamp else not create:
            return False
        return await self._turns.run(self.helper, self._write_helper, source)

    def _write_helper(self, source: bytes) -> bool:
        stamp = files.stamp_of(self.helper)
        differs = files.read_bytes(self.helper) != source
        self._helper_stamp = files.write_atomic(self.helper, source) if differs else stamp
        return differs

    def name_of(self, path: str) -> str:
        """The name for a path as a model gives it. Refuses one that could lead out of the folder."""
        relative = _FOLDER_PREFIX.sub("", path.strip().replace("\\", "/"), count=1)
        name = "/".join(part for part in relative.split("/") if part not in ("", "."))
        self._path(name)
        return name

    def existing(self, path: str) -> str:
        name = self.name_of(path)
        if not files.stamp_of(self.folder / name):
            raise _missing(name)
        return name

    async def read(self, name: str) -> str:
        data = await self.snapshot((name,))
        if data is None:
            raise _missing(name)
        try:
            return files.decode(data).replace("\r\n", "\n")
        except UnicodeDecodeError:
            raise UserError(f"{name} is not UTF-8 text, so KubeJS cannot load it either.") from None

    async def list(self) -> list[ScriptFile]:
        return await ambient.in_thread(_list, self.folder)

    def describe(self, key: Key) -> str:
        return f"the script {key[0]}"

    async def snapshot(self, key: Key) -> bytes | None:
        return await ambient.in_thread(self._snapshot, key[0])

    async def put(self, key: Key, state: bytes | None) -> None:
        if state is None:
            await ambient.in_thread(files.delete, self._path(key[0]))
        else:
            await ambient.in_thread(files.write_atomic, self._path(key[0]), state)

    def _snapshot(self, name: str) -> bytes | None:
        path = self._path(name)
        stamp = files.stamp_of(path)
        if stamp is None:
            if path.exists():
                raise UserError(f"{name} is not a file.")
            return None
        if stamp[1] > MAX_SCRIPT_BYTES:
            raise UserError(f"{name} has more than {MAX_SCRIPT_BYTES:,} bytes, so it is left alone.")
        return files.read_bytes(path)

    def _path(self, name: str) -> Path:
        parts = name.split("/")
        if len(name) > MAX_PATH_CHARS:
            raise UserError(f"A script's path has at most {MAX_PATH_CHARS} characters.")
        if not name.isprintable() or "\\" in name or any(not p or _BAD_PART.fullmatch(p) for p in parts):
            raise UserError(f"{name!r} is not a path within the script folder, as commands/lamp.js is.")
        # The folder itself may be a link, since only an operator can make it one.
        path = Path(os.path.realpath(self.folder), *parts)
        if Path(os.path.realpath(path)) != path:
            raise UserError(f"{name} goes through a symbolic link, which the script tools do not follow.")
        return path


def _missing(name: str) -> UserError:
    return UserError(f"There is no script {name}. Use list-server-scripts.")


def _list(folder: Path) -> list[ScriptFile]:
    found = []
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names if not name.endswith(files.TEMP_SUFFIX)):
            with suppress(OSError):  # It may be gone by now.
                if not path.is_symlink():
                    status = path.stat()
                    name = path.relative_to(folder).as_posix().encode(errors="replace").decode()
                    found.append(ScriptFile(name, status.st_size, status.st_mtime))
            if len(found) > MAX_LISTED:
                raise UserError(f"The script folder has more than {MAX_LISTED:,} files, too many to list.")
    return sorted(found, key=lambda file: file.name.casefold())
