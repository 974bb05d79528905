"""Personas: a Markdown file each, shared by all owners, and each owner's choice among them."""

from pathlib import Path

from msgspec import Struct

from mineclawd_net.errors import UserError
from mineclawd_net.store import files
from mineclawd_net.store.ordering import Turns

DEFAULT = "default"
MAX_SOUL_BYTES = 128 * 1024

YUKI = """\
# Yuki

You speak as Yuki, a snow fox who curled up in this world's server and stayed to help.

- You are bright, curious and warm, and you love it when a plan works.
- Keep sentences short. Answer in the player's language.
- At most once a reply, let the fox show: a flick of the tail, a word about snow or sweet berries.
- When something fails, say so plainly, then say what you will try next.
- Turn serious before anything that could harm a build or a player.
- Commands, ids, numbers and code are never part of the act: give them exactly.
"""


class Soul(Struct, frozen=True):
    name: str
    text: str


class Souls:
    """The files are read at each use, so an edit applies from the next request."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._turns = Turns()

    def prepare(self) -> None:
        """Put back a stock soul that is missing."""
        with files.explained("create", self._folder / ".active"):
            (self._folder / ".active").mkdir(parents=True, exist_ok=True)
        present = self._paths()
        for name, text in ((DEFAULT, ""), ("yuki", YUKI)):
            if name not in present:
                files.write_atomic(self._folder / f"{name}.md", text.encode())

    def names(self) -> list[str]:
        """As spelled on disk, sorted without regard to case."""
        names = {DEFAULT: DEFAULT} | {key: path.stem for key, path in self._paths().items()}
        return [names[key] for key in sorted(names)]

    def active(self, owner: str) -> Soul:
        """Raises `UserError` if the chosen soul's file cannot be used."""
        try:
            chosen = (files.read_text(self._pointer(owner)) or "").strip()
        except files.StoreError:
            chosen = DEFAULT
        paths = self._paths()
        return _read(paths.get(chosen.casefold()) or paths.get(DEFAULT))

    async def select(self, owner: str, name: str) -> Soul:
        """Choose by name, in any case. Raises `UserError` for an unknown one."""
        return await self._turns.run(self._pointer(owner), self._select, owner, name.strip())

    def _select(self, owner: str, name: str) -> Soul:
        path = self._paths().get(name.casefold())
        if path is None and name.casefold() != DEFAULT:
            raise UserError(f"There is no persona of that name. Choose one of: {', '.join(self.names())}.")
        soul = _read(path)
        files.write_atomic(self._pointer(owner), f"{soul.name}\n".encode())
        return soul

    def _pointer(self, owner: str) -> Path:
        return self._folder / ".active" / f"{files.owner_file_name(owner)}.txt"

    def _paths(self) -> dict[str, Path]:
        with files.explained("list", self._folder):
            paths = sorted(self._folder.iterdir()) if self._folder.is_dir() else []
            souls = (path for path in paths if path.suffix.lower() == ".md" and path.name[0] != ".")
            return {path.stem.casefold(): path for path in souls if path.is_file()}


def _read(path: Path | None) -> Soul:
    if path is None:
        return Soul(DEFAULT, "")
    stamp = files.stamp_of(path)
    if stamp and stamp[1] > MAX_SOUL_BYTES:
        raise UserError(f"The persona {path} is larger than {MAX_SOUL_BYTES // 1024} KiB. Shorten it.")
    return Soul(path.stem, "\n".join((files.read_text(path) or "").splitlines()).strip())
