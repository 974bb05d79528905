"""`config/mineclawd.json5`: read again when it changes, and edited in place."""

import os
import re
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from mineclawd_net import ambient
from mineclawd_net.errors import UsageError, UserError
from mineclawd_net.redaction import Redactor
from mineclawd_net.store import files, json5_edit
from mineclawd_net.store.ordering import Turns
from mineclawd_net.store.settings import SETTINGS, Setting, Settings, find_setting
from mineclawd_net.store.values import Url

MAX_FILE_BYTES = 256 * 1024
# File times move in steps, so a file this fresh can change again and keep its stamp.
SETTLED_AFTER_NS = 50_000_000

_NEW_FILE = files.mod_json({each.file_key: each.kind.stored(each.default) for each in SETTINGS}).decode()


class SettingsFile:
    def __init__(self, path: Path, redact: Redactor) -> None:
        self.path = path
        self.problem: str | None = None
        """Why `current` last gave the earlier settings and not those in the file."""
        self._redact = redact
        self._turns = Turns()
        self._settings: Settings | None = None
        self._text = _NEW_FILE
        self._stamp: files.Stamp | None = None

    def prepare(self) -> None:
        """Create the file if it is missing, keep other users out of it, and check it."""
        # `exists` alone takes a failing disk for a missing file.
        if files.stamp_of(self.path) is None and not self.path.exists():
            files.write_atomic(self.path, _NEW_FILE.encode(), mode=files.PRIVATE)
        self._make_private()
        self.current()

    def current(self) -> Settings:
        """The settings in force. A broken file raises `UsageError` only if it has never been read."""
        try:
            self._refresh()
        except UserError as error:
            if self._settings is None:
                raise UsageError(str(error)) from None
            self.problem = str(error)
        assert self._settings is not None
        return self._settings

    async def set(self, setting: Setting, value: Any) -> None:
        """Save a value from `Setting.parse`. A broken file is refused and left alone."""
        async with self._turns.take(self.path):
            self._adopt(*await ambient.in_thread(self._write, setting, value))
            self._stamp = self.problem = None

    def _refresh(self) -> None:
        stamp = files.stamp_of(self.path)
        if stamp and stamp == self._stamp and self._settings is not None:
            return
        self._stamp = None
        text = self._read()
        # An editor may empty or remove the file while it saves. That must not bring back the defaults.
        if text is None and self._settings is not None and self._text != _NEW_FILE:
            raise UserError(f"{self.path} is missing or empty.")
        if stamp and abs(time.time_ns() - stamp[0]) > SETTLED_AFTER_NS:
            self._stamp = stamp
        text = text or _NEW_FILE
        if self._settings is None or text != self._text:
            self._adopt(text, self._parse(text))
        self.problem = None

    def _adopt(self, text: str, settings: Settings) -> None:
        self._redact.learn(settings.secrets())
        self._text, self._settings = text, settings

    def _read(self) -> str | None:
        stamp = files.stamp_of(self.path)
        if stamp and stamp[1] > MAX_FILE_BYTES:
            raise UserError(f"{self.path} is larger than {MAX_FILE_BYTES // 1024} KiB.")
        text = files.read_text(self.path)
        if text is None or not text.strip():
            return None
        return text + "\n{}" if json5_edit.is_blank(text) else text

    def _write(self, setting: Setting, value: Any) -> tuple[str, Settings]:
        text = self._read() or self._text
        spellings = {key for key in self._document(text) if _setting_in_file(key) is setting}
        encoded = msgspec.json.format(files.mod_json(setting.kind.stored(value)), indent=0).decode()
        text = json5_edit.with_member(text, setting.file_key, encoded, spellings)
        if len(data := text.encode()) > MAX_FILE_BYTES:
            raise UserError(f"That would make {self.path} larger than {MAX_FILE_BYTES // 1024} KiB.")
        settings = self._parse(text)
        self._make_private()
        files.write_atomic(self.path, data, mode=files.PRIVATE)
        return text, settings

    def _make_private(self) -> None:
        # The mod leaves the file open to all. Access for a group alone is an operator's choice, and stays.
        with suppress(OSError):
            if sys.platform != "win32" and self.path.stat().st_mode & stat.S_IRWXO:
                self.path.chmod(files.PRIVATE)

    def _parse(self, text: str) -> Settings:
        values: dict[str, Any] = {}
        for key, stored in self._document(text).items():
            setting = _setting_in_file(key)
            if setting is None or stored is None:
                continue
            try:
                values[setting.name] = setting.kind.read(stored)
            except ValueError as error:
                start = max((each.start for each in json5_edit.members(text) if each.key == key), default=0)
                line = text.count("\n", 0, start) + 1
                raise UserError(f"{self.path}, line {line}: {key} must be {error}.") from None
        for setting in SETTINGS:
            if setting.variable and not values.get(setting.name):
                values[setting.name] = os.environ.get(setting.variable, "").strip()
            elif isinstance(setting.kind, Url) and not values.get(setting.name):
                values[setting.name] = setting.default
        return Settings(**values)

    def _document(self, text: str) -> dict[str, Any]:
        try:
            document = files.parse_json5(text)
        except (ValueError, RecursionError) as error:
            raise UserError(self._syntax_problem(text, str(error))) from None
        if not isinstance(document, dict):
            raise UserError(f"{self.path}, line 1: the settings must stand between {{ and }}.")
        return document

    def _syntax_problem(self, text: str, complaint: str) -> str:
        found = re.fullmatch(r"<string>:(\d+) (.*) at column (\d+)", complaint, re.DOTALL)
        if found is None:
            return f"{self.path} is not valid JSON5."
        line, column = int(found[1]), int(found[3])
        offset = sum(len(earlier) + 1 for earlier in text.split("\n")[: line - 1]) + column - 1
        keys = [member.key for member in json5_edit.members(text) if member.start < offset]
        place = f" in or after {keys[-1]}" if keys and _setting_in_file(keys[-1]) else ""
        what = re.sub("[\r\n]", "line break", found[2][0].lower() + found[2][1:])
        return f"{self.path}, line {line}, column {column}: {what}{place}. Check the commas and quotes there."


def _setting_in_file(key: str) -> Setting | None:
    """A file key counts in any case and with - or _ between its words, but a command's alias does not."""
    setting = find_setting(key)
    return setting if setting and re.sub("[-_]", "", key.lower()) == setting.file_key.lower() else None
