"""`usage.json`: the tokens that each owner has used, today and in all. Days are UTC days."""

import time
from pathlib import Path

import msgspec
from msgspec import Struct

from mineclawd_net import ambient, threads
from mineclawd_net.llm.messages import Usage
from mineclawd_net.store import files
from mineclawd_net.store.ordering import SharedWrite


class _Account(Struct, frozen=True):
    day: str = ""
    today: Usage = Usage()
    total: Usage = Usage()

    def on(self, day: str) -> Usage:
        return self.today if self.day == day else Usage()


class UsageLedger:
    def __init__(self, path: Path, notices: list[str]) -> None:
        self._path = path
        self._notices = notices
        self._changes = self._saved_changes = 0
        self._shared_write = SharedWrite(self._write)
        self._loaded: dict[str, _Account] | None = None

    def load(self) -> dict[str, _Account]:
        if self._loaded is None:
            self._loaded = files.load_json(self._path, dict[str, _Account], self._notices) or {}
        return self._loaded

    def today(self, owner: str) -> Usage:
        return self.load().get(owner, _Account()).on(_day())

    def total(self, owner: str) -> Usage:
        return self.load().get(owner, _Account()).total

    def add(self, owner: str, usage: Usage) -> None:
        """Counts at once, and survives a restart after the next `flush`."""
        account, day = self.load().get(owner, _Account()), _day()
        self.load()[owner] = _Account(day, account.on(day) + usage, account.total + usage)
        self._changes += 1

    async def flush(self) -> None:
        """If this fails, the tokens still count, and the next flush writes them."""
        await self._shared_write()

    async def _write(self) -> None:
        changes = self._changes
        if changes != self._saved_changes:
            await threads.run(files.write_atomic, self._path, msgspec.json.encode(self.load()))
            self._saved_changes = changes


def _day() -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(ambient.now_ms() // 1000))
