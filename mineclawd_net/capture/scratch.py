"""The gameDirs of a replay, made from a capture that may be a stranger's."""

import os
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

import javaproperties
import msgspec

from mineclawd_net.capture.records import File
from mineclawd_net.errors import UsageError
from mineclawd_net.store import files
from mineclawd_net.store.bridge_file import SECRET_BYTES, bridge_path
from mineclawd_net.store.session_folder import INDEX, Listed

MAX_STAND_IN_BYTES = 4 * 1024 * 1024
"""A file of which only the name is known gets its size, as a hole, since a size can be shown or refused."""

# What leaves a folder on any system, or names a device on Windows.
_UNSAFE_PART = re.compile(r"[. ]*|.*[\\:\0].*" if os.name == "nt" else r"\.{0,2}|.*\0.*", re.DOTALL)
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)


class Scratch:
    def __init__(self, root: Path, name: str) -> None:
        self.root = root
        self.name = name
        self.secret = secrets.token_hex(SECRET_BYTES)

    def prepare(self, found: Iterable[File]) -> None:
        """Lay out the files as the server first found them."""
        found = list(found)
        for file in found:
            self.put(file)
        unread = {self._place(file) for file in found if file.data is None}
        for file in found:
            if file.data and PurePosixPath(file.path).name == INDEX:
                _vouch_for(unread, self._place(file), file.data)
        identity = javaproperties.dumps({"game": self.name, "secret": self.secret})
        files.write_atomic(bridge_path(self.root), identity.encode(), mode=files.PRIVATE)

    def put(self, file: File) -> None:
        path = self._place(file)
        try:
            if file.kind == "missing":
                with suppress(FileNotFoundError, IsADirectoryError):
                    path.unlink()
            elif file.kind == "folder":
                path.mkdir(parents=True, exist_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(file.data or b"")
                if file.data is None:
                    os.truncate(path, min(file.size, MAX_STAND_IN_BYTES))
                os.utime(path, (file.modified_ms / 1000,) * 2)
        except OSError as error:
            raise UsageError(f"The capture's file {file.path} cannot be made: {error.strerror}.") from None

    def _place(self, file: File) -> Path:
        parts = file.path.split("/")
        if any(
            _UNSAFE_PART.fullmatch(part) or (os.name == "nt" and _DEVICE.fullmatch(part)) for part in parts
        ):
            raise UsageError(f"The capture names a file outside its gameDir: {file.path!r}.")
        return self.root.joinpath(*parts)


def _vouch_for(unread: set[Path], index: Path, data: bytes) -> None:
    """Sessions that were listed from the index are not in the capture, so it must accept their stand-ins."""
    with suppress(msgspec.DecodeError, UnicodeError):
        entries = [
            msgspec.structs.replace(each, stamp=files.stamp_of(path) or each.stamp)
            for each in msgspec.json.decode(data, type=list[Listed])
            if (path := index.parent / each.place) in unread
        ]
        index.write_bytes(msgspec.json.encode(entries))
