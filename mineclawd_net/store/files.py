"""Reading and writing single files so that a crash or a full disk loses nothing. Every call here blocks."""

import hashlib
import itertools
import json
import os
import random
import re
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
lazy import json5

from mineclawd_net.errors import UserError

PRIVATE = 0o600
FOLDER_ONLY = getattr(os, "O_DIRECTORY", 0)
TEMP_SUFFIX = ".mineclawd-tmp"
MAX_OWNER_NAME_CHARS = 100
# Windows cannot replace a file while another program, such as a virus scanner, has it open.
REPLACE_PAUSES_S = (0.01, 0.05, 0.25, 1.0) if sys.platform == "win32" else ()

NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_UNSAFE_CHARACTER = re.compile(r"[^A-Za-z0-9._-]")
# Windows devices, names that end in a dot (".." among them), and the name of the shared assets file.
_RESERVED_NAME = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.|global", re.IGNORECASE)

type Stamp = tuple[int, int, int]
"""A file's modification time in ns, size and inode: what tells that it has changed."""


class StoreError(UserError):
    """A file could not be read or written."""


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    """Turn an `OSError` into a `StoreError` that says "Could not <action> <path>" and why."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"Could not {action} {path}: {error.strerror or error}.") from error


def write_atomic(path: Path, data: bytes, *, mode: int = 0o666) -> Stamp:
    """Replace the file durably, or raise `StoreError` and leave it as it was. Creates missing folders.

    `mode` is for a new file; an existing one keeps its permissions and owner. A symbolic link is followed.
    """
    with explained("write", path):
        old = _status(path, follow_symlinks=False)
        if old and stat.S_ISLNK(old.st_mode):
            path = Path(os.path.realpath(path))
            old = _status(path)
        if old is None:
            _make_folder(path.parent)
        temp = path.with_name(f".{random.getrandbits(48):012x}{TEMP_SUFFIX}")
        try:
            stamp = _write_new(temp, data, mode, old)
            _replace(temp, path)
        except OSError:
            with suppress(OSError):
                temp.unlink()
            raise
    sync_folder(path.parent)
    return stamp


def _write_new(path: Path, data: bytes, mode: int, like: os.stat_result | None) -> Stamp:
    descriptor = os.open(path, NEW_FILE, stat.S_IMODE(like.st_mode) if like else mode)
    try:
        write_all(descriptor, data)
        new = os.fstat(descriptor)
        if like and sys.platform != "win32":
            if (new.st_uid, new.st_gid) != (like.st_uid, like.st_gid):
                # Only root can give a file away, but anyone can keep a group that they belong to.
                with suppress(PermissionError):
                    os.fchown(descriptor, like.st_uid if new.st_uid == 0 else -1, like.st_gid)
            if new.st_mode != like.st_mode:
                os.fchmod(descriptor, stat.S_IMODE(like.st_mode))
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
    return new.st_mtime_ns, new.st_size, new.st_ino


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def _replace(source: Path, target: Path) -> None:
    for pause in REPLACE_PAUSES_S:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Make a change of names survive a power cut, where the system can: Windows and some mounts cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | FOLDER_ONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def delete(path: Path) -> None:
    """Delete the file durably, if it exists."""
    with explained("delete", path):
        path.unlink(missing_ok=True)
    sync_folder(path.parent)


def remove_stale_temps(folder: Path, *, deep: bool = True) -> None:
    """Delete what a killed process left of its unfinished writes. Only for the holder of the lock."""
    for parent, _, names in os.walk(folder):
        for name in names:
            if name.endswith(TEMP_SUFFIX):
                with suppress(OSError):
                    Path(parent, name).unlink()
        if not deep:
            return


def _status(path: Path | str, *, follow_symlinks: bool = True) -> os.stat_result | None:
    try:
        return os.stat(path, follow_symlinks=follow_symlinks)  # noqa: PTH116 (a listing passes plain strings)
    except FileNotFoundError, NotADirectoryError:
        return None


def stamp_of(path: Path | str) -> Stamp | None:
    """None unless a regular file is there."""
    try:
        status = _status(path)
    except OSError as error:
        raise StoreError(f"Could not read {path}: {error.strerror}.") from error
    if status is None or not stat.S_ISREG(status.st_mode):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def read_bytes(path: Path) -> bytes | None:
    """None if the file does not exist."""
    with explained("read", path), suppress(FileNotFoundError):
        return path.read_bytes()
    return None


def decode(data: bytes) -> str:
    """Text as editors save it: UTF-8 with or without a byte order mark, or Windows' UTF-16."""
    return data.decode(json.detect_encoding(data))


def read_text(path: Path) -> str | None:
    """The text of a file that people edit, with its own line endings. None if it does not exist."""
    data = read_bytes(path)
    try:
        return None if data is None else decode(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise StoreError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def parse_json5(text: str) -> Any:
    """Raises `ValueError`. Strict JSON, the usual case, skips the far slower JSON5 parser."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        # NaN and Infinity are kept as text, since JSON could not hold them at the next save.
        return json5.loads(text, parse_constant=str)


def mod_json(value: object) -> bytes:
    """JSON as the mod writes it: indented by two, non-ASCII left raw, no final newline."""
    text = json.dumps(value, ensure_ascii=False, default=msgspec.to_builtins)
    text = text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
    # Like Java, write "?" for half a surrogate pair.
    return msgspec.json.format(text.encode("utf-8", "replace"), indent=2)


def load[T](path: Path, parse: Callable[[bytes], T], notices: list[str]) -> T | None:
    """The parsed file. None if it is missing, or if `parse` raises `ValueError`, which sets it aside."""
    data = read_bytes(path)
    try:
        return None if data is None else parse(data)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        notices.append(set_aside(path, str(error)))
        return None


def load_json[T](path: Path, shape: type[T], notices: list[str]) -> T | None:
    """`load` for a JSON file that people may have edited."""
    return load(path, lambda data: msgspec.convert(parse_json5(decode(data)), shape, strict=False), notices)


def set_aside(path: Path, fault: str) -> str:
    """Move a damaged file to a name that nothing reads or overwrites. Returns a sentence that reports it."""
    names = (f"{path.name}.damaged" + (f"-{n}" if n > 1 else "") for n in itertools.count(1))
    name = next(name for name in names if not os.path.lexists(path.with_name(name)))
    with explained("set aside the damaged file", path):
        path.rename(path.with_name(name))
    return f"{path} is damaged ({fault.removeprefix('<string>:')}). It was set aside as {name}."


def owner_file_name(owner: str) -> str:
    """The mod's file name for an owner, changed only where that one would be unsafe or shared."""
    owner = owner.strip()
    name = _UNSAFE_CHARACTER.sub("_", owner) or "unknown"
    if owner.isascii() and len(name) <= MAX_OWNER_NAME_CHARS and not _RESERVED_NAME.fullmatch(name):
        return name
    digest = hashlib.sha256(owner.encode("utf-8", "surrogatepass")).hexdigest()
    return f"{name[:MAX_OWNER_NAME_CHARS].replace('.', '_')}-{digest[:12]}"
