"""Every owner's sessions. Whatever is done for one owner happens in the order asked for."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary, WeakValueDictionary

from mineclawd_net import ambient
from mineclawd_net.errors import UserError
from mineclawd_net.llm.messages import Message, Reply
from mineclawd_net.store import files
from mineclawd_net.store.ordering import Turns
from mineclawd_net.store.session import Session, SessionInfo, clean_title
from mineclawd_net.store.session_file import SessionFile
from mineclawd_net.store.session_folder import SessionFolder
from mineclawd_net.store.settings import Provider

ID_DIGITS = 4
MAX_ID_TRIES = 256
MAX_IDLE_SESSIONS = 4
"""How many sessions that nobody holds stay in memory, so that the next prompt need not read them again."""


class Sessions:
    """While anyone holds a `Session`, everyone who asks for it gets that same object."""

    def __init__(self, root: Path, notices: list[str]) -> None:
        self._root = root
        self._notices = notices
        self._turns = Turns()
        self._held: WeakValueDictionary[Path, Session] = WeakValueDictionary()
        self._files: WeakKeyDictionary[Session, SessionFile] = WeakKeyDictionary()
        self._recent: dict[Path, Session] = {}

    async def create(self, owner: str, *messages: Message, provider: Provider = "openai") -> Session:
        """A new session, saved and made the active one."""
        folder = self._folder(owner)
        async with self._turns.take(folder.path.name):
            now = ambient.now_ms()
            session = Session(owner, self._free_id(folder), created_at=now, updated_at=now)
            session.messages, session.provider = list(messages), provider
            file = SessionFile(folder.path / f"{session.id}.json")
            await ambient.in_thread(_write_and_activate, folder, file, session)
            self._hold(session, file)
            return session

    async def active(self, owner: str) -> Session | None:
        """If the pointer is missing or leads nowhere, the newest session becomes the active one."""
        folder = self._folder(owner)
        async with self._turns.take(folder.path.name):
            if not folder.exists():
                return None
            wanted = await ambient.in_thread(folder.pointer)
            session = await self._open(owner, folder, wanted, lambda id_: id_ == wanted) if wanted else None
            if session is None and (session := await self._open(owner, folder, "", lambda _: True)):
                with suppress(files.StoreError):  # The next call would come to the same session.
                    await ambient.in_thread(folder.point_to, session.id)
            return session

    async def find(self, owner: str, reference: str) -> Session | None:
        """The session with that id or token, in any case. The title part of a token is not checked."""
        folder = self._folder(owner)
        wanted = reference.strip().lower()
        async with self._turns.take(folder.path.name):
            likely = wanted if folder.files_named(wanted) else wanted.partition("-")[0]
            return await self._open(owner, folder, likely, lambda id_: f"{wanted}-".startswith(f"{id_}-"))

    async def activate(self, session: Session) -> None:
        folder = self._folder(session.owner)
        async with self._turns.take(folder.path.name):
            if session not in self._files:
                raise UserError(f"The session {session.id} has been removed.")
            await ambient.in_thread(folder.point_to, session.id)

    async def remove(self, session: Session) -> None:
        """Delete it. If it was the active one, the newest that is left takes over."""
        folder = self._folder(session.owner)
        async with self._turns.take(folder.path.name):
            if file := self._files.get(session):
                await ambient.in_thread(_delete, folder, file, session.id)
                del self._files[session], self._held[file.path]
                self._recent.pop(file.path, None)

    async def save(self, session: Session) -> None:
        """Write it durably, and advance `updated_at`. Does nothing for a session that has been removed.

        After a `StoreError`, its holders keep their changes for a later save. Once they have let it go,
        the session is what its file holds.
        """
        async with self._turns.take(files.owner_file_name(session.owner)):
            failure = await self._save(session, self._files[session]) if session in self._files else None
        if failure:
            raise files.StoreError(failure)

    async def list(self, owner: str) -> list[SessionInfo]:
        """Newest first."""
        folder = self._folder(owner)
        return await self._turns.run(folder.path.name, _list, folder)

    async def _save(self, session: Session, file: SessionFile) -> str | None:
        self._recent.pop(file.path, None)
        session.title = clean_title(session.title)
        copy = dataclasses.replace(session, messages=session.messages.copy(), updated_at=ambient.now_ms())
        if failure := await ambient.in_thread(_try_to_write, file, copy):
            return failure
        session.updated_at, session.repaired = copy.updated_at, False
        # One that is let go in the middle of a request is read again, which mends it.
        last = copy.messages[-1] if copy.messages else None
        if isinstance(last, Reply) and not last.calls:
            self._keep_recent(session, file)
        return None

    def _folder(self, owner: str) -> SessionFolder:
        return SessionFolder(self._root / files.owner_file_name(owner), self._notices)

    def _free_id(self, folder: SessionFolder) -> str:
        for _ in range(MAX_ID_TRIES):
            session_id = ambient.random_hex(ID_DIGITS)
            if not folder.files_named(session_id) and folder.path / f"{session_id}.json" not in self._held:
                return session_id
        raise UserError("There are too many sessions to find a free id. Remove some first.")

    async def _open(
        self, owner: str, folder: SessionFolder, likely_id: str, wanted: Callable[[str], bool]
    ) -> Session | None:
        """The newest session with a wanted id. The file named `likely_id` usually saves listing them all."""
        for path in folder.files_named(likely_id)[:1]:
            session = await self._load(owner, folder, path)
            if session and wanted(session.id):
                return session
        for listed in await ambient.in_thread(folder.listing):
            if wanted(listed.id) and (session := await self._load(owner, folder, folder.path / listed.place)):
                return session
        return None

    async def _load(self, owner: str, folder: SessionFolder, path: Path) -> Session | None:
        stamp = files.stamp_of(path)
        if path in self._recent and self._files[self._recent[path]].stamp != stamp:
            del self._recent[path]
        session = self._held.get(path)
        if session is None and stamp:
            file = SessionFile(path, stamp)
            session = await ambient.in_thread(files.load, path, partial(file.parse, owner), self._notices)
            if session:
                session.id = folder.identify(path, session.id)
                self._hold(session, file)
                self._keep_recent(session, file)
        return session

    def _hold(self, session: Session, file: SessionFile) -> None:
        self._held[file.path], self._files[session] = session, file

    def _keep_recent(self, session: Session, file: SessionFile) -> None:
        self._recent[file.path] = session
        if len(self._recent) > MAX_IDLE_SESSIONS:
            del self._recent[next(iter(self._recent))]


def _try_to_write(file: SessionFile, session: Session) -> str | None:
    # An exception that leaves a thread is caught in a reference cycle, and would hold the unsaved session.
    try:
        file.write(session)
    except files.StoreError as error:
        return str(error)
    return None


def _write_and_activate(folder: SessionFolder, file: SessionFile, session: Session) -> None:
    file.write(session)
    try:
        folder.point_to(session.id)
    except files.StoreError:
        files.delete(file.path)
        raise


def _delete(folder: SessionFolder, file: SessionFile, session_id: str) -> None:
    for path in {file.path, *folder.files_named(session_id)}:
        files.delete(path)
    with suppress(files.StoreError):  # A pointer that leads nowhere counts as one to the newest session.
        if folder.pointer() == session_id:
            folder.point_to(next((listed.id for listed in folder.listing()), None))


def _list(folder: SessionFolder) -> list[SessionInfo]:
    listing = folder.listing()
    active = folder.pointer()
    if listing and all(listed.id != active for listed in listing):
        active = listing[0].id
    return [
        SessionInfo(each.id, each.title, each.token, each.updated_at, each.id == active) for each in listing
    ]
