"""`player-settings.json`: each player's broadcast target and overlay switch. It is read once."""

from pathlib import Path
from typing import Any, Literal

from mineclawd_net import ambient
from mineclawd_net.errors import UserError
from mineclawd_net.store import files
from mineclawd_net.store.ordering import Turns
from mineclawd_net.store.values import BOOLEAN, Choice

BroadcastTarget = Literal["self", "all", "ops"]

BROADCAST_KEYS = ("broadcast-requests-to", "request-broadcast", "broadcast", "broadcast-requests")
"""The command key of the broadcast target, then its aliases."""
TARGET_LABELS: dict[BroadcastTarget, str] = {"self": "Only Me", "all": "Everyone", "ops": "All OPs"}

_TARGET = Choice[BroadcastTarget](
    {
        "self": "self me only-me only-self private",
        "all": "all everyone everybody public",
        "ops": "ops op all-ops operators",
    }
)
_TARGETS = "requestBroadcastTargets"
_TOUCH = "assistiveTouchEnabled"


def parse_target(text: str) -> BroadcastTarget:
    try:
        return _TARGET.parse(text)
    except ValueError as error:
        raise UserError(f"The broadcast target must be {error}.") from None


def parse_boolean(text: str) -> bool:
    try:
        return BOOLEAN.parse(text)
    except ValueError:
        raise UserError("The value must be on or off.") from None


class Players:
    def __init__(self, path: Path, notices: list[str]) -> None:
        self._path = path
        self._notices = notices
        self._turns = Turns()
        self._loaded: dict[str, Any] | None = None

    def load(self) -> dict[str, Any]:
        if self._loaded is None:
            self._loaded = files.load_json(self._path, dict[str, Any], self._notices) or {}
            # Both are always written: without the first, the mod ignores the second.
            for member in (_TARGETS, _TOUCH):
                table = self._loaded.get(member)
                entries = table.items() if isinstance(table, dict) else ()
                self._loaded[member] = {uuid.strip().lower(): value for uuid, value in entries}
        return self._loaded

    def broadcast_target(self, uuid: str) -> BroadcastTarget:
        try:
            return _TARGET.parse(str(self.load()[_TARGETS].get(uuid, "self")))
        except ValueError:
            return "self"

    def assistive_touch(self, uuid: str) -> bool:
        return self.load()[_TOUCH].get(uuid) is not False

    async def set_broadcast_target(self, uuid: str, target: BroadcastTarget) -> None:
        await self._set(_TARGETS, uuid, None if target == "self" else target)

    async def set_assistive_touch(self, uuid: str, enabled: bool) -> None:
        await self._set(_TOUCH, uuid, None if enabled else False)

    async def _set(self, member: str, uuid: str, value: object) -> None:
        """None stands for the default, which is not stored."""
        async with self._turns.take(self._path):
            if self.load()[member].get(uuid) != value:
                table = self.load()[member] | {uuid: value}
                changed = self.load() | {member: {key: v for key, v in table.items() if v is not None}}
                await ambient.in_thread(files.write_atomic, self._path, files.mod_json(changed))
                self._loaded = changed
