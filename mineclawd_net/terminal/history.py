"""The lines that were typed before, in a file that only its owner reads and that never holds a key."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec
from prompt_toolkit.history import History

from mineclawd_net.redaction import MASK
from mineclawd_net.store import files
from mineclawd_net.store.settings import find_setting
from mineclawd_net.store.values import URL_SECRET

MAX_LINES = 500
MAX_LINE_CHARS = 2_000

# Also with a mistyped command or no slash, when the line is no command but the key is as real.
_CONFIG = re.compile(r"\s*(?:/?\S*clawd\s+)?(?:/conf\w*|config)\s+(\S.*)", re.IGNORECASE | re.DOTALL)
_NAMED_KEY = re.compile(r"(api[-_]?key[\s=:]+)\S{8,}", re.IGNORECASE)
_BARE_KEY = re.compile(r"\b(?:sk-|tvly-|gsk_|AIza|AQ\.)[\w-]{16,}")


def without_keys(line: str) -> str:
    if config := _CONFIG.fullmatch(line):
        name, *value = config[1].split(maxsplit=1)
        setting = find_setting(name)
        if value and (setting is None or setting.secret):
            line = f"{line[: config.start(1)]}{name} {MASK}"
    return URL_SECRET.sub(MASK, _BARE_KEY.sub(MASK, _NAMED_KEY.sub(rf"\1{MASK}", line)))


class PrivateHistory(History):
    """Chat goes on without the file if it cannot be read or written."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def append_string(self, string: str) -> None:
        if without_keys(string) == string:
            super().append_string(string)

    def load_history_strings(self) -> list[str]:
        """The newest first."""
        with suppress(files.StoreError, ValueError):
            return msgspec.json.decode(files.read_bytes(self._path) or b"[]", type=list[str])
        return []

    def store_string(self, string: str) -> None:
        if len(string) <= MAX_LINE_CHARS:
            lines = [string, *self.load_history_strings()][:MAX_LINES]
            with suppress(files.StoreError):
                files.write_atomic(self._path, msgspec.json.encode(lines), mode=files.PRIVATE)
