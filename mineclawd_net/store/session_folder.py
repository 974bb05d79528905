"""One owner's folder of sessions: the active pointer, and an index that saves reading every file.

Every call here blocks. The index is only a cache: each listing checks it against the files.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from mineclawd_net.store import files
from mineclawd_net.store.session_file import Header

# The mod would take any other name ending in .json for a session.
INDEX = ".index"
POINTER = "active.json"
NESTED_FILE = "conversation.json"
FOUND_EVENT = "mineclawd_net.found"
"""Tells a capture of a file that matters just by being there: a new session cannot have its id."""

_PLAIN_ID = re.compile(r"[a-z0-9_][a-z0-9_-]{0,63}")


class Listed(Struct, frozen=True, array_like=True):
    place: str
    """The file, relative to the folder."""
    stamp: files.Stamp
    id: str
    title: str
    token: str
    updated_at: int


class SessionFolder:
    def __init__(self, path: Path, notices: list[str]) -> None:
        self.path = path
        self._notices = notices

    def exists(self) -> bool:
        return os.path.lexists(self.path)

    def files_named(self, session_id: str) -> list[Path]:
        """The files that go by that id, in either layout. Only a plain id ever becomes a path."""
        if not _PLAIN_ID.fullmatch(session_id) or f"{session_id}.json" == POINTER:
            return []
        places = (self.path / f"{session_id}.json", self.path / session_id / NESTED_FILE)
        found = [place for place in places if files.stamp_of(place)]
        for place in found:
            sys.audit(FOUND_EVENT, place)
        return found

    def identify(self, path: Path, claimed: str) -> str:
        """The id in a file, unless it is odd or the file is a copy of another: then the file's name."""
        name = (path.stem if path.parent == self.path else path.parent.name).lower()
        usable = claimed == name or (_PLAIN_ID.fullmatch(claimed) and not self.files_named(claimed))
        return claimed if usable else name

    def pointer(self) -> str:
        stored = files.load_json(self.path / POINTER, dict[str, object], self._notices) or {}
        return str(stored.get("activeSessionId") or "").strip().lower()

    def point_to(self, session_id: str | None) -> None:
        if session_id is None:
            files.delete(self.path / POINTER)
            return
        stored = files.load_json(self.path / POINTER, dict[str, object], self._notices) or {}
        files.write_atomic(self.path / POINTER, files.mod_json(stored | {"activeSessionId": session_id}))

    def listing(self) -> list[Listed]:
        """Newest first."""
        index = self._read_index()
        found: dict[str, Listed] = {}
        for place in self._places():
            listed = index.get(place)
            try:
                stamp = files.stamp_of(f"{self.path}/{place}")
                if listed is None or listed.stamp != stamp:
                    listed = self._describe(place, stamp) if stamp else None
            except files.StoreError as error:
                self._notices.append(str(error))
                continue
            if listed:
                found[place] = listed
        if found != index:
            with suppress(files.StoreError):
                files.write_atomic(self.path / INDEX, msgspec.json.encode(list(found.values())))
        one_for_each_id = {listed.id: listed for listed in found.values()}
        return sorted(one_for_each_id.values(), key=lambda each: (each.updated_at, each.stamp), reverse=True)

    def _places(self) -> list[str]:
        """Flat files come last, so that one wins over a folder with the same id."""
        with files.explained("list", self.path):
            try:
                names = sorted(os.listdir(self.path))  # noqa: PTH208 (a Path for each costs more than its stat)
            except FileNotFoundError:
                return []
        # A dot file is ours or a file manager's; a name that is not text could not be shown.
        names = [name for name in names if name != POINTER and name[0] != "." and name.isprintable()]
        nested = [f"{name}/{NESTED_FILE}" for name in names if not name.endswith(".json")]
        return nested + [name for name in names if name.endswith(".json")]

    def _read_index(self) -> dict[str, Listed]:
        try:
            stored = msgspec.json.decode(files.read_bytes(self.path / INDEX) or b"[]", type=list[Listed])
        except files.StoreError, ValueError, msgspec.DecodeError:
            return {}
        return {listed.place: listed for listed in stored}

    def _describe(self, place: str, stamp: files.Stamp) -> Listed | None:
        header = files.load(self.path / place, Header.parse, self._notices)
        if header is None:
            return None
        session = header.session("", stamp)
        session.id = self.identify(self.path / place, session.id)
        return Listed(place, stamp, session.id, session.title, session.token, session.updated_at)
